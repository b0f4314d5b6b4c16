#include <fmt/format.h>

#include <array>
#include <iomanip>
#include <sstream>

#include "batch/script/dialect.hpp"

namespace gpubatch::batch {
namespace {

struct SbatchOption {
  std::string_view name;
  char letter;
  /// The option whose request this one overrides or contradicts.
  std::string_view subject;
};

constexpr auto sbatch_options = std::to_array<SbatchOption>({
    {"account", 'A', "account"},
    {"array", 'a', "array"},
    {"constraint", 'C', "constraint"},
    {"cpus-per-gpu", 0, "cpus-per-task"},
    {"cpus-per-task", 'c', "cpus-per-task"},
    {"dependency", 'd', "dependency"},
    {"error", 'e', "output"},
    {"exclusive", 0, "exclusive"},
    {"gpus", 'G', "gres"},
    {"gpus-per-node", 0, "gres"},
    {"gpus-per-socket", 0, "gres"},
    {"gpus-per-task", 0, "gres"},
    {"gres", 0, "gres"},
    {"help", 'h', "help"},
    {"job-name", 'J', "job-name"},
    {"mem", 0, "mem"},
    {"mem-per-cpu", 0, "mem"},
    {"mem-per-gpu", 0, "mem"},
    {"no-requeue", 0, "requeue"},
    {"nodelist", 'w', "nodelist"},
    {"nodes", 'N', "nodes"},
    {"ntasks", 'n', "ntasks-per-node"},
    {"ntasks-per-gpu", 0, "ntasks-per-node"},
    {"ntasks-per-node", 0, "ntasks-per-node"},
    {"output", 'o', "output"},
    {"oversubscribe", 's', "exclusive"},
    {"partition", 'p', "partition"},
    {"qos", 'q', "qos"},
    {"quiet", 'Q', "quiet"},
    {"reservation", 0, "reservation"},
    {"tasks-per-node", 0, "ntasks-per-node"},
    {"test-only", 0, "test-only"},
    {"time", 't', "time"},
    {"usage", 0, "help"},
    {"version", 'V', "help"},
    {"wait", 'W', "wait"},
    {"wrap", 0, "wrap"},
});

std::string sbatch_subject(const std::string& argument) {
  const bool is_long = argument.starts_with("--");
  std::string name = is_long ? before(argument.substr(2), "=") : argument.substr(1, 1);
  // sbatch takes abbreviations. The table is sorted, so a whole name is found first.
  for (const SbatchOption& option : sbatch_options) {
    if (is_long ? option.name.starts_with(name) : option.letter == name.front()) {
      return std::string(option.subject);
    }
  }
  return name;
}

/// sbatch ends a line at an unquoted #, and reads a backslash even inside quotes.
std::string sbatch_word(const std::string& text) {
  if (text.empty() || is_word(text, "_-+./:,@%[]")) return text;
  return (std::ostringstream() << std::quoted(text)).str();
}

std::string sbatch_log(const ScriptRequest& request) {
  if (request.folder.empty()) {
    return request.job.file_name() + (request.is_array() ? "-%A_%a.log" : "-%j.log");
  }
  const std::string folder = request.folder;
  if (contains(folder, "\\") || has_control_character(folder)) {
    throw InputError(fmt::format(
        "Slurm cannot log to {}, a path with a backslash or newline; choose another --run-dir",
        shell_word(folder)));
  }
  const Part& part = request.part;
  std::string number = std::to_string(part.offset);
  number.resize(part.offset > 0 ? number.size() - part.index_digits : 0);
  number += part.offset > 0 ? fmt::format("%{}a", part.index_digits) : "%a";
  return sbatch_word(replaced(folder, "%", "%%") + '/' + request.log_name(number));
}

class SlurmDialect : public Dialect {
 public:
  [[nodiscard]] std::string prefix() const override { return "#SBATCH"; }
  [[nodiscard]] std::string template_path() const override { return "slurm/job.sh.mustache"; }

  [[nodiscard]] Words subjects(const Words& arguments) const override {
    Words found;
    for (std::string argument : arguments) {
      if (is_among(argument, {":", "hetjob", "packjob"})) found.emplace_back("hetjob");
      // Letters that take no value may share a dash with the next, as in -HW.
      for (; argument.size() > 1 && argument.front() == '-'; argument.erase(1, 1)) {
        found.push_back(sbatch_subject(argument));
        if (!contains_any(argument.substr(1, 1), "HOQWsv")) break;
      }
    }
    return found;
  }

  [[nodiscard]] Words barred_subjects() const override {
    return {"help", "hetjob", "quiet", "test-only", "wait", "wrap"};
  }

  void describe(const ScriptRequest& request, View& view) const override {
    const Resources& asked = request.resources();
    const Site& site = request.job.site;
    std::string gpus;
    if (asked.gpus_per_node > 0 && !site.omits("gpus")) {
      gpus = (asked.gpu_type.empty() ? "" : asked.gpu_type + ':') +
             std::to_string(asked.gpus_per_node);
    }
    view["name"] = sbatch_word(request.job.name);
    view["account"] = sbatch_word(asked.account);
    view["queue"] = site.omits("queue") ? "" : sbatch_word(asked.queue);
    view["qos"] = sbatch_word(asked.qos);
    view["reservation"] = sbatch_word(asked.reservation);
    view["nodelist"] = sbatch_word(join(asked.nodelist, ","));
    view["asks_cpus"] = !site.omits("cpus");
    view["asks_ranks"] = !site.omits("ranks");
    view["gres"] = site.gpu_request == "gres" ? gpus : "";
    view["gpus"] = site.gpu_request == "gres" ? "" : gpus;
    view["memory"] = site.omits("memory") ? "" : whole_memory(asked.bytes_per_node(), "G", "M");
    view["after"] = join(request.after.jobs, ":");
    view["log"] = sbatch_log(request);
    view["index"] = request.part.offset == 0
                        ? "$SLURM_ARRAY_TASK_ID"
                        : fmt::format("$((SLURM_ARRAY_TASK_ID + {}))", request.part.offset);
    view["job_id"] = "$SLURM_JOB_ID";
    view["run_id"] = request.is_array() ? "$SLURM_ARRAY_JOB_ID" : "$SLURM_JOB_ID";
    view["node_names"] = "$SLURM_JOB_NODELIST";
  }
};

}  // namespace

std::unique_ptr<Dialect> make_slurm_dialect() { return std::make_unique<SlurmDialect>(); }

}  // namespace gpubatch::batch
