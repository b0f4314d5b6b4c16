// From argv to exit status: who prints what, and how every rank ends.

#include <fmt/format.h>

#include <csignal>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/environment.hpp"
#include "core/stop_signal.hpp"
#include "core/version.hpp"
#include "engine/job.hpp"
#include "engine/placement/launch.hpp"
#include "engine/plan/dry_run.hpp"
#include "engine/record/record.hpp"
#include "engine/record/summary.hpp"
#include "mpi/agreement.hpp"
#include "mpi/session.hpp"

namespace gpubatch::engine {
namespace {

using Arguments = std::vector<std::string>;

std::string help_text(const Definition& definition) {
  std::string usage = "gpubatch " + definition.name;
  for (const std::string& input : definition.inputs) {
    if (!input.starts_with("--")) usage += ' ' + input;
  }
  return fmt::format("Usage: [mpirun -n RANKS] {} [OPTION]...\n\n{}\n{}", usage, definition.purpose,
                     describe_options(option_groups(definition)));
}

ExitStatus complain(const Definition& definition, const Error& error) {
  print_message(fmt::format("gpubatch {}: {}\n", definition.name, error.what()));
  return error.status();
}

/// A mistyped --record must not cost the user a file, so a failure replaces only an older record.
bool may_record_failure(const std::string& path) {
  if (!stamp_of(path).has_value()) return !std::filesystem::exists(path);
  std::ifstream file(path);
  const Json old = Json::parse(file, nullptr, false);
  return File::open(path).stamp().bytes == 0 || (old.is_object() && old.contains("workload"));
}

/// Rank 0's last words.
ExitStatus report(const Request& request, Json& record, const std::optional<Error>& failure) {
  const Options& options = request.options;
  const bool has_result =
      !failure || (failure->status() == ExitStatus::check_failed && !record["result"].empty());
  if (failure) {
    const bool stopped = failure->status() == ExitStatus::stopped;
    if (stopped) record["status"] = "stopped";
    record[stopped ? "reason" : "error"] = failure->what();
    record["exit_status"] = complain(request.definition, *failure);
  }
  try {
    if (options.has("json")) {
      print_result(to_text(record));
    } else if (has_result && !request.settings.quiet) {
      print_result(summarise(record));
    }
    const std::string path = options.text("record");
    if (!path.empty() && !options.has("dry-run") && (has_result || may_record_failure(path))) {
      write_file_atomically(path, to_text(record));
    }
  } catch (...) {
    if (!failure) return complain(request.definition, to_error(std::current_exception()));
  }
  return failure ? failure->status() : ExitStatus::done;
}

ExitStatus dry_run(const Request& request, Json& record) {
  std::optional<Error> failure;
  try {
    plan_only(request, record);
  } catch (...) {
    failure = to_error(std::current_exception());
  }
  return report(request, record, failure);
}

// mpirun kills the other ranks when one exits non-zero. So rank 0 writes everything before
// MPI_Finalize, and it alone carries the status.
ExitStatus run_on_all_ranks(const Request& request, Json& record, const Stopwatch& since_start) {
  const bool may_bind = undo_default_binding();
  const mpi::Session session;
  Placement placement(session, request.settings, request.definition.uses_blas, may_bind);
  listen_for_stop_signal();
  const auto ranks = mpi::Communicator::world();
  record["versions"]["mpi"] = mpi::library_version();

  Job job(request, ranks, record, since_start);
  std::optional<Error> failure;
  try {
    job.run(placement);
  } catch (const mpi::AgreedError& error) {
    failure = error;
  } catch (...) {
    failure = to_error(std::current_exception());
    if (ranks.size() > 1) mpi::abort_job(complain(request.definition, *failure));
  }
  if (!ranks.is_root()) return ExitStatus::done;
  record["seconds"]["total"] = since_start.seconds();
  return report(request, record, failure);
}

ExitStatus refuse_on_all_ranks(const Definition& definition, const Error& error) {
  if (!first_in_environment({"PMIX_RANK", "PMI_RANK", "PALS_RANKID"})) {
    return complain(definition, error);
  }
  const mpi::Session session;
  return mpi::Communicator::world().is_root() ? complain(definition, error) : ExitStatus::done;
}

void prepare_process() {
  hold_stop_signal();
  mpi::tune_environment();
  // float32 means float32, whatever a site has set for its deep learning.
  if (setenv("NVIDIA_TF32_OVERRIDE", "0", 1) != 0) throw Error(errno_text());
  // Passing a limit on file size should be an error message, not a death.
  if (std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR) throw Error(errno_text());
}

ExitStatus run_arguments(const Definition& definition, const Arguments& arguments) {
  const Stopwatch since_start;
  prepare_process();
  std::optional<Options> options;
  std::optional<Settings> settings;
  try {
    options.emplace(arguments, option_groups(definition));
    if (!options->has("help") && !options->has("version")) settings.emplace(*options);
  } catch (const InputError& error) {
    return refuse_on_all_ranks(definition, error);
  }

  const bool needs_mpi = settings && !options->has("dry-run");
  if (!needs_mpi && launched_as_other_rank()) return ExitStatus::done;
  if (!settings) {
    print_result(options->has("help") ? help_text(definition)
                                      : fmt::format("gpubatch {}\n", version));
    return ExitStatus::done;
  }
  const Request request{definition, *options, *settings};
  Json record = new_record(definition, *options, arguments);
  return needs_mpi ? run_on_all_ranks(request, record, since_start) : dry_run(request, record);
}

}  // namespace

int run_definition(const Definition& definition, int argc, char** argv) {
  try {
    return static_cast<int>(run_arguments(definition, {argv + 1, argv + argc}));
  } catch (...) {
    return static_cast<int>(complain(definition, to_error(std::current_exception())));
  }
}

}  // namespace gpubatch::engine
