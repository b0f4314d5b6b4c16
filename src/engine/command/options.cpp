#include "engine/command/options.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "core/units.hpp"
#include "io/input_options.hpp"

namespace gpubatch::engine {
namespace {

size_t parse_positive_size(std::string_view text) {
  const size_t bytes = parse_size(text);
  if (bytes == 0) throw InputError("the size must be more than 0");
  return bytes;
}

/// A shell completes the name of a folder with a slash.
std::filesystem::path output_path(const std::filesystem::path& typed) {
  return !typed.has_filename() && io::is_zarr_name(typed.parent_path()) ? typed.parent_path()
                                                                        : typed;
}

/// A workload of the user's may have had an option of that name first, and keeps it.
bool declares(const Workload& workload, const std::string& name) {
  return std::ranges::count(workload.options, name, &Option::name) > 0;
}

io::Chunking chunking_of(const CommandLine& command, const Settings& settings) {
  const auto is_given = [&](const std::string& name) {
    if (!command.options.has(name) || declares(command.workload, name)) return false;
    if (std::ranges::any_of(settings.output_files,
                            [](const auto& it) { return io::holds_variables(it.second); }))
      return true;
    throw InputError("--" + name + " needs an output whose name ends in .zarr or .nc",
                     {.option = name});
  };
  io::Chunking chunking{.compresses = is_given("compress")};
  if (is_given("chunks"))
    chunking.lengths = command.options.parsed("chunks", io::parse_chunk_lengths);
  return chunking;
}

/// It has no time, path or other option: those differ between runs that must give the same bytes,
/// and may not be for whoever gets the file.
std::string history_of(const CommandLine& command) {
  const std::string program = "gpubatch " + command.workload.name;
  return command.workload.takes_formula ? program + ": " + command.options.text("formula")
                                        : program;
}

}  // namespace

std::vector<OptionGroup> option_groups(const Workload& workload) {
  std::vector<OptionGroup> groups{{"Options", workload.options}};
  if (!workload.inputs.empty()) groups.push_back(io::input_options());
  const size_t first_common = groups.size();
  if (std::ranges::count(workload.options, Option::Names::output, &Option::names) > 0) {
    groups.push_back(
        {"Output",
         {{"output-dtype", "TYPE", "store the main output as this type"},
          {"chunks", "AXIS=N,...",
           "the chunks of .zarr or .nc, where -1 is the whole axis; makes .nc NetCDF-4"},
          {"compress", "", "compress .zarr or .nc; makes .nc NetCDF-4"}}});
    std::erase_if(groups.back().options, [&](const Option& it) {
      return it.name != "output-dtype" && declares(workload, it.name);
    });
  }
  groups.push_back(
      {"Resources, per rank",
       {{"device", "auto|gpu|cpu", "where kernels run; gpu never falls back", "auto"},
        {"distribute", "auto|read|scatter", "each rank reads, or rank 0 reads and sends", "auto"},
        {"threads", "N", "CPU threads; with a GPU, reader threads (default: the rank's cores)"},
        {"streams", "N", "tasks in flight on the GPU (default: enough to keep the readers busy)"},
        {"memory", "SIZE", "the most that buffers may take, on the host and on the GPU each"},
        {"spill-dir", "DIR", "for intermediate results beyond that (default: $TMPDIR if on disk)"},
        {"chunk-size", "SIZE", "input per task; may change the last bits of a result"},
        {"block-size", "N", "CUDA threads per block, 1 to 1024 (default 256)"},
        {"round-time", "TIME", "how long ranks work between reductions", "5s"},
        {"expect-ranks", "N", "fail unless the launcher started N ranks"},
        {"distinct-gpus", "", "fail unless every rank has a GPU to itself"}}});
  groups.push_back(
      {"Checkpoints",
       {{"checkpoint", "DIR", "save work there, and resume from there; SIGUSR1 saves and stops"},
        {"checkpoint-every", "TIME", "the most work that a kill may lose (default 10m)"},
        {"trust-inputs", "", "resume though a large input may have been written to since"},
        {"time-limit", "TIME", "save and exit with status 75 before this much time has passed"}}});
  groups.push_back({"Reports and checks",
                    {{"json", "", "print the record instead of the summary"},
                     {"record", "FILE", "write the record to a file"},
                     {"verify", "", "compare the result with the plain CPU reference (slow)"},
                     {"expect", "FILE", "compare the output with a known array"},
                     {"rtol", "X", "the relative tolerance of --verify and --expect"},
                     {"dry-run", "", "check everything and print the plan, with no MPI or GPU"},
                     {"quiet", "", "print no summary, progress or warnings"},
                     help_option(),
                     {"describe", "", "print the inputs, options and results as JSON"},
                     {"version", "", "print the version"}}});
  for (OptionGroup& group : std::span(groups).subspan(first_common)) {
    for (Option& option : group.options) {
      option.affects_result = option.name == "chunk-size";
      if (option.name == "expect") option.names = Option::Names::input;
      if (option.name == "checkpoint" || option.name == "record")
        option.names = Option::Names::output;
    }
  }
  std::set<std::string> names;
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) {
      if (names.insert(option.name).second) continue;
      throw Error("the workload declares --" + option.name + ", which it has already; rename it");
    }
  }
  return groups;
}

Settings settings_of(const CommandLine& command) {
  const Workload& workload = command.workload;
  const Options& options = command.options;
  Settings settings;
  settings.round_seconds = options.parsed("round-time", parse_duration);
  settings.distinct_gpus = options.has("distinct-gpus");
  settings.quiet = options.has("quiet");
  settings.verify = options.has("verify");
  settings.is_dry_run = options.has("dry-run");
  settings.ignores_labels = options.has("ignore-labels");
  settings.trusts_inputs = options.has("trust-inputs");
  settings.reads_once = workload.reads_once;
  settings.uses_blas = workload.uses_blas;
  settings.main_output = workload.main_output();
  for (const Option& option : workload.options) {
    if (option.names == Option::Names::output && options.has(option.name))
      settings.output_files[option.name] = output_path(options.text(option.name));
  }
  settings.chunking = chunking_of(command, settings);
  settings.history = history_of(command);
  settings.finds_scalars = workload.takes_formula;
  if (options.has("expect")) settings.expected = options.text("expect");
  const std::string device = options.choice("device", {"auto", "gpu", "cpu"});
  if (device == "cpu" && settings.distinct_gpus) {
    throw InputError("--distinct-gpus does not go with --device cpu", {.option = "distinct-gpus"});
  }
  if (device != "auto" || settings.distinct_gpus)
    settings.backend = device == "cpu" ? Backend::cpu : Backend::gpu;

  const std::string distribute = options.choice("distribute", {"auto", "read", "scatter"});
  if (distribute != "auto") {
    settings.distribution = distribute == "read" ? Distribution::read : Distribution::scatter;
  }
  if (options.has("threads")) settings.threads = options.count("threads", 1, 1024);
  if (options.has("streams")) settings.streams = options.count("streams", 1, 64);
  if (options.has("memory")) settings.memory = options.parsed("memory", parse_positive_size);
  if (options.has("chunk-size"))
    settings.chunk_bytes = options.parsed("chunk-size", parse_positive_size);
  if (options.has("block-size")) settings.block_size = options.count("block-size", 1, 1024);
  if (options.has("expect-ranks")) settings.expected_ranks = options.count("expect-ranks", 1);
  options.require_companion("checkpoint-every", "checkpoint");
  options.require_companion("time-limit", "checkpoint");
  settings.spill_folder = options.text("spill-dir");
  settings.checkpoint = options.text("checkpoint");
  if (options.has("checkpoint-every"))
    settings.save_seconds = options.parsed("checkpoint-every", parse_duration);
  if (options.has("time-limit")) settings.time_limit = options.parsed("time-limit", parse_duration);
  options.require_companion("output-dtype", workload.main_output());
  if (options.has("output-dtype"))
    settings.output_dtype = options.parsed("output-dtype", parse_dtype);
  if (options.has("rtol")) settings.rtol = options.parsed("rtol", parse_real);
  if (settings.rtol.value_or(0) < 0)
    throw InputError("--rtol must not be negative", {.option = "rtol"});
  return settings;
}

}  // namespace gpubatch::engine
