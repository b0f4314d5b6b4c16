// What the scripts say, for each dialect and site.

#include "batch/job_test.hpp"

namespace gpubatch::test {
namespace {

class Render : public JobTest {
 protected:
  /// The directives of a job on two nodes with GPUs.
  std::string directives(const std::string& arguments) {
    render(job, arguments);
    return ok("gpubatch render job.yaml " + arguments + " | grep -E '^#(SBATCH|PBS)'");
  }

  const std::string job =
      "name: faces\ncommand: [/bin/true]\nresources: {nodes: 2, gpus_per_node: 4, "
      "memory_per_rank: 1.1G, walltime: 40m, account: ab12}\n";
};

TEST_F(Render, Slurm) {
  EXPECT_EQ(
      directives("--site slurm --set resources.cpus_per_rank=8 --set resources.walltime=1d12h "
                 "--set resources.gpu_type=a100 --set resources.queue=gpu "
                 "--set resources.exclusive=true --set 'resources.nodelist=n[1,3]' "
                 "--set resources.qos=high --set resources.reservation=class"),
      R"(#SBATCH --job-name=faces
#SBATCH --account=ab12
#SBATCH --partition=gpu
#SBATCH --qos=high
#SBATCH --reservation=class
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --gres=gpu:a100:4
#SBATCH --mem=4506M
#SBATCH --time=36:00:00
#SBATCH --nodelist=n[1,3]
#SBATCH --exclusive
#SBATCH --output=faces-%j.log
#SBATCH --open-mode=append
)");
  EXPECT_THAT(render(job, "--site slurm"),
              HasSubstr("srun --ntasks=8 --cpus-per-task=1 --kill-on-bad-exit=1 --mpi=pmix"));
}

TEST_F(Render, PbsAndTorque) {
  EXPECT_EQ(directives("--site pbs --set resources.cpus_per_rank=8 --set resources.walltime=1d12h"),
            R"(#PBS -N faces
#PBS -A ab12
#PBS -l select=2:ncpus=32:mpiprocs=4:ompthreads=8:ngpus=4:mem=4506mb
#PBS -l place=scatter
#PBS -l walltime=36:00:00
#PBS -S /bin/bash
#PBS -j oe
#PBS -k oed
#PBS -W umask=0022
)");
  EXPECT_EQ(directives("--site torque --set resources.cpus_per_rank=8 --set resources.gpu_type=k80 "
                       "--set name=2-long-for-an-old-torque"),
            R"(#PBS -N j2-long-for-an-
#PBS -A ab12
#PBS -l nodes=2:ppn=32:gpus=4:k80
#PBS -l pmem=1127mb
#PBS -l walltime=00:40:00
#PBS -S /bin/bash
#PBS -j oe
#PBS -W umask=0022
)");
  EXPECT_THAT(directives("--site torque --set resources.nodelist=a,b"),
              HasSubstr("nodes=a:ppn=4:gpus=4+b:ppn=4:gpus=4\n"));
  EXPECT_THAT(directives("--site pbs --set resources.nodelist=a,b"),
              HasSubstr("mb+1:host=b:ncpus=4"));
}

TEST_F(Render, NamedSites) {
  const auto expect = [&](const std::string& site, const std::vector<std::string>& present,
                          const std::vector<std::string>& absent) {
    const std::string script = render(job, "--site " + site);
    for (const std::string& part : present) EXPECT_THAT(script, HasSubstr(part));
    for (const std::string& part : absent) EXPECT_THAT(script, Not(HasSubstr(part)));
  };
  expect("perlmutter --set resources.queue=gpu",
         {"--account=ab12", "--constraint=gpu", "--qos=regular", "--gpus-per-node=4",
          "--cpus-per-task=32", "Starts: srun "},
         {"--partition", "--mem", "--gres", "--mpi"});
  expect("polaris",
         {"-A ab12", "-l filesystems=home:eagle", "select=2:system=polaris\n",
          "mpiexec -n 8 --ppn 4 --depth 8 --cpu-bind depth", R"("gpu_order":"descending")"},
         {"ngpus", "ncpus"});
  expect("polaris --set 'directives=[-l filesystems=grand]'", {"=grand"}, {"eagle"});
  expect("derecho",
         {"-q main", "select=2:ncpus=64:mpiprocs=4:ompthreads=16:ngpus=4", "module load cuda ",
          "-ppn 4 --cpu-bind depth -d 16 ", R"("gpu_order":"ascending")"},
         {"set_gpu_rank"});
  const std::string wide =
      "polaris --set resources.queue=prod --set resources.nodes=10 --set repeat=";
  expect(wide + "12", {"-J 0-11%10\n"}, {});
  expect(wide + "12 --set max_parallel=11", {"-J 0-11%10\n"}, {});
  expect(wide + "12 --set max_parallel=3", {"-J 0-11%3\n"}, {});
  expect(wide + "10", {"-J 0-9\n"}, {});
  expect("derecho --set resources.queue=preempt --set resources.walltime=100h", {"=100:00:00"}, {});
  expect("gadi",
         {"-P ab12", "-l ncpus=96\n", "-l ngpus=8\n", "-l mem=9012mb\n",
          "-l storage=scratch/ab12\n", "-l wd\n"},
         {"select", "place", "#PBS -A"});
  expect("gadi --set 'sweep={n: [1, 2]}'", {"point-0", "point-1"}, {"#PBS -J"});
}

TEST_F(Render, AJobThatAsksForNoGpuKeepsOffOthers) {
  const auto device = [&](const std::string& arguments) {
    render("workload: pi", "--site " + arguments);
    return ok("gpubatch render job.yaml --site " + arguments +
              " | sed -n 's/.*--device \\(...\\).*/\\1/p'");
  };
  for (const char* site : {"slurm", "pbs", "torque", "slurm --set options.device=auto"}) {
    EXPECT_EQ(device(site), "cpu\n") << site;
  }
  EXPECT_EQ(device("slurm --set resources.gpus_per_node=1"), "gpu\n");
  EXPECT_EQ(device("torque --set options.device=gpu"), "gpu\n");
  EXPECT_EQ(device("slurm --set 'directives=[--gres=gpu:1]'"), "");
  folder.write("own.yaml", "extends: slurm\ntemplate: own.mustache");
  folder.write("own.mustache", "#!/bin/bash\n#SBATCH -G 1\n{{> begin}}\n{{> work}}\n");
  EXPECT_EQ(device("own.yaml"), "");
  EXPECT_EQ(device("local"), "");
}

TEST_F(Render, Classroom) {
  const std::string script =
      ok("gpubatch render --site torque " + source_path("jobs/classroom.yaml"));
  for (const char* part :
       {"-A my-course\n", "-N classroom\n", "walltime=00:02:00\n", "nodes=1:ppn=1\n", "pmem=16gb\n",
        "-j oe\n", "\nnvcc ", "Starts: ./saxpy"}) {
    EXPECT_THAT(script, HasSubstr(part));
  }
}

TEST_F(Render, RefusesWhatADialectCannotCarry) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"pbs --set resources.qos=high", "no QOS"},
      {"pbs --set resources.gpu_type=a100", "gpu_type_resource"},
      {"pbs --set resources.nodelist=a", "a name for each"},
      {"pbs --set resources.account=\"a'b\\\"c\"", "both kinds of quote"},
      {"pbs --run-dir runs/a:b", "cannot log to"},
      {"torque --run-dir 'runs/$a'", "cannot log to"},
      {"slurm --run-dir 'runs/a\\b'", "cannot log to"},
      {"slurm --run-dir $'runs/a\\nb'", "cannot log to"},
      {"gadi --set resources.exclusive=true", "totals"},
      {"slurm --set env.CUDA_VISIBLE_DEVICES=0", "the scheduler sets"},
  };
  for (const auto& item : cases)
    EXPECT_THAT(refusal(job, "--site " + item.first), HasSubstr(item.second));
}

TEST_F(Render, SweepsAreOneArrayForEachRequest) {
  const std::string sweep = job + "sweep: {n: [1, 2, 3]}\n";
  EXPECT_THAT(render(sweep, "--site slurm --set max_parallel=2"), HasSubstr("--array=0-2%2\n"));
  EXPECT_THAT(render(sweep, "--site pbs"), HasSubstr("-J 0-2\n#PBS -r y\n"));
  EXPECT_THAT(render(sweep, "--site torque"), HasSubstr("-t 0-2\n"));
  // PBS refuses an array of one.
  EXPECT_THAT(render(sweep, "--site pbs --set sweep.n=[1]"), Not(HasSubstr("#PBS -J")));

  const std::string second =
      render(sweep, "--site slurm --set sweep.resources.nodes=[1,4] --part 1");
  EXPECT_THAT(second, HasSubstr("--nodes=4\n"));
  EXPECT_THAT(second, HasSubstr("--array=3-5\n"));
  const std::string pinned =
      render(job + "sweep: {resources.nodes: [1, 4]}", "--site slurm --set resources.nodes=3");
  EXPECT_EQ(occurrences(pinned, "--nodes="), 1);
  EXPECT_THAT(pinned, HasSubstr("--nodes=3\n"));
}

TEST_F(Render, SiteThenJobThenSet) {
  folder.write("sites/base.yaml",
               "extends: slurm\nresources: {queue: a, qos: a, gpus_per_node: 4}\n"
               "modules: [cuda/12, openmpi]\nenv: {A: site, B: site, C: site}\n");
  folder.write("sites/ours.yaml", "extends: base.yaml\nresources: {account: a}\n");
  const std::string script = render(
      "command: [a]\nresources: {qos: b, account: b, ranks_per_node: 2}\nmodules: [cuda/13]\n"
      "env: {B: job, C: job}\n",
      "--site sites/ours.yaml --set resources.account=c --set env.C=set");
  for (const char* part : {"#!/bin/bash -l\n", "--partition=a\n", "--qos=b\n", "--account=c\n",
                           "module load openmpi cuda/13 ", "A=site\n", "B=job\n", "C=set\n"}) {
    EXPECT_THAT(script, HasSubstr(part));
  }
  EXPECT_THAT(script, Not(HasSubstr("--gres")));
  EXPECT_THAT(script, Not(HasSubstr("set -u")));

  folder.write("loop.yaml", "extends: loop.yaml");
  EXPECT_THAT(refusal(job, "--site loop.yaml"), HasSubstr("circle"));
}

TEST_F(Render, FindsTheSite) {
  folder.write("job.yaml", job);
  const auto site = [&](const std::string& variables) {
    return ok("program=$(command -v gpubatch); PATH=$PWD/bin " + variables +
              " $program render job.yaml");
  };
  EXPECT_THAT(site(""), HasSubstr("the site local,"));
  install("qsub", "echo 'Version: 6.1.3' >&2");
  EXPECT_THAT(site(""), HasSubstr("the site torque,"));
  install("qsub", "echo 'pbs_version = 23.06.06'");
  EXPECT_THAT(site(""), HasSubstr("the site pbs,"));
  install("sbatch", "");
  EXPECT_THAT(site(""), HasSubstr("the site slurm,"));
  folder.write(".config/gpubatch/site.yaml", "extends: derecho");
  EXPECT_THAT(site(""), HasSubstr("-q main"));
  EXPECT_THAT(site("GPUBATCH_SITE=gadi"), HasSubstr("the site gadi,"));
}

TEST_F(Render, ASiteMayBringItsOwnTemplate) {
  folder.write("site/ours.yaml", "extends: slurm\ntemplate: ours.mustache\n");
  folder.write("site/ours.mustache",
               "#!/bin/bash\r\n#SBATCH -N {{nodes}} -C big\r\n{{> begin}}\r\n{{> work}}\r\n");
  EXPECT_THAT(render(job, "--site site/ours.yaml"),
              ::testing::StartsWith("#!/bin/bash\n#SBATCH -N 2 -C big\ngpubatch="));
  EXPECT_THAT(refusal(job + "directives: [--constraint=small]", "--site site/ours.yaml"),
              HasSubstr("clashes"));
  folder.write("site/ours.mustache", "{{> begin}}");
  EXPECT_THAT(refusal(job, "--site site/ours.yaml"), HasSubstr("lacks {{> work}}"));
  folder.write("site/ours.mustache", "{{nodse}}{{> begin}}{{> work}}");
  EXPECT_THAT(refusal(job, "--site site/ours.yaml"), HasSubstr("did you mean 'nodes'"));
  folder.write("site/ours.mustache", "{{#nodes}}");
  EXPECT_THAT(refusal(job, "--site site/ours.yaml"), HasSubstr("ours.mustache:1:1: "));
}

TEST_F(Render, ScriptsAreShortAndPassShellcheck) {
  preamble = fmt::format("JOBS='{}'", source_path("jobs"));
  folder.write("pyxis.yaml", "extends: slurm\ncontainer_runtime: pyxis");
  folder.write("workload.yaml", cov_job());
  folder.write("command.yaml",
               job +
                   "modules: [cuda]\nsetup: [make && make check]\nenv: {N: '{{x}}'}\n"
                   "sweep: {x: [1, " +
                   Json(awkward_text).dump() + "]}\n");
  ok(R"(set -e
    for site in local slurm pbs torque perlmutter polaris derecho gadi; do
      gpubatch render workload.yaml --site $site >workload-$site.sh
      gpubatch render workload.yaml --site $site --set max_restarts=2 --set resources.walltime=1h \
        --set 'sweep={ddof: [0, 1]}' --part 0 >restarts-$site.sh
      gpubatch render command.yaml --site $site --set 'command=[a, "{{x}}"]' --part 0 >command-$site.sh
      for example in training packing; do
        gpubatch render "$JOBS/$example.yaml" --site $site --set resources.gpus_per_node=4 --set resources.nodes=1 \
          --set 'setup=[make]' --part 0 >$example-$site.sh
      done
    done
    gpubatch render "$JOBS/training.yaml" --site pyxis.yaml --set container.image=a >pyxis.sh
    shellcheck ./*.sh)");
  EXPECT_LT(std::stoi(ok("wc -l <workload-slurm.sh")), 50);
  EXPECT_LT(std::stoi(ok("wc -l <restarts-slurm.sh")), 55);
  EXPECT_LT(std::stoi(ok("wc -l <training-slurm.sh")), 60);
}

}  // namespace
}  // namespace gpubatch::test
