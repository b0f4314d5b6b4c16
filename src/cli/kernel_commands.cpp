#include "cli/commands.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "batch/job/site.hpp"
#include "cli/workload_launcher.hpp"
#include "core/atomic_file.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace gpubatch::cli {
namespace {

using batch::Words;

void require_fit_name(const std::string& name) {
  if (!batch::is_word(name, "-_") || !batch::is_letter(name.front())) {
    throw InputError(fmt::format(
        "'{}' cannot name a workload; begin with a letter, and use letters, digits, - and _",
        name));
  }
}

/// `gpubatch NAME` would never reach a workload of such a name.
bool is_taken(const std::string& name) {
  const auto has_it = [&](const std::vector<JobCommand>& commands) {
    return std::ranges::count(commands, name, &JobCommand::name) > 0;
  };
  return name == "help" || name == "command" || has_it(job_commands()) ||
         has_it(kernel_commands()) ||
         batch::find_workload(name).parent_path() == own_path().parent_path();
}

int start_workload(const Options& options) {
  const std::string& name = options.operands().front();
  require_fit_name(name);
  if (is_taken(name)) throw InputError(fmt::format("'{}' is taken by gpubatch itself", name));
  const std::string source = name + ".cu";
  const std::string job = name + ".yaml";
  for (const std::string& path : {source, job}) {
    if (std::filesystem::exists(std::filesystem::symlink_status(path))) {
      throw InputError(path + " is there already");
    }
    require_writable(path);
  }

  std::string code(batch::built_in_text("examples/above.cu"));
  for (const auto* form : {"build {}.cu", "./gpubatch-{} ", "WORKLOAD({},"}) {
    code = batch::replaced(code, fmt::format(fmt::runtime(form), "above"),
                           fmt::format(fmt::runtime(form), name));
  }
  write_file_atomically(source, code);
  const Json sample = std::filesystem::weakly_canonical(shipped("inputs/fashion-mnist-500.npy"));
  write_file_atomically(job, fmt::format(R"(# gpubatch submit {0}.yaml
workload: ./gpubatch-{0}
inputs: [{1}]  # or your own, such as "parts/*.npy"
options: {{limit: 0.5}}
resources: {{walltime: 10m}}  # and on a cluster, such as nodes: 2, gpus_per_node: 4
max_restarts: 10  # how often it may queue itself again, when its walltime is up
)",
                                         name, batch::trim(to_text(sample))));
  print_message(fmt::format("wrote {} and {}; now: gpubatch build {}\n", source, job, source));
  return 0;
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (mkdtemp(path_.data()) == nullptr) throw Error("cannot make " + path_ + ": " + errno_text());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "gpubatch-build-XXXXXX";
};

/// The one that built gpubatch may be in an environment that is not on PATH.
std::string cmake_program() {
  if (std::filesystem::exists(GPUBATCH_CMAKE)) return GPUBATCH_CMAKE;
  if (batch::is_on_path("cmake")) return "cmake";
  throw Error(
      "building a workload needs cmake, ninja and g++; install them, or load their modules");
}

/// Ninja's output, without its progress and its command lines.
std::string compiler_messages(const std::string& output) {
  std::string messages;
  bool is_command = false;
  for (const std::string_view line : split(output, '\n')) {
    if (std::exchange(is_command, line.starts_with("FAILED: ")) || is_command) continue;
    if (!line.empty() && !line.starts_with('[') && !line.starts_with("ninja: ")) {
      messages.append(line) += '\n';
    }
  }
  return messages;
}

int build_workload(const Options& options) {
  const std::filesystem::path source = options.operands().front();
  if (source.extension() != ".cu") throw InputError(source.string() + " must be a file NAME.cu");
  require_fit_name(source.stem());
  File::open(source);
  const std::string program = "gpubatch-" + source.stem().string();
  require_writable(program);

  const TemporaryFolder folder;
  Words configure{
      cmake_program(), "-GNinja", "-B" + folder.path(),
      "-S" + (own_path().parent_path().parent_path() / "lib/cmake/gpubatch/one-file").string(),
      "-DSOURCE=" + std::filesystem::absolute(source).string()};
  if (options.has("no-cuda")) configure.emplace_back("-DGPUBATCH_CUDA=OFF");
  if (options.has("arch")) {
    configure.push_back("-DCMAKE_CUDA_ARCHITECTURES=" +
                        batch::replaced(options.text("arch"), ",", ";"));
    configure.emplace_back("--no-warn-unused-cli");
  }
  const batch::Finished configured = batch::run_program(configure);
  if (configured.status != 0) throw Error("CMake cannot set up the build:\n" + configured.err);
  if (!configured.err.empty()) print_message(configured.err + '\n');

  const batch::Finished built = batch::run_program({configure.front(), "--build", folder.path()});
  print_message(compiler_messages(built.out + built.err));
  if (built.status != 0) throw InputError(source.string() + " does not build");

  // By a rename, since a job may be running the old one.
  const auto made = std::filesystem::path(folder.path()) / "gpubatch-workload";
  AtomicFile result(program);
  result.file().write_text(0, File::open(made).read_text(0, SIZE_MAX));
  result.commit();
  std::filesystem::permissions(program, std::filesystem::status(made).permissions());
  print_result("./" + program + '\n');
  return 0;
}

}  // namespace

const std::vector<JobCommand>& kernel_commands() {
  static const std::vector<JobCommand> commands{
      {"new",
       "NAME",
       "write NAME.cu, a small workload to start from, and a job file",
       {},
       start_workload},
      {"build",
       "NAME.cu",
       "compile a workload of your own into ./gpubatch-NAME",
       {{"no-cuda", "", "build for the CPU alone, which is quicker"},
        {"arch", "LIST",
         "GPU targets, such as 80,90 or native (default: those of gpubatch itself)"}},
       build_workload}};
  return commands;
}

}  // namespace gpubatch::cli
