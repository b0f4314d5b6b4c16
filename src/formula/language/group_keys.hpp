#pragma once

#include <vector>

#include "formula/language/call.hpp"
#include "formula/language/positions.hpp"

// The keys of groupby(), groupby_bins() and resample(), which are worked out on the host.
namespace gpubatch::formula {

struct GroupKeys {
  std::vector<size_t>
      axes;  ///< Those of the grouped array that the keys lie along, in their order.
  std::vector<Word> groups;  ///< Of each element of those axes, or `labels.length` for none.
  io::Axis labels;           ///< Of every group, empty ones too.
};

/// A group for each value of a key, which is an array or names a coordinate or a field of one.
GroupKeys keys_by_value(const Call& call, const Expression& place, const Value& x);
/// From the arguments of groupby_bins().
GroupKeys keys_by_bins(const Call& call, const Value& x);
/// From the arguments of resample().
GroupKeys keys_by_period(const Call& call, const Value& x);

/// A group for each combination, in row order, with no labels but their number. Its axes rise.
GroupKeys combined_keys(const Call& call, const std::vector<GroupKeys>& keys, const Value& x);

/// The position of each of `wanted` among `labels`, or no_position. Throws InputError.
Lengths positions_of_keys(const io::Axis& wanted, const io::Axis& labels);

}  // namespace gpubatch::formula
