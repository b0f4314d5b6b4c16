#include "workloads/eval/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/file.hpp"
#include "core/text.hpp"
#include "engine/model/input_options.hpp"
#include "formula/language/builder.hpp"
#include "io/alignment.hpp"
#include "io/format.hpp"
#include "io/keys.hpp"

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

/// What `name` stands for in files that have no name of their own. Nothing if they lack it.
std::optional<io::Manifest> part_named(const std::string& name, const Patterns& patterns,
                                       io::ReadOptions options, bool is_key, Patterns& known) {
  options.columns = "";
  options.member = name;
  try {
    return io::describe_numbers_or_keys(patterns, options, is_key);
  } catch (const io::NoSuchMember& absent) {
    known.insert(known.end(), absent.names.begin(), absent.names.end());
    return std::nullopt;
  }
}

/// Indices and axis numbers keep their meaning unless inputs have to be reordered.
bool fits_as_stored(const formula::Formula& formula, const std::vector<io::Manifest>& inputs,
                    bool has_output) try {
  formula::Context context;
  for (const io::Manifest& input : inputs) context.inputs.push_back(&input);
  formula::Graph graph;
  formula::Builder builder(formula, context, graph);
  if (has_output && builder.results.size() > 1) builder.table_of_results();
  return true;
} catch (const InputError&) {
  return false;  // If the order is not to blame, the same error comes again.
}

/// Each by the first before it that has its labels in another order.
void align(const std::vector<io::Manifest*>& inputs) {
  for (size_t i = 1; i < inputs.size(); ++i) {
    io::Manifest& later = *inputs[i];
    for (const io::Manifest* earlier : std::span(inputs).first(i)) {
      io::align_as_far_as_possible(*earlier, later);
      if (later.row_order.empty() && later.column_order.empty()) continue;
      later.warnings.push_back(fmt::format(
          "{} is reordered to match the labels of {}, and its indices and axes count in that order",
          later.role, earlier->role));
      break;
    }
  }
}

}  // namespace

std::vector<io::Manifest> find_inputs(const formula::Formula& formula,
                                      const engine::Settings& settings) {
  // A later step of a pipeline has no inputs yet.
  if (settings.options.has("dry-run")) formula::check_calls(formula);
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
  const auto keys = formula.names_used_as_keys();
  std::vector<const formula::Expression*> uses = formula.free_names();
  // An unknown name is refused before a file that is missing, which an earlier step may yet make.
  if (array_named("") == arrays.end()) {
    std::ranges::stable_partition(
        uses, [&](auto* use) { return array_named(use->text) == arrays.end(); });
  }
  for (const formula::Expression* use : uses) {
    const std::string& name = use->text;
    const auto own = array_named(name);
    const auto nameless = array_named("");
    const bool is_key = std::ranges::count(keys, name, &formula::Expression::text) > 0;
    Patterns known;
    std::optional<io::Manifest> input;
    if (own != arrays.end() && !name.empty()) {
      input = io::describe_numbers_or_keys(own->second, options_of(own), is_key);
    } else if (nameless != arrays.end()) {
      if (io::split_member(nameless->second.front()).second.empty())
        input = part_named(name, nameless->second, options_of(nameless), is_key, known);
      if (!input && name == "x")
        input = io::describe_numbers_or_keys(nameless->second, options_of(nameless), is_key);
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
  if (inputs.size() < 2 || settings.options.has("ignore-labels") ||
      fits_as_stored(formula, inputs,
                     settings.options.has("output") || settings.options.has("expect")))
    return inputs;
  std::vector<io::Manifest*> as_given;
  for (io::Manifest& input : inputs) as_given.push_back(&input);
  std::ranges::stable_sort(as_given, {}, [&](const io::Manifest* input) {
    const auto own = array_named(input->role);
    return own != arrays.end() ? own : array_named("");
  });
  align(as_given);
  return inputs;
}

}  // namespace gpubatch::eval
