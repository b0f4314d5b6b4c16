#include "engine/plan/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/thread_pool.hpp"
#include "engine/model/input_options.hpp"

namespace gpubatch::engine {
namespace {

/// How the command line names one input array.
struct Naming {
  std::vector<std::string> patterns;
  std::string option{};  ///< empty for operands
};

std::vector<Naming> namings_of(const Workload& workload, const Options& options) {
  const std::vector<std::string>& operands = options.operands();
  std::vector<Naming> arrays;
  size_t used = 0;
  for (const Workload::Input& input : workload.inputs) {
    if (input.optional) {
      if (options.has(input.name)) arrays.push_back({{options.text(input.name)}, input.name});
    } else if (used == operands.size()) {
      throw InputError(
          fmt::format("the input {} is missing; see --help", workload.placeholder_of(input)));
    } else if (workload.joins_operands()) {
      arrays.push_back({operands});
      used = operands.size();
    } else {
      arrays.push_back({{operands[used++]}});
    }
  }
  if (used < operands.size()) {
    throw InputError(
        fmt::format("unexpected argument '{}'{}", operands[used],
                    used > 0 ? "; to join several files into one array, quote their glob" : ""),
        {.operand = operands[used]});
  }
  return arrays;
}

/// Where no file is raw, --dtype and --shape would be ignored; they must at least be true.
void require_true_of(const io::InputArray& input, const io::RawLayout& layout) {
  const Shape stored = input.files().front().stored_shape.with_rows(input.shape().rows());
  const Shape shape = layout.shape.value_or(stored);
  const bool rows_agree = layout.rows_from_size || shape.rows() == input.shape().rows() ||
                          shape.rows() == input.files().front().shape.rows();
  if (layout.dtype.value_or(input.dtype()) != input.dtype() || !rows_agree ||
      shape.columns() != stored.columns() || layout.offset != 0) {
    throw InputError(
        fmt::format("{} describes itself, and --dtype, --shape or --offset says otherwise",
                    input.description()));
  }
}

/// A run finds a bad cell when it gets there. A dry run has to go and look.
void check_every_cell(const io::InputArray& input, size_t threads) {
  const auto is_text = [](const io::ArrayFile& file) {
    return file.storage == io::Storage::text || file.storage == io::Storage::hex;
  };
  if (std::none_of(input.files().begin(), input.files().end(), is_text)) return;
  const Split blocks{{0, input.shape().elements()}, 128 * kib};
  ThreadPool(std::min(threads, blocks.parts())).for_each(blocks.parts(), [&](size_t i, size_t) {
    std::vector<std::byte> values(blocks[i].count * size_of(input.dtype()));
    input.read(blocks[i], values.data());
  });
}

}  // namespace

Inputs find_inputs(const Settings& settings) {
  const Options& options = settings.options;
  const std::vector<Naming> arrays = namings_of(settings.workload, options);
  Inputs inputs;
  bool any_raw = false;
  for (size_t i = 0; i < arrays.size(); ++i) {
    io::RawLayout layout = raw_layout(options, i, arrays.size());
    layout.text_is_hex = settings.workload.reads_hex;
    try {
      const auto& files =
          inputs.emplace_back(io::describe_files(arrays[i].patterns, layout)).files();
      any_raw |= std::ranges::any_of(files, &io::ArrayFile::raw);
      if (options.has("dry-run")) check_every_cell(inputs.back(), layout.threads);
    } catch (InputError& error) {
      if (error.blame.operand.empty()) error.blame.operand = arrays[i].patterns.front();
      if (!arrays[i].option.empty()) error.blame.option = arrays[i].option;
      throw;
    }
  }
  if (!any_raw && !inputs.empty()) {
    require_true_of(inputs.front(), raw_layout(options, 0, arrays.size()));
  }
  return inputs;
}

std::optional<std::string> slow_layout_in(const Inputs& inputs) {
  for (const io::InputArray& input : inputs) {
    for (const io::ArrayFile& file : input.files()) {
      if (file.fortran_order && file.stored_shape.columns() >= 512 && input.bytes() >= 64 * mib) {
        return file.path +
               " is wide and in Fortran order, which is slow to read; save it with "
               "numpy.ascontiguousarray";
      }
    }
  }
  return std::nullopt;
}

void require_unchanged(const Inputs& inputs) {
  for (const io::InputArray& input : inputs) {
    if (const io::ArrayFile* changed = input.first_changed_file()) {
      throw Error(changed->path + " changed during the run, so no result was written");
    }
  }
}

}  // namespace gpubatch::engine
