#include "engine/record/record.hpp"

#include <fmt/chrono.h>

#include <ctime>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/environment.hpp"
#include "core/version.hpp"

namespace gpubatch::engine {
namespace {

constexpr int record_format = 1;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json describe_inputs(const Inputs& inputs) {
  Json arrays = Json::array();
  for (const io::InputArray& input : inputs) {
    Json files = Json::array();
    for (const io::ArrayFile& file : input.files()) {
      files.push_back({{"path", file.path},
                       {"bytes", file.stamp.bytes},
                       {"modified_nanoseconds", file.stamp.modified_nanoseconds}});
      if (!file.dataset.empty()) files.back()["dataset"] = file.dataset;
    }
    arrays.push_back({{"dtype", name_of(input.dtype())},
                      {"shape", input.shape().axes()},
                      {"files", std::move(files)}});
  }
  return arrays;
}

}  // namespace

Json new_record(const Definition& definition, const Options& options,
                const std::vector<std::string>& arguments) {
  Json given = Json::object();
  for (const auto& [name, value] : options.values()) {
    given[name] = value.empty() ? Json(true) : Json(value);
  }
  std::error_code unknown;
  return {
      {"format", record_format},
      {"workload", definition.name},
      {"status", "failed"},
      {"result", Json::object()},
      {"ranks", Json::array()},
      {"tasks", {{"total", 0}, {"done", 0}, {"resumed", 0}}},
      {"seconds",
       {{"setup", 0.0},
        {"stream", 0.0},
        {"kernel", 0.0},
        {"reduce", 0.0},
        {"write", 0.0},
        {"total", 0.0}}},
      {"rates", {{"bytes_per_second", 0.0}, {"operations_per_second", 0.0}}},
      {"arguments", arguments},
      {"options", given},
      {"inputs", Json::array()},
      {"outputs", Json::array()},
      {"folder", std::filesystem::current_path(unknown).string()},
      {"started", fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(std::time(nullptr)))},
      {"job_id", text_or_null(first_in_environment({"SLURM_JOB_ID", "PBS_JOBID"}).value_or(""))},
      {"versions",
       {{"gpubatch", version},
        {"compiler", __VERSION__},
        {"cuda", text_or_null(gpu::runtime_version())}}}};
}

void record_plan(Json& record, const Blueprint& blueprint, const Budget& budget) {
  record["inputs"] = describe_inputs(blueprint.inputs);
  record["tasks"]["total"] = blueprint.plan.tasks;
  record["plan"] = {{"backend", name_of(blueprint.backend)},
                    {"bytes", blueprint.streamed_bytes()},
                    {"operations", blueprint.plan.operations},
                    {"lanes", budget.lanes},
                    {"threads", budget.threads},
                    {"merges_on_gpu", budget.gpu_partials > 0},
                    {"host_bytes", budget.host_bytes},
                    {"gpu_bytes", budget.gpu_bytes}};
}

void record_outputs(Json& record, const std::vector<OutputSpec>& outputs, const Options& options) {
  for (const OutputSpec& output : outputs) {
    if (!options.has(output.option)) continue;
    record["outputs"].push_back({{"path", options.text(output.option)},
                                 {"dtype", name_of(output.dtype)},
                                 {"shape", output.shape.axes()}});
  }
}

void record_rounds(Json& record, const mpi::Communicator& ranks, const Blueprint& blueprint,
                   const Tally& tally, double kernel_seconds) {
  const Json own{{"tasks", tally.own_tasks},
                 {"seconds", tally.own_seconds},
                 {"kernel_seconds", kernel_seconds},
                 {"peak_host_bytes", peak_host_memory()}};
  const std::vector<std::string> accounts = ranks.all_gather(own.dump());
  if (!ranks.is_root()) return;

  for (size_t rank = 0; rank < accounts.size(); ++rank) {
    Json& entry = record["ranks"][rank];
    entry.update(Json::parse(accounts[rank]));
    kernel_seconds = std::max(kernel_seconds, entry["kernel_seconds"].get<double>());
  }
  record["tasks"]["done"] = tally.tasks_done;
  record["tasks"]["resumed"] = tally.tasks_resumed;
  record["plan"]["rounds"] = tally.rounds;
  record["seconds"].update({{"stream", tally.stream_seconds},
                            {"kernel", kernel_seconds},
                            {"reduce", tally.reduce_seconds},
                            {"checkpoint", tally.save_seconds}});
  if (tally.rounds == 0) return;
  const double jobs_per_second = static_cast<double>(tally.tasks_done - tally.tasks_resumed) /
                                 static_cast<double>(blueprint.plan.tasks) /
                                 (tally.stream_seconds + tally.reduce_seconds);
  record["rates"] = {
      {"bytes_per_second", static_cast<double>(blueprint.streamed_bytes()) * jobs_per_second},
      {"operations_per_second", blueprint.plan.operations * jobs_per_second}};
}

}  // namespace gpubatch::engine
