#pragma once

#include "engine/model/runner.hpp"
#include "workloads/hamming/hamming.hpp"

namespace gpubatch::hamming {

/// Cuts queries × codes into tasks, one tile of queries after another. Within a database, only
/// the tiles on and above the diagonal are tasks.
class Grid {
 public:
  Grid(engine::Runner& runner, const Problem& problem, size_t queries, size_t codes);

  [[nodiscard]] size_t tasks() const;
  [[nodiscard]] Range queries_of(size_t task) const {
    return query_tiles_[position_of(task).first];
  }
  [[nodiscard]] Range codes_of(size_t task) const { return code_tiles_[position_of(task).second]; }
  [[nodiscard]] Split steps_of(size_t task) const { return {codes_of(task), step_codes_}; }

 private:
  [[nodiscard]] std::pair<size_t, size_t> position_of(size_t task) const;

  bool triangular_;
  Split query_tiles_;
  Split code_tiles_;
  size_t step_codes_;
};

}  // namespace gpubatch::hamming
