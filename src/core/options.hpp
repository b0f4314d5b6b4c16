#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/error.hpp"

namespace gpubatch {

/// Declares a long option. --output, --help, --quiet and --k also go by their first letter.
struct Option {
  /// What a value names. A job file resolves the two kinds of path in different folders.
  enum class Names { nothing, input, output };

  std::string name;
  std::string placeholder;  ///< stands for the value in --help; empty for a flag
  std::string help;
  std::string default_value{};
  bool required = false;
  bool affects_result = true;  // If so, it may not change when a job resumes.
  bool repeats = false;
  Names names = Names::nothing;
  /// Throws InputError for a value that will not do.
  std::function<void(const std::string&)> check{};
};

Option help_option();

struct OptionGroup {
  std::string heading;
  std::vector<Option> options;
};

/// A parsed command line. The getters throw an InputError that names the option.
class Options {
 public:
  /// With `signed_operand`, an operand may begin with a minus sign, as a formula may.
  Options(const std::vector<std::string>& arguments, const std::vector<OptionGroup>& groups,
          bool signed_operand = false);

  [[nodiscard]] const std::vector<std::string>& operands() const { return operands_; }
  /// Given and default values. A flag that was given has an empty one.
  [[nodiscard]] const std::multimap<std::string, std::string>& values() const { return values_; }

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  /// Empty if the option has no value.
  [[nodiscard]] std::string text(const std::string& name) const;
  /// The values of an option that repeats, in the order given.
  [[nodiscard]] std::vector<std::string> all(const std::string& name) const;
  [[nodiscard]] size_t count(const std::string& name, size_t least = 0,
                             size_t most = SIZE_MAX) const;
  [[nodiscard]] std::string choice(const std::string& name,
                                   const std::vector<std::string>& choices) const;

  template <class Parser>
  auto parsed(const std::string& name, const Parser& parser) const {
    try {
      return parser(text(name));
    } catch (const InputError& error) {
      throw InputError("--" + name + ": " + error.what(), {.option = name});
    }
  }

  void set(const std::string& name, std::string value) { values_.emplace(name, std::move(value)); }
  void replace(const std::string& name, std::string value) {
    values_.erase(name);
    set(name, std::move(value));
  }
  /// Makes the first operand the value of that option.
  void name_first_operand(const std::string& name) {
    set(name, operands_.at(0));
    operands_.erase(operands_.begin());
  }

  /// Refuses `name` without `companion`.
  void require_companion(const std::string& name, const std::string& companion) const;

 private:
  std::vector<std::string> operands_;
  std::multimap<std::string, std::string> values_;
};

std::string describe_options(const std::vector<OptionGroup>& groups);

}  // namespace gpubatch
