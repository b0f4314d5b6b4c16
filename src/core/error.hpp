#pragma once

#include <exception>
#include <stdexcept>
#include <string>
#include <utility>

#include "gpubatch/error.hpp"

namespace gpubatch {

using detail::Blame;
using detail::ExitStatus;

/// Any exception, as the Error to report.
Error to_error(const std::exception_ptr& exception);

/// Runs `step`. An InputError from it that blames nothing yet will blame `option`.
template <class Step>
decltype(auto) blaming_option(const std::string& option, const Step& step) {
  try {
    return step();
  } catch (InputError& error) {
    if (error.blame.option.empty()) error.blame.option = option;
    throw;
  }
}

/// "No such file or directory", for the current errno.
std::string errno_text();

/// Guards against our own bugs; stays on in release builds.
inline void ensure(bool holds, const char* what) {
  if (!holds) throw std::logic_error(what);
}

/// Converts a count for a library that takes a narrower type, and throws if it does not fit.
template <class Narrow, class Wide>
Narrow narrow(Wide value) {
  ensure(std::in_range<Narrow>(value), "a count is too large for a library call");
  return static_cast<Narrow>(value);
}

}  // namespace gpubatch
