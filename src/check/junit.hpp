#pragma once

#include "check/results.hpp"

namespace gpubatch::check {

/// JUnit XML, with one test case for each case. A failed one carries the end of its log.
std::string to_junit(const Results& results);

}  // namespace gpubatch::check
