#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/units.hpp"
#include "engine/command/workload.hpp"
#include "engine/model/runner.hpp"
#include "mpi/session.hpp"
#include "workloads/devices/devices.hpp"
#include "workloads/devices/examination.hpp"
#include "workloads/devices/verdicts.hpp"

namespace gpubatch::devices {
namespace {

size_t right_sum(size_t rank) { return terms(rank) * (terms(rank) - 1) / 2; }

Standard standard_from(const Options& options, const Examination& examination) {
  if (!options.has("slow-below")) return {.compares_all = examination.injects_slowness()};
  const double share = options.parsed("slow-below", parse_real);
  if (share < 0 || share > 1) {
    throw InputError("--slow-below is a share of the others' speed, from 0 to 1",
                     {.option = "slow-below"});
  }
  return {share, true};
}

/// Each rank's placement, and its figures if there is an examination. Collective.
std::vector<std::string> gather_findings(const engine::Job& job, const Examination* examination) {
  const auto ranks = mpi::Communicator::world();
  Json own = Json::array({describe(job.placement), Json::object()});
  try {
    if (examination != nullptr) own[1] = examination->run(job.placement, ranks);
  } catch (...) {
    if (job.ranks == 1) throw;
    // The others may be waiting for this rank's messages.
    print_message(fmt::format("gpubatch devices: {}\n", to_error(std::current_exception()).what()));
    mpi::abort_job(ExitStatus::failed);
  }
  return ranks.all_gather(to_text(own));
}

Json describe_device(const Json& findings, size_t sum, size_t rank) {
  Json device = findings[0];
  device["kernel"] = sum == right_sum(rank) ? "ok" : "wrong";
  device.update(findings[1]);
  if (sum == right_sum(rank)) return device;
  device["failure"] = fmt::format("it computed {}, not {}", sum, right_sum(rank));
  device.update({{"verdict", "wrong"}, {"faults", {device["failure"]}}});
  return device;
}

void list_devices(engine::Runner& runner, const engine::CommandLine& command,
                  engine::Answer& answer) {
  const engine::Job& job = runner.job;
  for (const char* name : {"duration", "slow-below", "inject"}) {
    command.options.require_companion(name, "test");
  }
  const auto examination =
      command.options.has("test") ? std::make_unique<Examination>(job, command.options) : nullptr;
  const Standard standard = examination ? standard_from(command.options, *examination) : Standard{};

  // The one pass whose tasks follow the rank count: a round gives each rank one.
  const auto* output = runner.reserve({DType::uint64, Shape({job.ranks})});
  const engine::Outcome outcome =
      runner.run({.tasks = job.ranks,
                  .task = [](size_t) { return engine::Task{{engine::Step{}}}; },
                  .kernel = engine::kernels_for(Problem{}),
                  .reduction = engine::sums_of<size_t>(job.ranks),
                  .cost = {.operations = static_cast<double>(job.ranks * terms(0))}});
  const std::vector<std::string> findings = gather_findings(job, examination.get());
  if (!job.is_root()) return;

  const std::span sums(outcome.partial_as<size_t>(), job.ranks);
  engine::write_all(output, sums);
  Json devices = Json::array();
  for (size_t rank = 0; rank < job.ranks; ++rank) {
    devices.push_back(describe_device(Json::parse(findings[rank]), sums[rank], rank));
  }
  if (examination) give_verdicts(devices, standard);
  answer = {.result = {{"devices", devices}},
            .tolerance = tolerance_of(DType::uint64),
            .complaint = list_faults(devices)};
  runner.reference([&](Comparison& comparison) {
    for (size_t rank = 0; rank < job.ranks; ++rank)
      comparison.expect_element(rank, right_sum(rank));
  });
}

}  // namespace
}  // namespace gpubatch::devices

int main(int argc, char** argv) {
  return gpubatch::engine::run_program(
      {.name = "devices",
       .purpose = "Which rank, on which host, has which GPU and cores. A kernel runs on each.",
       .version = 1,
       .options = {{"test", "", "test each GPU, and name those that are wrong or slow"},
                   {"duration", "TIME", "how long to repeat the test (default 10s)"},
                   {"slow-below", "SHARE",
                    "of the others' rate, below which is slow (default 0.8)"},
                   {"inject", "FAULT[:RANK]", "plant a fault, to see that the test finds it"}},
       .results = {{"devices", "each rank's placement, and with --test its figures and verdict"}},
       .reads_once = true,
       .run = gpubatch::devices::list_devices},
      argc, argv);
}
