#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "gpubatch/dtype.hpp"
#include "io/hdf5_library.hpp"

namespace gpubatch::io::hdf5 {

/// How the attributes of the CF conventions turn stored numbers into real ones.
class Packing {
 public:
  /// Throws InputError for attributes that it cannot honour.
  Packing(hid_t dataset, DType stored);

  /// Whether the stored numbers are the real ones.
  [[nodiscard]] bool is_plain() const;
  void unpack(std::span<double> values) const;

 private:
  DType stored_;
  double scale_ = 1;
  double offset_ = 0;
  double lowest_ = -HUGE_VAL;
  double highest_ = HUGE_VAL;
  std::vector<double> fills_;
};

}  // namespace gpubatch::io::hdf5
