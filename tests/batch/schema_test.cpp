// The JSON Schemas against the parser: both must take and refuse the same files.

#include "batch/job_test.hpp"
#include "batch/yaml/yaml.hpp"

namespace gpubatch::test {
namespace {

class Schema : public JobTest {
 protected:
  /// `kind` is job or site.
  void expect_both(const std::string& kind, const std::vector<std::string>& good,
                   const std::vector<std::string>& bad) {
    folder.write("plain.yaml", "command: [a]");
    Json documents = Json::array();
    for (const auto* texts : {&good, &bad}) {
      for (const std::string& text : *texts) {
        documents.push_back(batch::to_json(batch::parse_yaml(text, "test")));
        EXPECT_EQ(parse(kind, text).status == 0, texts == &good) << "the parser, of\n" << text;
      }
    }
    const std::string verdicts = validate(kind, documents);
    ASSERT_EQ(verdicts.size(), documents.size());
    for (size_t i = 0; i < documents.size(); ++i) {
      EXPECT_EQ(verdicts[i] == 'y', i < good.size()) << "the schema, of " << documents[i];
    }
  }

  /// `text` has a key that is far from any, so the parser lists those that it knows.
  void expect_same_keys(const std::string& kind, const std::string& text,
                        const std::string& pointer) {
    folder.write("plain.yaml", "command: [a]");
    const Json schema =
        Json::parse(batch::read_small_file(source_path("schemas/" + kind + ".schema.json")));
    const std::string message = parse(kind, text).err;
    const std::string known = ' ' + message.substr(0, message.size() - 1) + ',';
    const Json& keys = schema.at(Json::json_pointer(pointer + "/properties"));
    for (const auto& key : keys.items()) EXPECT_THAT(known, HasSubstr(' ' + key.key() + ','));
    EXPECT_EQ(occurrences(known, ","), keys.size()) << message;
  }

  std::vector<std::string> shipped(const std::string& pattern) {
    std::vector<std::string> texts;
    std::istringstream paths(ok("ls " + source_path(pattern)));
    for (std::string path; std::getline(paths, path);)
      texts.push_back(batch::read_small_file(path));
    return texts;
  }

  std::string validate(const std::string& kind, const Json& documents) {
    folder.write("documents.json", documents.dump());
    folder.write("validate.py", R"(
import json, pathlib, sys, jsonschema
path = pathlib.Path(sys.argv[1])
schema = json.loads(path.read_text())
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(schema, resolver=jsonschema.RefResolver(path.as_uri(), schema))
print("".join("ny"[validator.is_valid(item)] for item in json.load(open("documents.json"))), end="")
)");
    return ok(fmt::format("'{}' jsonschema validate.py '{}'", source_path("tools/python-with"),
                          source_path("schemas/" + kind + ".schema.json")));
  }

 private:
  Outcome parse(const std::string& kind, const std::string& text) {
    folder.write("tried.yaml", text);
    return run(kind == "job" ? "gpubatch render tried.yaml --site slurm"
                             : "gpubatch render plain.yaml --site tried.yaml");
  }
};

TEST_F(Schema, HasTheParsersKeys) {
  expect_same_keys("job", "zzzzzzzz: 1", "");
  expect_same_keys("job", "{command: [a], resources: {zzzzzzzz: 1}}", "/definitions/resources");
  expect_same_keys("job", "{command: [a], pack: {zzzzzzzz: 1}}", "/properties/pack");
  expect_same_keys("site", "zzzzzzzz: 1", "");
  expect_same_keys("site", "{extends: pbs, limits: {zzzzzzzz: 1}}", "/definitions/limits");
}

TEST_F(Schema, AgreesOnJobs) {
  const auto jobs = [](std::vector<std::string> lines) {
    for (std::string& line : lines) line.insert(0, "command: [a, 1]\n");
    return lines;
  };
  expect_both(
      "job",
      jobs({"launch: once", "launch: torch", "launch: per_node\nworkdir: .\nretries: 2",
            "snapshot: [plain.yaml]",
            "sweep: {a: {range: 3}, b: {range: [5, -1, -2]}, c: {glob: '*.yaml'}}",
            "repeat: 4\npack: {points_per_job: 2, at_once: 2}", "pack: true",
            "container: {image: a.sif, bind: [/a, '/b:/c:ro']}",
            "steps: {a: {}, b: {after: a, workload: pi}, c: {after: [a, b]}}", "repeat: 3",
            "max_restarts: 3\nsave_margin: 5m", "x-anything: [1]", "env: {A: 1, B: null}",
            "sweep: [{a: 1}, {a: b}]", "sweep: {a: [1, 2]}\nmax_parallel: 1",
            "expect: {a: 1, b: {value: 2, rtol: 1e-9}}",
            "resources: {walltime: 1-12:00:00, memory_per_rank: 1.5GiB}",
            "resources: {nodelist: [a], exclusive: true}",
            "resources: {walltime: 1h30m, memory_per_rank: 16gb, account: 1234, queue: null}"}),
      jobs({"launch: twice",
            "workload: cov",
            "inputs: [a]",
            "name: ''",
            "name: \"a\\nb\"",
            "env: {1A: b}",
            "env: {A: [b]}",
            "setup: make",
            "modules: [[a]]",
            "sweep: {}",
            "sweep: {a: 1}",
            "sweep: [1]",
            "repeat: 0",
            "repeat: 100001",
            "retries: -1",
            "pack: {at_once: 0}",
            "pack: {size: 1}",
            "pack: 4",
            "sweep: {a: {range: 0}}",
            "sweep: {a: {range: [1]}}",
            "sweep: {a: {range: 2, glob: b}}",
            "sweep: {a: {step: 2}}",
            "container: {bind: [/a]}",
            "container: a.sif",
            "snapshot: a",
            "workdir: [a]",
            "after: a",
            "steps: {}",
            "steps: {a/b: {}}",
            "steps: {a: {name: b}}",
            "steps: {a: {retries: many}}",
            "max_parallel: 0",
            "max_restarts: -1",
            "save_margin: 30",
            "expect: {a: {rtol: 1}}",
            "resources: {nodes: 0}",
            "resources: {ranks_without_gpus: 0}",
            "resources: {nodes: 1.5}",
            "resources: {walltime: 30}",
            "resources: {walltime: '30:00'}",
            "resources: {memory_per_rank: 16}",
            "resources: {exclusive: 1}",
            "resources: {gpu_type: a b}"}));
  expect_both("job", {"{workload: cov, options: {a: [b, c], d: true}}"},
              {"name: a", "command: []", "command: a", "{workload: cov, launch: once}",
               "{workload: cov, options: {--ddof: 1}}", "{workload: cov, options: {record: a}}"});

  Json examples = Json::array();
  for (const std::string& text : shipped("jobs/{.,regression}/*.yaml")) {
    examples.push_back(batch::to_json(batch::parse_yaml(text, "example")));
  }
  EXPECT_EQ(validate("job", examples), std::string(examples.size(), 'y'));
}

TEST_F(Schema, AgreesOnSites) {
  std::vector<std::string> bad{"dialect: lsf",
                               "launcher: ibrun",
                               "launcher: []",
                               "omit: [nodes]",
                               "arrays: 0",
                               "gpu_order: random",
                               "required: [acount]",
                               "limits: {walltime: 60}",
                               "limits: {walltime_by_nodes: {few: 1h}}",
                               "limits: {jobs: 0}",
                               "limits: {array_size: 0}",
                               "container_runtime: docker",
                               "queue_limits: {a: {node: 1}}",
                               "resources: {nodes: many}",
                               "select_extra: a b"};
  for (std::string& line : bad) line.insert(0, "extends: slurm\n");
  bad.emplace_back("launcher: mpirun");
  const auto good = shipped("{pbs,slurm,templates}/sites/*.yaml");
  EXPECT_EQ(good.size(), 8);
  expect_both("site", good, bad);
}

}  // namespace
}  // namespace gpubatch::test
