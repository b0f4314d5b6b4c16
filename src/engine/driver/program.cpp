// From argv to exit status: who prints what, and how every rank ends.

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/environment.hpp"
#include "core/launcher.hpp"
#include "core/stop_signal.hpp"
#include "core/version.hpp"
#include "engine/command/options.hpp"
#include "engine/driver/description.hpp"
#include "engine/driver/dry_run.hpp"
#include "engine/driver/session.hpp"
#include "engine/driver/summary.hpp"
#include "engine/placement/launch.hpp"
#include "engine/public/public_run.hpp"
#include "mpi/agreement.hpp"
#include "mpi/session.hpp"

namespace gpubatch::engine {
namespace {

using Arguments = std::vector<std::string>;

ExitStatus complain(const std::string& name, const Error& error) {
  print_message(fmt::format("gpubatch {}: {}\n", name, error.what()));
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
ExitStatus report(const CommandLine& command, const Settings& settings, const Record& record) {
  const std::optional<Error>& failure = record.failure;
  const bool has_result =
      !failure || (failure->status() == ExitStatus::check_failed && record.has_result);
  if (failure) complain(record.workload.name, *failure);
  ExitStatus status = failure ? failure->status() : ExitStatus::done;
  const auto attempt = [&](const auto& write) {
    try {
      write();
    } catch (...) {
      if (!failure) status = complain(record.workload.name, to_error(std::current_exception()));
    }
  };
  // The file first, since a closed stdout may end the process.
  attempt([&] {
    const std::string path = command.options.text("record");
    if (!path.empty() && !record.is_dry_run() && (has_result || may_record_failure(path))) {
      write_file_atomically(path, record_text(record));
    }
  });
  attempt([&] {
    if (command.options.has("json")) {
      print_result(record_text(record));
    } else if (has_result && !settings.quiet) {
      print_result(summarise(describe(record)));
    }
  });
  return status;
}

ExitStatus run_dry(const CommandLine& command, const Settings& settings, Record& record) {
  // What a workload's own code prints must not mingle with the record, which `submit` parses.
  const File out(dup(STDOUT_FILENO), "the standard output");
  const auto print_to = [&](int descriptor) {
    if (!command.options.has("json")) return;
    if (std::fflush(stdout) != 0 || dup2(descriptor, STDOUT_FILENO) < 0) throw Error(errno_text());
  };
  print_to(STDERR_FILENO);
  try {
    dry_run(command, settings, record);
  } catch (...) {
    record.failure = to_error(std::current_exception());
  }
  print_to(out.descriptor());
  return report(command, settings, record);
}

// mpirun kills the other ranks when one exits non-zero. So rank 0 writes everything before
// MPI_Finalize, and it alone carries the status.
ExitStatus run_with_mpi(const CommandLine& command, const Settings& settings, Record& record,
                        const Stopwatch& since_start) {
  Session session(settings);
  const mpi::Communicator& ranks = session.ranks();
  record.mpi_version = mpi::library_version();
  try {
    session.run(command, record, since_start);
  } catch (const mpi::AgreedError& error) {
    record.failure = error;
  } catch (...) {
    record.failure = to_error(std::current_exception());
    if (ranks.size() > 1) mpi::abort_job(complain(record.workload.name, *record.failure));
  }
  if (!ranks.is_root()) return ExitStatus::done;
  record.total_seconds = since_start.seconds();
  return report(command, settings, record);
}

ExitStatus refuse_usage(Record& record, const Error& error) {
  const auto asks_for = [&](const char* flag) {
    return std::ranges::count(record.arguments, flag) > 0;
  };
  if (launched_by_mpi()) {
    const mpi::Session session;
    return mpi::Communicator::world().is_root() ? complain(record.workload.name, error)
                                                : ExitStatus::done;
  }
  // `submit` reads the blame.
  record.failure = error;
  if (asks_for("--dry-run") && asks_for("--json")) print_result(record_text(record));
  return complain(record.workload.name, error);
}

void prepare_process() {
  hold_stop_signal();
  mpi::tune_environment();
  // float32 means float32, whatever a site has set for its deep learning.
  for (const char* name : {"NVIDIA_TF32_OVERRIDE", "CUBLAS_EMULATE_SINGLE_PRECISION",
                           "CUBLAS_EMULATE_DOUBLE_PRECISION"})
    set_environment(name, "0");
  // We only read, and its flock fails on some shared file systems.
  set_environment_default("HDF5_USE_FILE_LOCKING", "FALSE");
  take_own_mig_slice();
  // Passing a limit on file size should be an error message, not a death.
  if (std::signal(SIGXFSZ, SIG_IGN) == SIG_ERR) throw Error(errno_text());
}

/// The answer to --help, --describe or --version, if one of them is given.
std::optional<std::string> answer_to(const Options& options, const Workload& workload) {
  if (options.has("help")) return help_text(workload);
  if (options.has("describe")) return to_text(describe(workload));
  if (options.has("version")) return fmt::format("gpubatch {}\n", version);
  return std::nullopt;
}

ExitStatus run_arguments(Workload workload, const Arguments& arguments) {
  const Stopwatch since_start;
  prepare_process();
  Record record{workload, arguments};
  std::optional<Options> options;
  std::optional<Settings> settings;
  try {
    options.emplace(arguments, option_groups(workload), workload.takes_formula);
    if (const auto text = answer_to(*options, workload)) {
      if (!launched_as_other_rank()) print_result(*text);
      return ExitStatus::done;
    }
    if (workload.settle_options) workload.settle_options(*options, workload);
    settings = settings_of({workload, *options});
  } catch (const InputError& error) {
    return refuse_usage(record, error);
  }
  record.options = options->values();
  if (!options->has("dry-run"))
    return run_with_mpi({workload, *options}, *settings, record, since_start);
  return launched_as_other_rank() ? ExitStatus::done
                                  : run_dry({workload, *options}, *settings, record);
}

}  // namespace

int run_program(const Workload& workload, int argc, char** argv) {
  try {
    return static_cast<int>(run_arguments(workload, {argv + 1, argv + argc}));
  } catch (...) {
    return static_cast<int>(complain(workload.name, to_error(std::current_exception())));
  }
}

}  // namespace gpubatch::engine

int gpubatch::detail::run_program(const char* name, const char* purpose, Declare declare, int argc,
                                  char** argv) {
  try {
    return engine::run_program(engine::declared_workload(name, purpose, declare), argc, argv);
  } catch (...) {
    return static_cast<int>(engine::complain(name, to_error(std::current_exception())));
  }
}
