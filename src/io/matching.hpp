#pragma once

#include <string>
#include <vector>

#include "core/error.hpp"
#include "io/labels.hpp"

// How the labels of two arrays go together.
namespace gpubatch::io {

/// Some axes of an array, and what messages call that array.
struct Side {
  std::string name;
  std::vector<Axis> axes;
};

/// Two arrays have labels that no change of order makes the same.
class Disagreement : public InputError {
 public:
  Disagreement(const std::string& left, const std::string& left_has, const std::string& right,
               const std::string& right_has);

  static Disagreement in_attribute(const std::string& name, const std::string& left,
                                   const TextAttributes& left_attributes, const std::string& right,
                                   const TextAttributes& right_attributes);
};

/// Whether it has coordinates, and they say when: by their units, their attributes or their name.
bool is_time(const Axis& axis);

/// For each position on `wanted`'s axes, flattened, the position on `given`'s that has the same
/// labels. Empty if that is the same position, as it is where either has no labels to tell by.
/// Throws Disagreement.
std::vector<size_t> match_positions(const Side& wanted, const Side& given);

/// Throws Disagreement if an axis of length 1, which `match_positions` passes over, has one number
/// as its coordinate on one side and another on the other.
void require_same_points(const Side& left, const Side& right);

/// The same for scalar coordinates, such as a height. Times may differ.
void require_same_scalars(const Side& left, const Side& right);

/// Throws Disagreement if both have units or calendars, and they differ.
void require_same_units(const std::string& left, const TextAttributes& left_attributes,
                        const std::string& right, const TextAttributes& right_attributes);

/// The same, but times may be in any units.
void require_convertible_units(const std::string& left, const TextAttributes& left_attributes,
                               const std::string& right, const TextAttributes& right_attributes);

}  // namespace gpubatch::io
