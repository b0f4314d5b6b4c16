#include "core/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/program_options/errors.hpp>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <sstream>

#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch {
namespace {

namespace po = boost::program_options;

std::string with_short_form(const std::string& name) {
  if (name == "output" || name == "help" || name == "quiet" || name == "k")
    return name + ',' + name.front();
  return name;
}

std::string without_dashes(const std::string& typed) {
  return typed.substr(std::min(typed.find_first_not_of('-'), typed.size()));
}

po::options_description description_of(const std::vector<OptionGroup>& groups) {
  constexpr unsigned line_length = 100;
  po::options_description all(line_length);
  for (const OptionGroup& group : groups) {
    po::options_description part(group.heading, line_length);
    for (const Option& option : group.options) {
      const std::string name = with_short_form(option.name);
      std::string help = option.help + (option.required ? " (required)" : "");
      if (!option.default_value.empty()) help += " (default " + option.default_value + ")";
      if (option.placeholder.empty()) {
        part.add_options()(name.c_str(), help.c_str());
      } else {
        part.add_options()(name.c_str(), po::value<std::string>()->value_name(option.placeholder),
                           help.c_str());
      }
    }
    if (!group.options.empty()) all.add(part);
  }
  return all;
}

/// Takes a word such as `-log(x)` for an operand. Of the words with one dash, only a short option
/// that stands alone is then an option.
std::vector<po::option> take_signed_operand(std::vector<std::string>& words,
                                            const po::options_description& description) {
  const std::string word = words.front();
  if (!word.starts_with('-') || word.starts_with("--") ||
      description.find_nothrow(word, false) != nullptr)
    return {};
  words.erase(words.begin());
  po::option operand("", {word});
  operand.original_tokens = {word};
  return {operand};
}

std::vector<po::option> tokenise(const std::vector<std::string>& arguments,
                                 const std::vector<OptionGroup>& groups, bool signed_operand) {
  // An abbreviation that works today would break when a later release adds an option.
  constexpr int style =
      po::command_line_style::unix_style & ~po::command_line_style::allow_guessing;
  const po::options_description description = description_of(groups);
  try {
    po::command_line_parser parser(arguments);
    if (signed_operand) {
      parser.extra_style_parser(
          [&](std::vector<std::string>& words) { return take_signed_operand(words, description); });
    }
    return parser.options(description).style(style).run().options;
  } catch (const po::unknown_option& error) {
    std::vector<std::string> names;
    for (const auto& option : description.options()) names.push_back("--" + option->long_name());
    const std::string typed = error.get_option_name().substr(0, error.get_option_name().find('='));
    const std::string suggestion = did_you_mean(typed, names);
    throw InputError(fmt::format("unknown option '{}'{}", typed,
                                 suggestion.empty() ? "; see --help" : suggestion),
                     {.option = without_dashes(typed)});
  } catch (const po::error_with_option_name& error) {
    throw InputError(error.what(), {.option = without_dashes(error.get_option_name())});
  } catch (const po::error& error) {
    throw InputError(error.what());
  }
}

}  // namespace

Option help_option() { return {"help", "", "print this help"}; }

Options::Options(const std::vector<std::string>& arguments, const std::vector<OptionGroup>& groups,
                 bool signed_operand) {
  for (const po::option& token : tokenise(arguments, groups, signed_operand)) {
    const std::string value = token.value.empty() ? "" : token.value.front();
    if (token.position_key >= 0) {
      operands_.push_back(value);
    } else if (!token.value.empty() && (value.empty() || value.starts_with("--"))) {
      throw InputError(fmt::format("--{} needs a value", token.string_key),
                       {.option = token.string_key});
    } else {
      values_.emplace(token.string_key, value);
    }
  }
  if (has("help") || has("version") || has("describe")) return;
  for (const OptionGroup& group : groups) {
    for (const Option& option : group.options) {
      if (!option.repeats && values_.count(option.name) > 1) {
        throw InputError(fmt::format("--{} is given twice", option.name), {.option = option.name});
      }
      if (!option.default_value.empty() && !has(option.name))
        values_.emplace(option.name, option.default_value);
      if (option.check && has(option.name)) parsed(option.name, option.check);
      if (option.required && !has(option.name)) {
        throw InputError(fmt::format("--{} {} is required", option.name, option.placeholder),
                         {.option = option.name});
      }
    }
  }
}

std::string Options::text(const std::string& name) const {
  return has(name) ? values_.find(name)->second : "";
}

std::vector<std::string> Options::all(const std::string& name) const {
  std::vector<std::string> given;
  for (const auto& value : values_) {
    if (value.first == name) given.push_back(value.second);
  }
  return given;
}

size_t Options::count(const std::string& name, size_t least, size_t most) const {
  const size_t value = parsed(name, parse_count);
  if (value < least)
    throw InputError(fmt::format("--{} must be at least {}", name, least), {.option = name});
  if (value > most)
    throw InputError(fmt::format("--{} must be at most {}", name, most), {.option = name});
  return value;
}

std::string Options::choice(const std::string& name,
                            const std::vector<std::string>& choices) const {
  std::string value = text(name);
  if (std::find(choices.begin(), choices.end(), value) == choices.end()) {
    throw InputError(
        fmt::format("--{}: '{}' is not one of {}", name, value, fmt::join(choices, ", ")),
        {.option = name});
  }
  return value;
}

void Options::require_companion(const std::string& name, const std::string& companion) const {
  if (has(name) && !has(companion)) {
    throw InputError(fmt::format("--{} needs --{}", name, companion), {.option = name});
  }
}

std::string describe_options(const std::vector<OptionGroup>& groups) {
  std::ostringstream text;
  text << description_of(groups);
  return text.str();
}

}  // namespace gpubatch
