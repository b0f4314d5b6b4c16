#include "check/case.hpp"

#include <array>

namespace gpubatch::check {

std::string name_of(Verdict verdict) {
  constexpr std::array names{"pass", "wrong", "slow", "failed", "refused", "timeout", "cancelled"};
  return names.at(static_cast<size_t>(verdict));
}

void Case::fail(Verdict how, std::string problem) {
  if (passed()) verdict = how;
  problems.push_back(std::move(problem));
}

}  // namespace gpubatch::check
