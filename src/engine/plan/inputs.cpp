#include "engine/plan/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "engine/plan/input_options.hpp"

namespace gpubatch::engine {
namespace {

using Patterns = std::vector<std::string>;

/// The names or patterns of each input array.
std::vector<Patterns> patterns_of(const Definition& definition, const Options& options) {
  const Patterns& operands = options.operands();
  std::vector<Patterns> arrays;
  size_t used = 0;
  for (const std::string& input : definition.inputs) {
    if (input.starts_with("--")) {
      if (options.has(input.substr(2))) arrays.push_back({options.text(input.substr(2))});
    } else if (used == operands.size()) {
      throw InputError(fmt::format("the input {} is missing; see --help", input));
    } else if (input.ends_with("...")) {
      arrays.push_back(operands);
      used = operands.size();
    } else {
      arrays.push_back({operands[used++]});
    }
  }
  if (used < operands.size()) {
    throw InputError(
        fmt::format("unexpected argument '{}'{}", operands[used],
                    used > 0 ? "; to join several files into one array, quote their glob" : ""));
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

Inputs find_inputs(const Definition& definition, const Options& options) {
  const std::vector<Patterns> arrays = patterns_of(definition, options);
  Inputs inputs;
  bool any_raw = false;
  for (size_t i = 0; i < arrays.size(); ++i) {
    io::RawLayout layout = raw_layout(options, i, arrays.size());
    layout.text_is_hex = definition.reads_hex;
    const auto& files = inputs.emplace_back(io::describe_files(arrays[i], layout)).files();
    any_raw |= std::any_of(files.begin(), files.end(), [](const auto& file) { return file.raw; });
    if (options.has("dry-run")) check_every_cell(inputs.back(), layout.threads);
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
