#include "workloads/eval/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/file.hpp"
#include "core/text.hpp"
#include "engine/model/input_options.hpp"
#include "formula/language/builder.hpp"
#include "io/alignment.hpp"
#include "io/format.hpp"

namespace gpubatch::eval {
namespace {

using Patterns = std::vector<std::string>;

/// The files of one array, by the name before them; those that have none, under "".
std::vector<std::pair<std::string, Patterns>> arrays_in(const std::vector<std::string>& operands) {
  std::vector<std::pair<std::string, Patterns>> arrays;
  for (const std::string& operand : operands) {
    const size_t sign = operand.find('=');
    const bool is_named = sign != std::string::npos &&
                          formula::is_plain_name(operand.substr(0, sign)) && !stamp_of(operand);
    const std::string name = is_named ? operand.substr(0, sign) : "";
    auto array = std::ranges::find(arrays, name, &std::pair<std::string, Patterns>::first);
    if (array == arrays.end()) array = arrays.insert(array, {name, {}});
    array->second.push_back(operand.substr(is_named ? sign + 1 : 0));
  }
  return arrays;
}

/// As numbers, or else as the keys that a column of text is.
io::Manifest numbers_or_keys(const Patterns& patterns, io::ReadOptions options) {
  try {
    return io::describe_files(patterns, options);
  } catch (const io::NoSuchMember&) {
    throw;
  } catch (const InputError& as_numbers) {
    options.as_keys = true;
    try {
      return io::describe_files(patterns, options);
    } catch (const InputError&) {
      // NOLINTNEXTLINE(bugprone-exception-copy-constructor-throws): the first says more
      throw as_numbers;
    }
  }
}

/// What `name` stands for in files that have no name of their own. Nothing if they lack it.
std::optional<io::Manifest> part_named(const std::string& name, const Patterns& patterns,
                                       io::ReadOptions options, Patterns& known) {
  options.columns = "";
  options.member = name;
  try {
    return numbers_or_keys(patterns, options);
  } catch (const io::NoSuchMember& absent) {
    known.insert(known.end(), absent.names.begin(), absent.names.end());
    return std::nullopt;
  }
}

}  // namespace

std::vector<io::Manifest> find_inputs(const formula::Formula& formula,
                                      const engine::Settings& settings) {
  const auto arrays = arrays_in(settings.options.operands());
  const auto array_named = [&](const std::string& name) {
    return std::ranges::find(arrays, name, &std::pair<std::string, Patterns>::first);
  };
  const auto options_of = [&](auto array) {
    io::ReadOptions options = engine::read_options(
        settings.options, static_cast<size_t>(array - arrays.begin()), arrays.size());
    options.stacks_one_file = array == arrays.begin();
    return options;
  };
  std::vector<io::Manifest> inputs;
  for (const formula::Expression* use : formula.free_names()) {
    const std::string& name = use->text;
    const auto own = array_named(name);
    const auto nameless = array_named("");
    Patterns known;
    std::optional<io::Manifest> input;
    if (own != arrays.end() && !name.empty()) {
      input = numbers_or_keys(own->second, options_of(own));
    } else if (nameless != arrays.end()) {
      if (io::split_member(nameless->second.front()).second.empty())
        input = part_named(name, nameless->second, options_of(nameless), known);
      if (!input && name == "x") input = io::describe_files(nameless->second, options_of(nameless));
      known.emplace_back("x");
    }
    if (input) {
      input->role = name;
      io::require_values(inputs.emplace_back(std::move(*input)));
    } else if (!formula::is_constant_name(name)) {
      for (const auto& array : arrays) known.push_back(array.first);
      for (const formula::Formula::Line& line : formula.assignments) known.push_back(line.name);
      known.insert(known.end(), {"pi", "nan", "inf"});
      std::erase(known, name);
      const std::string suggestion = did_you_mean(name, known);
      formula.refuse(
          use->place,
          fmt::format("the name '{0}' is unknown{1}", name,
                      suggestion.empty() ? fmt::format("; give {}=FILE", name) : suggestion));
    }
  }
  for (size_t i = 1; i < inputs.size() && !settings.options.has("ignore-labels"); ++i)
    io::align_as_far_as_possible(inputs.front(), inputs[i]);
  return inputs;
}

}  // namespace gpubatch::eval
