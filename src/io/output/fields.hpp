#pragma once

#include <algorithm>
#include <vector>

#include "io/labels.hpp"

namespace gpubatch::io {

/// One of several results that share an output, and keep their own types in it.
struct Field {
  DType dtype;
  TextAttributes attributes{};
  /// A value for each row, if they are integers that no type holds. The array has the nearest
  /// float64 of each.
  std::vector<Int128> long_integers{};

  /// The type that it has in an array of mixed fields.
  [[nodiscard]] DType word_dtype() const {
    return is_float(dtype) ? DType::float64 : dtype == DType::uint64 ? dtype : DType::int64;
  }
};

/// The results that lie along the last axis of an output, which names them. Most outputs have none.
struct Fields {
  std::vector<Field> list{};
  bool are_variables = true;  ///< in NetCDF, where they would otherwise be an axis of one variable
  /// The names of the axes of the other arrays in its file, if it is the first of several.
  std::vector<std::string> axes_beside{};

  /// If so, the array counts as float64, but each element has the bits of its field's word_dtype().
  [[nodiscard]] bool are_mixed() const {
    return std::ranges::any_of(list, [&](const Field& it) { return it.dtype != list[0].dtype; });
  }
  [[nodiscard]] const Field& of_element(size_t index) const { return list[index % list.size()]; }
};

/// The types in which a file stores an array.
struct StoredTypes {
  DType dtype = DType::float64;
  Fields fields{};         ///< None if it has one type for all.
  bool may_round = false;  ///< The user has named the type, and so lets values be rounded to it.
};

}  // namespace gpubatch::io
