#include "batch/job_test.hpp"

#include <fmt/format.h>

#include "core/environment.hpp"

namespace gpubatch::test {
namespace {

class Cluster : public ::testing::Environment {
 public:
  const Outcome& started() {
    if (!folder_) {
      folder_.emplace();
      start_ = sandbox("up");
    }
    return start_;
  }

  void TearDown() override {
    if (folder_ && start_.status == 0) {
      EXPECT_EQ(sandbox("down").status, 0);
    }
    folder_.reset();
  }

 private:
  Outcome sandbox(const std::string& action) {
    return shell(fmt::format("unset TMPDIR; '{}' {} '{}'", source_path("tools/slurm-sandbox"),
                             action, folder_->path().string()));
  }

  std::optional<Folder> folder_;
  Outcome start_;
};

/// GoogleTest owns it.
auto* const cluster = static_cast<Cluster*>(::testing::AddGlobalTestEnvironment(new Cluster));

}  // namespace

std::string source_path(const std::string& name) { return SOURCE_DIR "/" + name; }

const std::string JobTest::awkward_text =
    "a  b'c\"d $(touch ran) `touch ran` $HOME ${HOME} %j #e \\n;*&<>!{{x}} é日本";

const std::string JobTest::gpu_report_job =
    "command: [sh, -c, 'r=$OMPI_COMM_WORLD_RANK$PMI_RANK;\n"
    "  echo $CUDA_VISIBLE_DEVICES >gpu-${r:-$SLURM_PROCID}']\n";

void JobTest::use_slurm() {
  const Outcome& start = cluster->started();
  if (start.status != 0) {
    ASSERT_NE(environment("CI"), "true") << start.err;
    GTEST_SKIP() << start.err.substr(0, start.err.find('\n'));
  }
  preamble = start.out + "export GPUBATCH_SITE=slurm";
  if (!launcher_is_open_mpi()) {
    preamble += fmt::format(" PATH='{}':$PATH", source_path("tests/batch/stand-ins/pmi2"));
  }
}

Outcome JobTest::run(const std::string& command) {
  return shell(
      "export HOME=$PWD TMPDIR=$PWD PATH=$PWD/bin:$PATH\n"
      "unset GPUBATCH_SITE CUDA_VISIBLE_DEVICES; umask 022\n" +
          preamble + '\n' + command,
      folder.path());
}

std::string JobTest::ok(const std::string& command) {
  const Outcome outcome = run(command);
  EXPECT_EQ(outcome.status, 0) << command << '\n' << outcome.out << outcome.err;
  return outcome.out;
}

std::string JobTest::render(const std::string& job, const std::string& arguments) {
  folder.write("job.yaml", job);
  return ok("gpubatch render job.yaml " + arguments);
}

Outcome JobTest::submit(const std::string& job, const std::string& arguments) {
  folder.write("job.yaml", job);
  Outcome outcome = run("rm -rf run; gpubatch submit job.yaml --run-dir run --wait " + arguments);
  if (outcome.status != 0) outcome.err += run("gpubatch logs run").out;
  return outcome;
}

std::string JobTest::refusal(const std::string& job, const std::string& arguments) {
  folder.write("job.yaml", job);
  // No test may reach a scheduler by mistake.
  const Outcome outcome =
      run("PATH=$(dirname \"$(command -v gpubatch)\") gpubatch submit job.yaml " + arguments);
  EXPECT_EQ(outcome.status, 2) << job << '\n' << outcome.err;
  EXPECT_FALSE(std::filesystem::exists(folder / "runs")) << job;
  return outcome.err;
}

std::string JobTest::cov_job() {
  return fmt::format(
      "workload: cov\ninputs: ['{}']\noptions: {{output: cov.npy, chunk-size: 100K, device: "
      "cpu}}\n",
      source_path("inputs/fashion-mnist-500.npy"));
}

std::string JobTest::hurried_cov_job() {
  std::string job = cov_job();
  return job.insert(job.rfind('}'), ", threads: 1, time-limit: 0.001s, round-time: 0.001s");
}

std::string JobTest::stopping_job(const std::string& starts) {
  return "command: [sh, -c, 'echo started | tee -a starts; [ $(wc -l <starts) -ge $0 ] || exit "
         "75', '" +
         starts + "']\nlaunch: once\n";
}

std::string JobTest::uneven_ranks_job(int exit_status) {
  return fmt::format(
      "command: [sh, -c, '[ $PMIX_RANK$PMI_RANK = 1 ] && exit {}; sleep {} && touch saved; exit "
      "75']\n",
      exit_status, exit_status == 75 ? 3 : 200);
}

const std::string JobTest::saving_job =
    R"(command: [bash, -c, 'r=$PMIX_RANK$PMI_RANK; [ -e saved-$r ] && exit;
  trap "echo USR1 >>saved-$r" USR1; touch ready-$r;
  until [ -e saved-$r ] || ((SECONDS > 200)); do sleep 0.1; done; sleep 0.5; exit 75']
)";

void JobTest::expect_right_covariance(const std::string& run_folder, std::size_t ranks) {
  ok(fmt::format(
      "[[ -f direct.npy ]] || gpubatch cov '{}' --chunk-size 100K --device cpu -o direct.npy",
      source_path("inputs/fashion-mnist-500.npy")));
  EXPECT_TRUE(folder.read(run_folder + "/cov.npy") == folder.read("direct.npy"));
  EXPECT_EQ(read_json(run_folder + "/record.json")["ranks"].size(), ranks);
}

Json JobTest::status(const std::string& run_folder) {
  return Json::parse(ok("gpubatch status --json " + run_folder));
}

std::string JobTest::check(const std::string& arguments, int exit_status) {
  const Outcome outcome = run("rm -rf check; gpubatch check --run-dir check " + arguments);
  EXPECT_EQ(outcome.status, exit_status) << arguments << '\n' << outcome.out << outcome.err;
  const Json results = read_json("check/check.json");
  std::string verdicts;
  for (const Json& each : results["cases"]) {
    verdicts += each["name"].get<std::string>() + ": " + each["verdict"].get<std::string>() + '\n';
  }
  return verdicts;
}

std::string JobTest::problems(std::size_t number) {
  return read_json("check/check.json")["cases"][number]["problems"].dump();
}

void JobTest::install(const std::string& name, const std::string& body) {
  folder.write("bin/" + name, "#!/bin/bash\n" + body + '\n');
  std::filesystem::permissions(folder / ("bin/" + name), std::filesystem::perms::owner_all);
}

void JobTest::await(const std::string& name) {
  ok(fmt::format("until [[ -e {} ]]; do sleep 0.05; done", name));
}

void JobTest::await_text(const std::string& name) {
  ok(fmt::format("until [[ -s {} ]]; do sleep 0.05; done", name));
}

bool JobTest::is_alive(const std::string& pid_file) {
  const int pid = std::stoi(folder.read(pid_file));
  return run(fmt::format("grep '^State:.[^ZX]' /proc/{}/status", pid)).status == 0;
}

void JobTest::await_checkpoint(const std::string& run_folder) {
  ok(
      fmt::format("touch now; until [[ $(find {}/checkpoint -type f -size +0 -newer now) ]]; do "
                  "sleep 0.05; done",
                  run_folder));
}

}  // namespace gpubatch::test
