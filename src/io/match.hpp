#pragma once

#include <compare>
#include <cstdint>
#include <functional>

namespace gpubatch::io {

/// One entry of a list result. Lists are ordered by query, then distance, then index.
struct Match {
  std::uint64_t query = 0;
  double distance = 0;
  std::uint64_t index = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): it mistakes the 0 in the generated comparisons.
  auto operator<=>(const Match&) const = default;
};

using MatchVisitor = std::function<void(const Match&)>;

}  // namespace gpubatch::io
