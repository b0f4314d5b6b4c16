#pragma once

#include "formula/program.hpp"

namespace gpubatch::formula {

/// How a fold shares out its elements. It depends on the shapes alone, and so do the bits.
struct Strands {
  Strands(const Stage& stage, const Program& program);

  size_t cells;    ///< in a step, at most
  bool by_warps;   ///< neighbouring threads take neighbouring elements of one cell
  size_t strands;  ///< for each cell
  size_t parts;    ///< the states that are left of each cell, after warps have merged theirs
  size_t run;      ///< the elements that a strand takes in a row
};

/// Where each result of a fold has its states in the scratch memory, and then the bytes of all.
std::vector<size_t> scratch_offsets(const Stage& stage, const Program& program);

/// CUDA source with a kernel `stage_N` for each stage that has code. It is made of numbers and of
/// our own names alone: nothing in it is a user's text.
std::string source_of(const Program& program);

}  // namespace gpubatch::formula
