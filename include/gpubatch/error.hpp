#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace gpubatch {

namespace detail {
enum class ExitStatus { done = 0, failed = 1, bad_input = 2, check_failed = 3, stopped = 75 };

/// What on the command line an error is about, so that `submit` can point into the job file.
struct Blame {
  std::string option{};   // The option's name, without its dashes.
  std::string operand{};  // The operand, as it was typed.
  bool missing = false;   ///< a file or a folder is not there, but an earlier job may yet make it
};
}  // namespace detail

/// A failure whose message is written for the user: what, where, and what to do.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, detail::ExitStatus status = detail::ExitStatus::failed)
      : std::runtime_error(message), status_(status) {}

  [[nodiscard]] detail::ExitStatus status() const { return status_; }

  detail::Blame blame;

 private:
  detail::ExitStatus status_;
};

/// The command line or the data is at fault, so running it again cannot help.
class InputError : public Error {
 public:
  explicit InputError(const std::string& message, detail::Blame what = {})
      : Error(message, detail::ExitStatus::bad_input) {
    blame = std::move(what);
  }
};

}  // namespace gpubatch
