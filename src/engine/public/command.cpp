#include "gpubatch/command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "core/units.hpp"
#include "engine/command/workload.hpp"

namespace gpubatch {
namespace {

size_t declare(engine::Workload& workload, Option option) {
  const std::string& name = option.name;
  if (name.empty() || name.front() == '-' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_") != std::string::npos) {
    throw Error(fmt::format("'{}' cannot name an option; use a to z, digits, - and _", name));
  }
  workload.options.push_back(std::move(option));
  return workload.options.size() - 1;
}

Option with_value(const std::string& name, const char* placeholder, const std::string& help,
                  const std::optional<std::string>& usual) {
  return {name, placeholder, help, usual.value_or(""), !usual};
}

template <class Number>
std::optional<std::string> text_of(std::optional<Number> number) {
  return number ? std::optional(fmt::format("{}", *number)) : std::nullopt;
}

}  // namespace

size_t Command::add_input(const std::string& name, const std::string& help, bool optional,
                          DType text_dtype) {
  if (optional) declare(workload_, engine::input_option(name, "FILE", help));
  workload_.inputs.push_back({name, help, optional, text_dtype});
  return workload_.inputs.size() - 1;
}

size_t Command::add_output(const std::string& name, const std::string& help) {
  return declare(workload_, engine::output_option(help, name));
}

size_t Command::add_integer(const std::string& name, const std::string& help,
                            std::optional<Int128> usual, Int128 least, Int128 most) {
  Option option = with_value(name, "N", help, text_of(usual));
  option.check = [=](const std::string& text) {
    if (const Int128 value = parse_integer(text); value < least || value > most) {
      throw InputError(fmt::format("{} is not from {} to {}", text, least, most));
    }
  };
  return declare(workload_, std::move(option));
}

size_t Command::add_real(const std::string& name, const std::string& help,
                         std::optional<double> usual, bool single) {
  Option option =
      with_value(name, "X", help,
                 single && usual ? text_of<float>(static_cast<float>(*usual)) : text_of(usual));
  option.check = [single](const std::string& text) {
    const double value = parse_real_or_special(text);
    if (single && std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max()) {
      throw InputError(text + " is too large for a float");
    }
  };
  return declare(workload_, std::move(option));
}

size_t Command::add_text(const std::string& name, const std::string& help,
                         const std::optional<std::string>& usual) {
  return declare(workload_, with_value(name, "TEXT", help, usual));
}

Parameter<bool> Command::flag(const std::string& name, const std::string& help) {
  return {declare(workload_, {name, "", help})};
}

void Command::result(const std::string& name, const std::string& help) {
  workload_.results.push_back({name, help});
}

void Command::reads_once() { workload_.reads_once = true; }

void Command::keeps_units() { workload_.keeps_units = true; }

void Command::version(unsigned number) { workload_.version = number; }

}  // namespace gpubatch
