#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <type_traits>

#include "gpubatch/arguments.hpp"
#include "gpubatch/detail/stored.hpp"
#include "gpubatch/numbers.hpp"

namespace gpubatch {

class Run;
namespace engine {
struct Workload;
}

/// An option of the command line. `run[parameter]` is its value.
template <class T>
struct Parameter {
  size_t number;
};

/// Declares what a workload takes and gives. --help, --describe and job files follow from it.
class Command {
 public:
  explicit Command(engine::Workload& workload) : workload_(workload) {}

  /// The next operand. A workload's only one takes all the files named, joined by rows.
  template <class T>
  Input<T> input(const std::string& name, const std::string& help) {
    return {add_input(name, help, false, text_dtype<T>())};
  }

  /// `--name FILE`, which may be left out.
  template <class T>
  Input<T> optional_input(const std::string& name, const std::string& help) {
    return {add_input(name, help, true, text_dtype<T>())};
  }

  /// `--name FILE`. The one called "output" is also `-o`.
  template <class T>
  Output<T> output(const std::string& name, const std::string& help) {
    return {add_output(name, help)};
  }

  /// `--name VALUE`, for a number or a std::string. Without a default it is required.
  template <class T>
  Parameter<T> option(const std::string& name, const std::string& help) {
    return {add_option<T>(name, help, std::nullopt)};
  }
  template <class T>
  Parameter<T> option(const std::string& name, const std::string& help, T usual) {
    return {add_option<T>(name, help, usual)};
  }
  Parameter<std::string> option(const std::string& name, const std::string& help,
                                const char* usual) {
    return option(name, help, std::string(usual));
  }

  /// `--name`.
  Parameter<bool> flag(const std::string& name, const std::string& help);

  /// Describes a key that Run::result will set.
  void result(const std::string& name, const std::string& help);

  /// Says that no input is read twice, so that none is kept in memory between passes.
  void reads_once();

  /// Says that all inputs and outputs are in one unit. Inputs that name different ones are refused.
  void keeps_units();

  /// Lets a checkpoint resume under any build with the same `number`, and not only under the very
  /// same code. Raise it whenever the mathematics changes.
  void version(unsigned number);

 private:
  template <class T>
  static constexpr DType text_dtype() {
    return std::is_integral_v<T> ? detail::dtype_of<T>() : DType::float64;
  }

  template <class T>
  size_t add_option(const std::string& name, const std::string& help,
                    const std::optional<T>& usual) {
    static_assert(!std::is_same_v<T, bool>, "an option that is on or off is a flag");
    static_assert(std::is_arithmetic_v<T> || std::is_same_v<T, std::string>,
                  "an option is one number or a std::string");
    if constexpr (std::is_integral_v<T>) {
      using Limits = std::numeric_limits<T>;
      return add_integer(name, help, usual, Limits::min(), Limits::max());
    } else if constexpr (std::is_floating_point_v<T>) {
      return add_real(name, help, usual, std::is_same_v<T, float>);
    } else {
      return add_text(name, help, usual);
    }
  }

  size_t add_input(const std::string& name, const std::string& help, bool optional,
                   DType text_dtype);
  size_t add_output(const std::string& name, const std::string& help);
  size_t add_integer(const std::string& name, const std::string& help,
                     std::optional<detail::Int128> usual, detail::Int128 least,
                     detail::Int128 most);
  size_t add_real(const std::string& name, const std::string& help, std::optional<double> usual,
                  bool single);
  size_t add_text(const std::string& name, const std::string& help,
                  const std::optional<std::string>& usual);

  engine::Workload& workload_;
};

namespace detail {
using Declare = std::function<void(Run&)> (*)(Command&);
int run_program(const char* name, const char* purpose, Declare declare, int argc, char** argv);
}  // namespace detail

}  // namespace gpubatch

/// Makes the program gpubatch-NAME. The block after it declares the command line, and returns the
/// function that every rank runs.
// NOLINTBEGIN(bugprone-macro-parentheses): `command` is a parameter's name
#define GPUBATCH_WORKLOAD(name, purpose, command)                                         \
  static std::function<void(::gpubatch::Run&)> gpubatch_declare(::gpubatch::Command&);    \
  int main(int argc, char** argv) {                                                       \
    return ::gpubatch::detail::run_program(#name, purpose, gpubatch_declare, argc, argv); \
  }                                                                                       \
  static std::function<void(::gpubatch::Run&)> gpubatch_declare(                          \
      [[maybe_unused]] ::gpubatch::Command& command)
// NOLINTEND(bugprone-macro-parentheses)
