#include "io/matching.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "io/calendar.hpp"

namespace gpubatch::io {
namespace {

std::string plain_units(const TextAttributes& attributes) {
  static const std::map<std::string, std::string> synonyms{{"kelvin", "K"},
                                                           {"Kelvin", "K"},
                                                           {"degK", "K"},
                                                           {"Celsius", "degC"},
                                                           {"celsius", "degC"},
                                                           {"degree_Celsius", "degC"},
                                                           {"degrees_Celsius", "degC"},
                                                           {"degrees_C", "degC"},
                                                           {"degree_C", "degC"},
                                                           {"deg_C", "degC"},
                                                           {"°C", "degC"},
                                                           {"m/s", "ms-1"},
                                                           {"degree_north", "degrees_north"},
                                                           {"degree_east", "degrees_east"}};
  std::string units = attribute_of(attributes, "units");
  std::erase_if(units, [](char letter) { return letter == ' ' || letter == '*' || letter == '^'; });
  return synonyms.contains(units) ? synonyms.at(units) : units;
}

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

/// Coordinates in a form in which those that are meant to be the same are equal.
std::vector<long double> comparable(const Axis& axis, const Axis& other) {
  const bool are_times = time_scale(axis.attributes) && time_scale(other.attributes);
  const TimeScale time = time_scale(axis.attributes).value_or(TimeScale{});
  std::vector<long double> values(axis.length);
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = axis.number(i);
    if (std::isnan(values[i])) {
      values[i] = HUGE_VALL;
    } else if (are_times) {
      const bool is_exact = !is_float(axis.dtype) && !is_float(other.dtype);
      values[i] = std::round(time.seconds(values[i]) * (is_exact ? 1e9L : 1e3L));
    } else if (axis.dtype == DType::float32 || other.dtype == DType::float32) {
      values[i] = static_cast<float>(values[i]);
    }
  }
  return values;
}

bool have_comparable_coordinates(const Axis& left, const Axis& right) {
  return (!left.texts.empty() && !right.texts.empty()) ||
         (!left.numbers.empty() && !right.numbers.empty());
}

std::vector<size_t> match_coordinates(const std::string& left, const Axis& wanted,
                                      const std::string& right, const Axis& given) {
  if (!have_comparable_coordinates(wanted, given)) return {};
  const auto refuse = [&](size_t position) {
    const auto label = [&](const Axis& axis) {
      const std::string units = attribute_of(axis.attributes, "units");
      return fmt::format("{} {}{}{}", axis.name.empty() ? "the name" : axis.name + " =",
                         axis.shown(position), units.empty() ? "" : " ", units);
    };
    throw Disagreement(left, fmt::format("{} at position {}", label(wanted), position), right,
                       label(given));
  };
  if (!wanted.texts.empty()) return find_each(wanted.texts, given.texts, refuse);
  const auto left_time = time_scale(wanted.attributes);
  const auto right_time = time_scale(given.attributes);
  if (!left_time || !right_time || !left_time->counts_like(*right_time)) {
    require_same_units(left + "'s " + wanted.name, wanted.attributes, right + "'s " + given.name,
                       given.attributes);
  }
  std::vector<long double> have = comparable(given, wanted);
  const std::vector<long double> want = comparable(wanted, given);
  // Two programs that work out one grid seldom agree on its last digits.
  const bool may_round = !left_time && (is_float(wanted.dtype) || is_float(given.dtype));
  const long double slack = want.size() > 1 ? 1e-6L * std::abs(want[1] - want[0]) : 0;
  const auto is_near = [&](long double a, long double b) { return std::abs(a - b) <= slack; };
  if (may_round && std::isfinite(slack) && std::ranges::equal(want, have, is_near)) return {};
  return find_each(want, have, refuse);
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
                            have_comparable_coordinates(left, right);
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
    orders.push_back(
        match_coordinates(wanted.name, wanted.axes[i], given.name, given.axes[pairs[i]]));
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
    : InputError(fmt::format("{} has {}, but {} has {}; --ignore-labels combines them by position",
                             left, left_has, right, right_has)) {}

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
    const auto other = std::ranges::find(right.axes, axis.name, &Axis::name);
    if (other != right.axes.end() && other->length == 1)
      match_coordinates(left.name, axis, right.name, *other);
  }
}

void require_same_units(const std::string& left, const TextAttributes& left_attributes,
                        const std::string& right, const TextAttributes& right_attributes) {
  const auto refuse = [&](const std::string& name) {
    const auto has = [&](const TextAttributes& attributes) {
      return fmt::format("the {} '{}'", name, attribute_of(attributes, name));
    };
    throw Disagreement(left, has(left_attributes), right, has(right_attributes));
  };
  const auto left_time = time_scale(left_attributes);
  const auto right_time = time_scale(right_attributes);
  if (left_time && right_time) {
    if (!left_time->counts_like(*right_time)) refuse("calendar");
    if (left_time->seconds(0) != right_time->seconds(0) ||
        left_time->unit_seconds != right_time->unit_seconds) {
      refuse("units");
    }
    return;
  }
  const std::string left_units = plain_units(left_attributes);
  const std::string right_units = plain_units(right_attributes);
  if (!left_units.empty() && !right_units.empty() && left_units != right_units) refuse("units");
}

void append_axis(Axis& axis, const Axis& more) {
  if (more.length == 0) return;
  if (axis.length == 0) {
    axis = more;
    return;
  }
  const auto time = time_scale(axis.attributes);
  const auto more_time = time_scale(more.attributes);
  const bool same_units = plain_units(axis.attributes) == plain_units(more.attributes);
  const bool are_times = time && more_time;
  if (axis.length + more.length > most_coordinates || !have_comparable_coordinates(axis, more) ||
      (are_times ? !time->counts_like(*more_time) : !same_units)) {
    axis = {axis.length + more.length, axis.name};
    return;
  }
  axis.texts.insert(axis.texts.end(), more.texts.begin(), more.texts.end());
  if (same_units && axis.dtype == more.dtype) {
    axis.numbers += more.numbers;
  } else {
    const auto append = [&](long double number) {
      const auto rounded = static_cast<double>(number);
      axis.numbers.append(reinterpret_cast<const char*>(&rounded), sizeof(rounded));
    };
    if (axis.dtype != DType::float64) {
      const Axis narrow =
          std::exchange(axis, {axis.length, axis.name, {}, DType::float64, {}, axis.attributes});
      for (size_t i = 0; i < narrow.length; ++i) append(narrow.number(i));
    }
    for (size_t i = 0; i < more.length; ++i) {
      append(are_times
                 ? (more_time->seconds(more.number(i)) - time->seconds(0)) / time->unit_seconds
                 : more.number(i));
    }
  }
  axis.length += more.length;
}

}  // namespace gpubatch::io
