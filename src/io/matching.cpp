#include "io/matching.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "core/encoding.hpp"
#include "core/text.hpp"
#include "io/calendar.hpp"
#include "io/digest.hpp"
#include "io/text/number.hpp"
#include "io/units.hpp"

namespace gpubatch::io {
namespace {

/// "(lat 180, lon 360)".
std::string listed(const std::vector<Axis>& axes) {
  std::vector<std::string> items;
  items.reserve(axes.size());
  for (const Axis& axis : axes) {
    items.push_back(fmt::format("{}{}{}", axis.name, axis.name.empty() ? "" : " ", axis.length));
  }
  return fmt::format("the {} ({})", axes.size() == 1 ? "axis" : "axes", fmt::join(items, ", "));
}

/// Where each of `wanted` is in `given`. Refuses at the first difference unless each is there once.
template <class Value>
std::vector<size_t> find_each(const std::vector<Value>& wanted, const std::vector<Value>& given,
                              const std::function<void(size_t)>& refuse) {
  if (wanted == given) return {};
  const auto order_of = [](const std::vector<Value>& values) {
    std::vector<size_t> order(values.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, [&](size_t a, size_t b) { return values[a] < values[b]; });
    return order;
  };
  const std::vector<size_t> left = order_of(wanted);
  const std::vector<size_t> right = order_of(given);
  std::vector<size_t> positions(wanted.size());
  for (size_t i = 0; i < positions.size(); ++i) {
    const bool repeats = i > 0 && wanted[left[i]] == wanted[left[i - 1]];
    if (repeats || wanted[left[i]] != given[right[i]]) {
      const auto first =
          static_cast<size_t>(std::ranges::mismatch(wanted, given).in1 - wanted.begin());
      refuse(first);
    }
    positions[left[i]] = right[i];
  }
  return positions;
}

/// Whether both are longitudes by their units, and only `axis` counts the west as negative.
bool needs_full_turn(const Axis& axis, const Axis& other) {
  const auto is_longitude = [](const Axis& it) {
    return !it.is_projection && attribute_of(it.attributes, "units").ends_with("east");
  };
  const auto has_negative = [](const Axis& it) {
    for (size_t i = 0; i < it.length; ++i) {
      if (it.number(i) < 0) return true;
    }
    return false;
  };
  return is_longitude(axis) && is_longitude(other) && has_negative(axis) && !has_negative(other);
}

/// Coordinates in a form in which those that are meant to be the same are equal.
std::vector<long double> comparable(const Axis& axis, const Axis& other) {
  const auto time = time_scale(other.attributes) ? time_scale(axis.attributes) : std::nullopt;
  const bool turns = needs_full_turn(axis, other);
  std::vector<long double> values(axis.length);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = axis.number(i);
    if (turns && values[i] < 0) values[i] += 360;
    if (time) {
      const auto instant = time->instant_at(values[i], axis.dtype);
      values[i] = instant ? static_cast<long double>(*instant) : HUGE_VALL;
    } else if (std::isnan(values[i])) {
      values[i] = HUGE_VALL;
    } else if (axis.dtype == DType::float32 || other.dtype == DType::float32) {
      values[i] = static_cast<float>(values[i]);
    }
  }
  return values;
}

/// The texts of an axis as the numbers or dates of `model`, unless any is something else.
std::optional<Axis> as_numbers(const Axis& axis, const Axis& model) {
  const auto time = time_scale(model.attributes);
  Axis parsed{.length = axis.length, .name = axis.name, .attributes = model.attributes};
  for (const std::string& text : axis.texts) {
    std::optional<double> number = number_in(text, '.');
    if (const auto instant = !number && time ? parse_instant(text, time->calendar) : std::nullopt)
      number = time->time_at(*instant);
    if (!number) return std::nullopt;
    parsed.numbers.append(reinterpret_cast<const char*>(&*number), sizeof(double));
  }
  return parsed;
}

/// The two arrays whose axes are being matched, as messages call them.
struct Names {
  const std::string& left;
  const std::string& right;
};

std::vector<size_t> match_numbers(Names names, const Axis& wanted, const Axis& given,
                                  const std::function<void(size_t)>& refuse) {
  if (const auto converted = converted_durations(given, wanted))
    return match_numbers(names, wanted, *converted, refuse);
  require_convertible_units(names.left + "'s " + wanted.name, wanted.attributes,
                            names.right + "'s " + given.name, given.attributes);
  const std::vector<long double> have = comparable(given, wanted);
  const std::vector<long double> want = comparable(wanted, given);
  // Two programs that work out one grid seldom agree on its last digits.
  const bool may_round =
      !time_scale(wanted.attributes) && (is_float(wanted.dtype) || is_float(given.dtype));
  const long double slack = want.size() > 1 ? 1e-6L * std::abs(want[1] - want[0]) : 0;
  const auto is_near = [&](long double a, long double b) { return std::abs(a - b) <= slack; };
  if (may_round && std::isfinite(slack) && std::ranges::equal(want, have, is_near)) return {};
  return find_each(want, have, refuse);
}

void require_same_digest(Names names, const Axis& wanted, const Axis& given) {
  require_convertible_units(names.left + "'s " + wanted.name, wanted.attributes,
                            names.right + "'s " + given.name, given.attributes);
  if (digest_of(wanted).hash == digest_of(given).hash) return;
  const std::string labels = wanted.name.empty() ? "row names" : "coordinates of " + wanted.name;
  const bool are_undecoded =
      std::max(wanted.digest.of, given.digest.of) == Digest::Of::undecoded_labels;
  throw Disagreement(names.left, labels, names.right,
                     are_undecoded ? "ones that are stored differently, and some cannot be decoded"
                                   : "others or another order of them, and too many to be matched");
}

/// A table's default index only counts its rows. It can be matched with other row numbers, but says
/// nothing against words, or against the coordinates of a grid.
bool meet_by_position(const Axis& index, const Axis& other) {
  if (!index.name.empty() || !counts_from(index)) return false;
  const auto is_word = [](const std::string& text) { return !number_in(text, '.'); };
  if (!other.texts.empty() && std::ranges::all_of(other.texts, is_word)) return true;
  if (other.name.empty()) return std::isnan(other.digest.first);  // Many, and the first is a word.
  const Axis numbers = with_row_numbers(index);
  if (numbers.digest || other.digest) return true;
  const auto sorted_hashes = [](const Axis& axis) {
    std::vector<std::uint64_t> hashes = hashes_of(axis);
    std::ranges::sort(hashes);
    return hashes;
  };
  return sorted_hashes(numbers) != sorted_hashes(other);
}

/// By their own coordinates, without the auxiliary ones.
std::vector<size_t> match_coordinates(Names names, const Axis& wanted, const Axis& given) {
  if (!wanted.has_own_labels() || !given.has_own_labels()) return {};
  if (!wanted.texts.empty() && wanted.texts == given.texts) return {};
  const auto has_row_numbers = [](const Axis& axis) {
    return axis.digest.of == Digest::Of::row_numbers;
  };
  if (has_row_numbers(wanted) && has_row_numbers(given)) return {};
  if (meet_by_position(wanted, given) || meet_by_position(given, wanted)) return {};
  if (has_row_numbers(wanted) || has_row_numbers(given))
    return match_coordinates(names, with_row_numbers(wanted), with_row_numbers(given));
  if (wanted.digest || given.digest) {
    require_same_digest(names, wanted, given);
    return {};
  }
  const auto refuse = [&](size_t position) {
    if (wanted.is_projection || given.is_projection)
      throw Disagreement(names.left, "one grid of " + wanted.name, names.right, "another");
    const auto label = [&](const Axis& axis) {
      const std::string units = attribute_of(axis.attributes, "units");
      return fmt::format("{} {}{}{}", axis.name.empty() ? "the name" : axis.name + " =",
                         axis.shown(position), units.empty() ? "" : " ", units);
    };
    throw Disagreement(names.left, fmt::format("{} at position {}", label(wanted), position),
                       names.right, label(given));
  };
  if (wanted.texts.empty() == given.texts.empty()) {
    return wanted.texts.empty() ? match_numbers(names, wanted, given, refuse)
                                : find_each(wanted.texts, given.texts, refuse);
  }
  const auto parsed = wanted.texts.empty() ? as_numbers(given, wanted) : as_numbers(wanted, given);
  if (!parsed) refuse(0);
  return wanted.texts.empty() ? match_numbers(names, wanted, parsed.value(), refuse)
                              : match_numbers(names, parsed.value(), given, refuse);
}

/// The order that the first auxiliary coordinate gives in which no value repeats.
std::vector<size_t> match_auxiliary(Names names, const Axis& wanted, const Axis& given) {
  for (const Axis& ours : wanted.auxiliary) {
    const Axis* theirs = find_named(given.auxiliary, ours.name);
    try {
      auto order =
          theirs == nullptr ? std::vector<size_t>{} : match_coordinates(names, ours, *theirs);
      if (!order.empty()) return order;
    } catch (const Disagreement&) {
      continue;  // If no other gives an order either, the check of all of them reports this.
    }
  }
  return {};
}

std::vector<size_t> match_axis(Names names, const Axis& wanted, const Axis& given) {
  const bool have_own = wanted.has_own_labels() && given.has_own_labels();
  std::vector<size_t> order =
      have_own ? match_coordinates(names, wanted, given) : match_auxiliary(names, wanted, given);
  // A forecast and an analysis of the same times differ in all that is said of those times.
  if (have_own && is_time(wanted)) return order;
  for (const Axis& ours : wanted.auxiliary) {
    const Axis* theirs = find_named(given.auxiliary, ours.name);
    if (theirs == nullptr) continue;
    if (!match_coordinates(names, ours, order.empty() ? *theirs : theirs->at(order)).empty())
      throw Disagreement(names.left, ours.name + " in one order", names.right, "it in another");
  }
  return order;
}

/// For each wanted axis, the given one: that of its name, or else that in its place.
std::vector<size_t> pair_axes(const Side& wanted, const Side& given) {
  std::vector<size_t> pairs(wanted.axes.size());
  std::iota(pairs.begin(), pairs.end(), 0);
  const auto have_one_name = [&](size_t i) { return wanted.axes[i].name == given.axes[i].name; };
  for (size_t i = 0; i < pairs.size(); ++i) {
    if (wanted.axes[i].name.empty() || have_one_name(i)) continue;
    const auto named = std::ranges::find(given.axes, wanted.axes[i].name, &Axis::name);
    if (named != given.axes.end()) pairs[i] = static_cast<size_t>(named - given.axes.begin());
  }
  for (size_t i = 0; i < pairs.size(); ++i) {
    const Axis& left = wanted.axes[i];
    const Axis& right = given.axes[pairs[i]];
    // Equal coordinates show that "latitude" is "lat".
    const bool may_be_one = left.name == right.name || left.name.empty() || right.name.empty() ||
                            (left.has_own_labels() && right.has_own_labels());
    if (!may_be_one || left.length != right.length || std::ranges::count(pairs, pairs[i]) > 1) {
      throw Disagreement(wanted.name, listed(wanted.axes), given.name, listed(given.axes));
    }
  }
  return pairs;
}

Side without_unit_axes(Side side) {
  std::erase_if(side.axes, [](const Axis& axis) { return axis.length == 1; });
  return side;
}

std::vector<size_t> match_axes(const Side& wanted, const Side& given) {
  const std::vector<size_t> pairs = pair_axes(wanted, given);
  std::vector<std::vector<size_t>> orders;
  for (size_t i = 0; i < pairs.size(); ++i) {
    orders.push_back(match_axis({wanted.name, given.name}, wanted.axes[i], given.axes[pairs[i]]));
  }
  const auto is_kept = [](const std::vector<size_t>& order) { return order.empty(); };
  if (std::ranges::is_sorted(pairs) && std::ranges::all_of(orders, is_kept)) return {};

  std::vector<size_t> positions{0};
  for (size_t i = 0; i < pairs.size(); ++i) {
    size_t stride = 1;
    for (size_t later = pairs[i] + 1; later < pairs.size(); ++later) {
      stride *= given.axes[later].length;
    }
    std::vector<size_t> longer;
    longer.reserve(positions.size() * wanted.axes[i].length);
    for (const size_t start : positions) {
      for (size_t j = 0; j < wanted.axes[i].length; ++j) {
        longer.push_back(start + stride * (orders[i].empty() ? j : orders[i][j]));
      }
    }
    positions = std::move(longer);
  }
  return positions;
}

}  // namespace

Disagreement::Disagreement(const std::string& left, const std::string& left_has,
                           const std::string& right, const std::string& right_has)
    : InputError(fmt::format(
          "{} has {}, but {} has {}; {}--ignore-labels combines them by position", left, left_has,
          right, right_has,
          is_utf8(left_has + right_has) ? "" : "a name is not UTF-8, so give --encoding; ")) {}

Disagreement Disagreement::in_attribute(const std::string& name, const std::string& left,
                                        const TextAttributes& left_attributes,
                                        const std::string& right,
                                        const TextAttributes& right_attributes) {
  const auto has = [&](const TextAttributes& attributes) {
    const std::string value = attribute_of(attributes, name);
    return fmt::format("the {} '{}'", name,
                       value.empty() && name == "calendar" ? "standard" : value);
  };
  return {left, has(left_attributes), right, has(right_attributes)};
}

bool is_time(const Axis& axis) {
  if (!axis.has_own_labels() || axis.is_projection) return false;
  const std::string name = to_lower(axis.name);
  const bool is_named_so = name == "time" || name == "date" || name == "year";
  if (!axis.texts.empty()) return is_named_so && parse_instant(axis.texts[0], Calendar::proleptic);
  return is_named_so || counts_from_date(axis.attributes) ||
         attribute_of(axis.attributes, "axis") == "T" ||
         attribute_of(axis.attributes, "standard_name") == "time";
}

std::vector<size_t> match_positions(const Side& wanted, const Side& given) {
  const Side left = without_unit_axes(wanted);
  const Side right = without_unit_axes(given);
  if (left.axes.size() == right.axes.size()) return match_axes(left, right);
  if (left.axes.size() <= 1 || right.axes.size() <= 1) return {};  // flat meets shaped
  throw Disagreement(wanted.name, listed(wanted.axes), given.name, listed(given.axes));
}

void require_same_points(const Side& left, const Side& right) {
  for (const Axis& axis : left.axes) {
    if (axis.length != 1 || axis.name.empty() || axis.numbers.empty()) continue;
    const Axis* other = find_named(right.axes, axis.name);
    if (other != nullptr && other->length == 1)
      match_coordinates({left.name, right.name}, axis, *other);
  }
}

void require_same_scalars(const Side& left, const Side& right) {
  for (const Axis& scalar : left.axes) {
    const Axis* other = find_named(right.axes, scalar.name);
    const bool is_lead_time =
        attribute_of(scalar.attributes, "standard_name") == "forecast_period" ||
        scalar.name == "step";
    if (other != nullptr && !is_time(scalar) && !is_lead_time)
      match_coordinates({left.name, right.name}, scalar, *other);
  }
}

void require_convertible_units(const std::string& left, const TextAttributes& left_attributes,
                               const std::string& right, const TextAttributes& right_attributes) {
  const auto refuse = [&](const std::string& name) {
    throw Disagreement::in_attribute(name, left, left_attributes, right, right_attributes);
  };
  const auto left_time = time_scale(left_attributes);
  const auto right_time = time_scale(right_attributes);
  if (left_time && right_time) {
    if (!left_time->counts_like(*right_time)) refuse("calendar");
    return;
  }
  const std::string left_units = attribute_of(left_attributes, "units");
  const std::string right_units = attribute_of(right_attributes, "units");
  if (!left_units.empty() && !right_units.empty() && left_units != right_units) {
    // UDUNITS knows just one calendar, and takes days that it lacks.
    if (counts_from_date(left_attributes) || counts_from_date(right_attributes)) refuse("units");
    if (are_same_units(left_units, right_units)) return;
    if (why_units_are_unread().empty()) refuse("units");
    throw Disagreement(left, fmt::format("the units '{}'", left_units), right,
                       fmt::format("the units '{}', and UDUNITS-2 is needed to compare them ({})",
                                   right_units, why_units_are_unread()));
  }
  if (counts_from_date(left_attributes) && counts_from_date(right_attributes) &&
      attribute_of(left_attributes, "calendar") != attribute_of(right_attributes, "calendar")) {
    refuse("calendar");
  }
}

void require_same_units(const std::string& left, const TextAttributes& left_attributes,
                        const std::string& right, const TextAttributes& right_attributes) {
  require_convertible_units(left, left_attributes, right, right_attributes);
  const auto left_time = time_scale(left_attributes);
  const auto right_time = time_scale(right_attributes);
  if (left_time && right_time && !left_time->has_units_of(*right_time))
    throw Disagreement::in_attribute("units", left, left_attributes, right, right_attributes);
}

}  // namespace gpubatch::io
