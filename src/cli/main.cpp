// The front end. It links neither MPI nor CUDA, so it runs on any login node.

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "batch/yaml/yaml_node.hpp"
#include "cli/commands.hpp"
#include "cli/workload_launcher.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/launcher.hpp"
#include "core/text.hpp"
#include "core/version.hpp"
#include "report/info.hpp"

namespace gpubatch::cli {
namespace {

std::string table_of_workloads() {
  std::vector<batch::Words> rows;
  for (const std::string& name : batch::workload_names()) {
    try {
      rows.push_back({name, batch::describe(batch::find_workload(name)).purpose});
    } catch (const Error&) {
      rows.push_back({name, "(it does not answer --describe)"});
    }
  }
  return format_table(rows, "  ");
}

const std::vector<JobCommand>& file_commands() {
  static const std::vector<JobCommand> commands{
      {"info", "FILE...", "list variables, columns, types, axes, units, dates and chunks",
       report::info_options(), [](const Options& options) {
         print_result(report::info_on(options));
         return 0;
       }}};
  return commands;
}

std::string table_of(const std::vector<JobCommand>& commands) {
  std::vector<batch::Words> rows;
  rows.reserve(commands.size());
  for (const JobCommand& command : commands) {
    rows.push_back({command.name + ' ' + command.operand, command.purpose});
  }
  return format_table(rows, "  ");
}

std::string usage() {
  return fmt::format(
      "Usage: [mpirun -n RANKS] gpubatch WORKLOAD [ARGUMENT]...\n"
      "       gpubatch COMMAND [ARGUMENT]...\n\nWorkloads:\n{}\nCommands for files:\n{}\n"
      "Commands for batch jobs:\n{}\n"
      "Commands for workloads of your own:\n{}\n'gpubatch NAME --help' lists the options of "
      "each.\n",
      table_of_workloads(), table_of(file_commands()), table_of(job_commands()),
      table_of(kernel_commands()));
}

int run(const std::vector<std::string>& arguments) {
  if (arguments.empty()) throw InputError("no command given\n" + usage());
  const std::string& command = arguments.front();
  const bool help = command == "--help" || command == "-h" || command == "help";
  if (help && arguments.size() > 1) return run({arguments[1], "--help"});
  if (help || command == "--version") {
    if (!launched_as_other_rank())
      print_result(help ? usage() : fmt::format("gpubatch {}\n", version));
    return 0;
  }

  const std::vector<std::string> rest(arguments.begin() + 1, arguments.end());
  if (const auto status = run_script_command(command, rest)) return *status;
  std::vector<std::string> names;
  for (const auto* commands : {&file_commands(), &job_commands(), &kernel_commands()}) {
    for (const JobCommand& entry : *commands) {
      if (command == entry.name) return entry.run(rest);
      names.push_back(entry.name);
    }
  }
  if (batch::contains(command, "/")) exec_workload(command, rest);
  if (const auto program = batch::find_workload(command); !program.empty())
    exec_workload(program, rest);
  if (stamp_of("gpubatch-" + command)) {
    throw InputError(fmt::format("gpubatch-{0} is not on PATH; run it as ./gpubatch-{0}", command));
  }
  batch::append(names, batch::workload_names());
  const std::string suggestion = did_you_mean(command, names);
  throw InputError(fmt::format("unknown command '{}'{}", command,
                               suggestion.empty() ? "; see gpubatch --help" : suggestion));
}

}  // namespace
}  // namespace gpubatch::cli

int main(int argc, char** argv) {
  using namespace gpubatch;
  try {
    return cli::run({argv + 1, argv + argc});
  } catch (const batch::PlacedError& error) {
    print_message(fmt::format("{}\n", error.what()));
    return static_cast<int>(error.status());
  } catch (...) {
    const Error error = to_error(std::current_exception());
    if (error.status() == ExitStatus::bad_input && launched_as_other_rank()) {
      // Rank 0 has the same to say, and the launcher would kill it when this rank exits.
      std::this_thread::sleep_for(std::chrono::seconds(2));
    } else {
      print_message(fmt::format("gpubatch: {}\n", error.what()));
    }
    return static_cast<int>(error.status());
  }
}
