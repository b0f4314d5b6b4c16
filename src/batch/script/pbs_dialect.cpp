// The three dialects of qsub: PBS with select, PBS with job totals, and Torque.

#include <fmt/format.h>
#include <sys/stat.h>

#include "batch/script/dialect.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

/// qsub refuses a log's path with any other byte, as in "josé".
bool is_ascii(const std::string& text) {
  return std::ranges::all_of(text, [](unsigned char letter) { return letter < 0x80; });
}

/// qsub knows no escapes inside quotes, so text with both kinds cannot be written.
std::optional<std::string> qsub_word(const std::string& text) {
  if (text.empty() || is_word(text, "_-+./@^")) return text;
  if (has_control_character(text)) return std::nullopt;
  if (!contains(text, "\"")) return '"' + text + '"';
  if (!contains(text, "'")) return '\'' + text + '\'';
  return std::nullopt;
}

std::string qsub_name(const Resources& asked, const std::string& key, const std::string& text) {
  if (!text.empty() && !is_word(text, "_-+.@")) {
    asked.refuse(key, "qsub takes only letters, digits and _-+.@ here");
  }
  return text;
}

std::string qsub_memory(const ScriptRequest& request, size_t bytes) {
  return request.job.site.omits("memory") ? "" : whole_memory(bytes, "gb", "mb");
}

/// "2:CHUNK", or one chunk for each named host, joined by "+".
template <class NameHost>
std::string chunks(const Resources& asked, const std::string& chunk, NameHost name_host) {
  if (asked.nodelist.empty()) return std::to_string(asked.nodes) + chunk;
  if (asked.nodelist.size() != asked.nodes) {
    asked.refuse("nodelist", fmt::format("qsub needs a name for each of the job's {}",
                                         counted(asked.nodes, "node")));
  }
  Words named;
  for (const std::string& host : asked.nodelist) {
    if (!is_word(host, "_-.")) asked.refuse("nodelist", "qsub takes whole host names, no ranges");
    named.push_back(name_host(host) + chunk);
  }
  return join(named, "+");
}

class QsubDialect : public Dialect {
 public:
  /// `shape` are the resources that contradict the dialect's way to ask for nodes.
  explicit QsubDialect(Words shape) : shape_(std::move(shape)) {}

  [[nodiscard]] std::string prefix() const override { return "#PBS"; }

  [[nodiscard]] Words subjects(const Words& arguments) const override {
    Words found;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].size() < 2 || arguments[i].front() != '-') continue;
      const std::string option = arguments[i].substr(0, 2);
      std::string value = arguments[i].substr(2);
      if (value.empty() && i + 1 < arguments.size()) value = arguments[i + 1];
      if (option == "-l" || option == "-W") {
        for (const std::string_view setting : split(value, ',')) {
          const std::string key = before(trim(setting), "=");
          found.push_back(is_among(key, shape_) ? "shape" : key);
        }
      } else if (option == "-J" || option == "-t") {
        append(found, {"array", "-r n"});  // Arrays must be rerunnable.
      } else {
        found.push_back(option == "-e" ? "-o" : option == "-r" ? "-r " + value : option);
      }
    }
    return found;
  }

  [[nodiscard]] Words barred_subjects() const override {
    return {"-C", "-I", "-X", "-x", "-z", "--", "block"};
  }

  /// A job starts with a umask of 077, which would keep its results from the user's group.
  [[nodiscard]] Words default_directives(const ScriptRequest& request) const override {
    const mode_t mask = umask(0);
    umask(mask);
    Words lines{fmt::format("-W umask={:04o}", mask)};
    // A script that is submitted by hand takes these from the environment of qsub.
    Words names;
    for (const auto& secret : request.job.secrets) names.push_back(secret.first);
    if (request.folder.empty() && !names.empty()) lines.push_back("-v " + join(names, ","));
    return lines;
  }

 protected:
  static void describe_basics(const ScriptRequest& request, View& view) {
    const Job& job = request.job;
    const Resources& asked = request.resources();
    if (!is_word(job.name, "._+-") || job.name.size() > 230) {
      job.file.root["name"].refuse("qsub takes at most 230 letters, digits and ._+- as a name");
    }
    const auto account = qsub_word(asked.account);
    if (!account) asked.refuse("account", "qsub cannot be given both kinds of quote");
    view["name"] = job.name;
    view["account_option"] = job.site.account_option;
    view["account"] = *account;
    view["queue"] = job.site.omits("queue") ? "" : qsub_name(asked, "queue", asked.queue);
    // The scheduler may deliver its log only at the end.
    view["own_log"] = !request.folder.empty();
    view["job_id"] = "$PBS_JOBID";
    view["run_id"] = "${PBS_JOBID%%[!0-9]*}";
    view["node_names"] = R"($(sort -u "$PBS_NODEFILE" | paste -sd ' '))";
  }

  /// A job in a chain ends with a failure's status, so then the script judges the runs itself.
  static std::string dependency(const ScriptRequest& request, bool is_torque) {
    return qsub_dependency(request.after.jobs_may_change ? "afterany" : "afterok",
                           request.after.jobs, is_torque);
  }

  /// `special` are the characters that the scheduler would read as more than text.
  static std::string log_path(const ScriptRequest& request, const std::string& name,
                              std::string_view special) {
    if (request.folder.empty()) return "";
    if (!is_ascii(request.folder)) return "/dev/null";
    const auto word = qsub_word(request.folder / name);
    if (!word || contains_any(request.folder.string(), special)) {
      throw InputError(fmt::format(
          "qsub cannot log to {}, a path with a newline, both kinds of quote or any of {} in it; "
          "choose another --run-dir",
          shell_word(request.folder.string()), special));
    }
    return *word;
  }

 private:
  Words shape_;
};

class PbsDialect : public QsubDialect {
 public:
  explicit PbsDialect(bool totals)
      : QsubDialect(totals ? Words{"select", "nodes", "place", "ncpus"}
                           : Words{"select", "nodes", "ncpus", "ngpus", "mem", "mpiprocs"}),
        totals_(totals) {}

  [[nodiscard]] std::string template_path() const override { return "pbs/job.sh.mustache"; }

  void describe(const ScriptRequest& request, View& view) const override {
    const Resources& asked = request.resources();
    describe_basics(request, view);
    if (!asked.qos.empty()) asked.refuse("qos", "PBS has no QOS; use queue, or a raw directive");
    // To PBS, a reservation is a queue.
    if (!asked.reservation.empty()) {
      view["queue"] = qsub_name(asked, "reservation", asked.reservation);
    }
    view["select"] = totals_ ? "" : select(request);
    view["totals"] = totals_ ? totals(request) : Words{};
    view["after"] = dependency(request, false);
    view["rerunnable"] = request.is_array() || request.job.max_restarts + request.job.retries > 0;
    view["log"] = log_path(request, request.log_name("^array_index^", scheduler_log_file), ":^");
    view["index"] = "$PBS_ARRAY_INDEX";
  }

 private:
  static std::string select(const ScriptRequest& request) {
    const Resources& asked = request.resources();
    const Site& site = request.job.site;
    std::string chunk;
    if (!site.omits("cpus")) chunk += fmt::format(":ncpus={}", asked.cpus_per_node());
    if (!site.omits("ranks")) {
      chunk += fmt::format(":mpiprocs={}:ompthreads={}", asked.ranks_per_node, asked.cpus_per_rank);
    }
    if (asked.gpus_per_node > 0 && !site.omits("gpus")) {
      chunk += fmt::format(":ngpus={}", asked.gpus_per_node);
      if (!asked.gpu_type.empty() && site.gpu_type_resource.empty()) {
        asked.refuse("gpu_type",
                     "PBS has no standard resource for it; the site's profile must "
                     "name one as gpu_type_resource");
      }
      if (!asked.gpu_type.empty()) chunk += ':' + site.gpu_type_resource + '=' + asked.gpu_type;
    }
    const std::string memory = qsub_memory(request, asked.bytes_per_node());
    if (!memory.empty()) chunk += ":mem=" + memory;
    if (!site.select_extra.empty()) chunk += ':' + site.select_extra;
    return chunks(asked, chunk, [](const std::string& host) { return "1:host=" + host; });
  }

  static Words totals(const ScriptRequest& request) {
    const Resources& asked = request.resources();
    const Site& site = request.job.site;
    const auto refuse_if = [&](bool given, const char* key) {
      if (given) asked.refuse(key, "cannot be asked for where PBS takes only a job's totals");
    };
    refuse_if(!asked.nodelist.empty(), "nodelist");
    refuse_if(!asked.gpu_type.empty(), "gpu_type");
    refuse_if(asked.exclusive, "exclusive");
    // The scheduler works out the nodes from the total.
    if (asked.nodes > 1 && asked.cpus_per_node() < site.limits.cpus_per_node) {
      asked.refuse("nodes",
                   fmt::format("at {}, a job on several nodes must use all {} CPUs of each",
                               site.name, site.limits.cpus_per_node));
    }
    Words lines{fmt::format("ncpus={}", asked.nodes * asked.cpus_per_node())};
    if (asked.gpus_per_node > 0 && !site.omits("gpus")) {
      lines.push_back(fmt::format("ngpus={}", asked.nodes * asked.gpus_per_node));
    }
    if (asked.bytes_per_node() > (size_t{1} << 62) / asked.nodes) {
      asked.refuse("memory_per_rank", "the total is too large");
    }
    const std::string memory = qsub_memory(request, asked.nodes * asked.bytes_per_node());
    if (!memory.empty()) lines.push_back("mem=" + memory);
    return lines;
  }

  bool totals_;
};

class TorqueDialect : public QsubDialect {
 public:
  TorqueDialect() : QsubDialect({"nodes", "select", "procs", "ncpus", "gpus"}) {}

  [[nodiscard]] std::string template_path() const override { return "pbs/torque.sh.mustache"; }

  void describe(const ScriptRequest& request, View& view) const override {
    const Resources& asked = request.resources();
    const Site& site = request.job.site;
    describe_basics(request, view);
    // Older versions take 15 characters, and a letter first. It is only the label in qstat.
    const std::string& name = request.job.name;
    view["name"] = ((is_letter(name.front()) ? "" : "j") + name).substr(0, 15);

    std::string chunk = site.omits("cpus") ? "" : fmt::format(":ppn={}", asked.cpus_per_node());
    if (asked.gpus_per_node > 0 && !site.omits("gpus")) {
      chunk += fmt::format(":gpus={}", asked.gpus_per_node);
      if (!asked.gpu_type.empty()) chunk += ':' + asked.gpu_type;
    }
    if (!site.select_extra.empty()) chunk += ':' + site.select_extra;
    view["shape"] = chunks(asked, chunk, [](const std::string& host) { return host; });
    // Torque sets pmem aside for each core, but also holds each process to it.
    view["memory"] = qsub_memory(request, asked.bytes_per_rank);
    view["qos"] = qsub_name(asked, "qos", asked.qos);
    view["reservation"] = qsub_name(asked, "reservation", asked.reservation);

    view["after"] = dependency(request, true);
    // Torque can put an array's index only at the end of a log's name.
    const std::string log = request.is_array() ? std::string(scheduler_log_file)
                                               : request.log_name("", scheduler_log_file);
    view["log"] = log_path(request, log, ":$`\\");
    view["index"] = "$PBS_ARRAYID";
  }
};

}  // namespace

std::string qsub_dependency(const std::string& condition, const Words& ids, bool is_torque) {
  if (ids.empty()) return "";
  if (!is_torque) return condition + ':' + join(ids, ":");
  Words conditions;
  for (const std::string& id : ids) {
    conditions.push_back(condition);
    conditions.back() += (contains(id, "[]") ? "array:" : ":") + id;
  }
  return join(conditions, ",");
}

std::unique_ptr<Dialect> make_pbs_dialect(const std::string& name) {
  if (name == "torque") return std::make_unique<TorqueDialect>();
  return std::make_unique<PbsDialect>(name == "pbs-totals");
}

}  // namespace gpubatch::batch
