#pragma once

#include "formula/device/arithmetic.hpp"

namespace gpubatch::formula {

/// The keys of one cell, side by side, with 0 for no value. Selecting may permute them.
template <class Key>
struct CellKeys {
  Key* keys;
  size_t length;
};

/// What select_on_cpu() and select_on_gpu() work on, in its simplest form: cells of one length, of
/// which one quantile is wanted.
struct EvenCells {
  using Key = Word;

  Word* keys;
  size_t length;
  Word* results;

  GPUBATCH_FN CellKeys<Word> operator[](size_t cell) const {
    return {keys + cell * length, length};
  }
  GPUBATCH_FN void deliver(size_t cell, size_t /*quantile*/, Word value, bool /*has_gaps*/) const {
    results[cell] = value;
  }
};

}  // namespace gpubatch::formula
