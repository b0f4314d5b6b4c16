#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/units.hpp"
#include "engine/workload.hpp"
#include "workloads/devices/devices.hpp"
#include "workloads/devices/examination.hpp"
#include "workloads/devices/verdicts.hpp"

namespace gpubatch::devices {
namespace {

size_t right_sum(size_t rank) { return terms(rank) * (terms(rank) - 1) / 2; }

class Devices final : public engine::WorkloadOf<Problem> {
 public:
  explicit Devices(const engine::Context& context) : WorkloadOf({context.ranks}) {
    const Options& options = context.options;
    for (const char* name : {"duration", "slow-below", "inject"})
      options.require_companion(name, "test");
    if (!options.has("test")) return;
    standard_.compares_all = examination_.emplace(context).injects_slowness();
    if (!options.has("slow-below")) return;
    standard_ = {options.parsed("slow-below", parse_real), true};
    if (standard_.slow_below < 0 || standard_.slow_below > 1) {
      throw InputError("--slow-below is a share of the others' speed, from 0 to 1");
    }
  }

  /// The one workload whose tasks follow the rank count: a round gives each rank one.
  [[nodiscard]] engine::Plan plan() const override {
    return {.tasks = problem_.ranks,
            .operations = static_cast<double>(problem_.ranks * terms(0)),
            .outputs = {{DType::uint64, Shape({problem_.ranks})}},
            .partial_bytes = problem_.ranks * sizeof(size_t),
            .inspects = examination_.has_value()};
  }

  void merge(std::byte* left, const std::byte* right, ThreadPool& /*threads*/) const override {
    engine::add_into<size_t>(left, right, problem_.ranks);
  }

  [[nodiscard]] Json inspect(const engine::Inspection& inspection) const override {
    return examination_.value().run(inspection);
  }

  [[nodiscard]] Json finish(const engine::Results& results) const override {
    const std::span sums(results.partial_as<size_t>(), problem_.ranks);
    results.write(sums);
    Json devices = Json::array();
    for (const engine::Seat& seat : results.seats) {
      Json& device = devices.emplace_back(engine::describe(seat));
      const bool right = sums[seat.rank] == right_sum(seat.rank);
      device["kernel"] = right ? "ok" : "wrong";
      if (examination_) device.update(results.inspections[seat.rank]);
      if (right) continue;
      device["failure"] =
          fmt::format("it computed {}, not {}", sums[seat.rank], right_sum(seat.rank));
      device.update({{"verdict", "wrong"}, {"faults", {device["failure"]}}});
    }
    if (examination_) give_verdicts(devices, standard_);
    return {{"devices", devices}};
  }

  [[nodiscard]] std::optional<std::string> complaint(const Json& result) const override {
    return list_faults(result["devices"]);
  }

  void reference(const engine::Results& /*results*/,
                 engine::Comparison& comparison) const override {
    for (size_t rank = 0; rank < problem_.ranks; ++rank) {
      comparison.expect_element(rank, right_sum(rank));
    }
  }

 private:
  std::optional<Examination> examination_;
  Standard standard_;
};

}  // namespace
}  // namespace gpubatch::devices

int main(int argc, char** argv) {
  return gpubatch::engine::run_program<gpubatch::devices::Devices>(
      {.name = "devices",
       .purpose = "Which rank, on which host, has which GPU and cores. A kernel runs on each.",
       .options = {{"test", "", "test each GPU, and name those that are wrong or slow"},
                   {"duration", "TIME", "how long to repeat the test (default 10s)"},
                   {"slow-below", "SHARE",
                    "of the others' rate, below which is slow (default 0.8)"},
                   {"inject", "FAULT[:RANK]", "plant a fault, to see that the test finds it"}}},
      argc, argv);
}
