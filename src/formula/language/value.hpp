#pragma once

#include "formula/graph.hpp"
#include "io/labels.hpp"

namespace gpubatch::formula {

/// An axis of a value.
struct Dimension {
  size_t length = 1;
  bool is_known = true;  ///< not so for groups whose keys are yet to be found
  std::shared_ptr<const io::Axis> labels{};
  std::string input{};  ///< whose axis it is, so that its labels must agree with others'
  std::shared_ptr<const io::Axis> unsliced{};  ///< the labels of the axis, if this is a slice of it
  size_t grouped_rows = 0;                     ///< how many there are, if this is of their groups

  [[nodiscard]] bool is_groups() const { return grouped_rows > 0; }
};

/// What a part of a formula stands for: a node, and all that the language knows of it.
struct Value {
  enum class Type { truth, whole, real, text };

  Id node = 0;
  Type type = Type::real;
  DType dtype = DType::float64;  ///< what NumPy would give the inputs as they are stored
  bool is_weak = false;          ///< a Python number, which takes on the type that it meets
  std::vector<Dimension> axes{};

  /// The rows that count. The node and the axes still have them all.
  std::optional<Id> mask{};
  bool mask_is_flat = false;  ///< it has the node's whole shape, and leaves a vector

  /// It is a uint64, which may be too large for the int64 that arithmetic is in.
  bool has_all_bits = false;
  bool is_single = false;       ///< float32 holds every value, and so does its own type
  bool nan_is_missing = false;  ///< it is NaN only where a file has no value
  bool are_flags = false;       ///< 1 and 0 stand for True and False, since some are missing
  std::shared_ptr<const std::vector<std::string>> texts{};  ///< that a text's node numbers, sorted
  std::shared_ptr<const io::Axis> coordinates{};            ///< that it is
  std::string name{};
  io::TextAttributes attributes{};
  bool rows_are_vectors = false;

  [[nodiscard]] Lengths lengths() const;
  [[nodiscard]] bool is_condition() const { return type == Type::truth || are_flags; }
  /// Its units count from a date, which those of a sum or a difference of its values do not.
  [[nodiscard]] bool is_time() const {
    return io::attribute_of(attributes, "units").find("since") != std::string::npos;
  }
  /// NumPy has no bfloat16.
  [[nodiscard]] DType output_dtype() const {
    return dtype == DType::bfloat16 ? DType::float32 : dtype;
  }
  /// "(3, 4)", with "?" for a length that is not known yet.
  [[nodiscard]] std::string shape_text() const;
};

}  // namespace gpubatch::formula
