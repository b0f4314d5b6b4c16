#include "formula/language/label_index.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "formula/language/positions.hpp"
#include "io/matching.hpp"
#include "io/periods.hpp"
#include "io/time_axis.hpp"

namespace gpubatch::formula {
namespace {

using IndexKey = LabelIndex::Key;

std::vector<IndexKey> keys_of_instants(const std::vector<io::Instant>& instants) {
  std::vector<IndexKey> keys(instants.size());
  std::ranges::transform(instants, keys.begin(), [](io::Instant instant) -> IndexKey {
    return instant == io::no_instant ? NAN : static_cast<IndexKey>(instant);
  });
  return keys;
}

IndexKey rounded_key(IndexKey key, DType dtype) {
  if (dtype == DType::float32) return static_cast<float>(key);
  return is_float(dtype) ? static_cast<double>(key) : key;
}

IndexKey length_of_duration(const std::string& text) {
  return static_cast<IndexKey>(io::parse_duration(text));
}

}  // namespace

std::string label_text(const io::Axis& labels, size_t position) {
  if (const auto scale = io::time_scale(labels.attributes); scale && !labels.numbers.empty()) {
    if (const auto instant = scale->instant_at(labels.number(position), labels.dtype))
      return io::iso_text(*instant, scale->calendar);
  }
  return labels.shown(position);
}

LabelIndex::LabelIndex(io::Axis labels) : labels_(std::move(labels)) {
  if (!labels_.has_coordinates() && labels_.digest &&
      labels_.digest.of != io::Digest::Of::row_numbers)
    throw InputError(fmt::format("the labels of {} are not held; go by position", labels_.name));
  if (!labels_.numbers.empty()) scale_ = io::time_scale(labels_.attributes);
  sorted_texts_ = labels_.texts;
  std::ranges::sort(sorted_texts_);
  if (scale_) {
    keys_ = keys_of_instants(io::instants_of(labels_));
    nominal_keys_ = keys_of_instants(io::nominal_instants_of(labels_));
  }
  for (size_t i = 0; i < labels_.length; ++i) {
    if (!scale_) {
      keys_.push_back(!labels_.texts.empty()    ? key_of_text(labels_.texts[i])
                      : labels_.numbers.empty() ? static_cast<Key>(i)
                                                : labels_.number(i));
    }
    if (!std::isnan(keys_[i])) order_.push_back(i);
    is_rising_ &= i == 0 || keys_[i - 1] <= keys_[i];
    is_falling_ &= i == 0 || keys_[i - 1] >= keys_[i];
  }
  if (!is_rising_) std::ranges::stable_sort(order_, {}, [&](size_t i) { return keys_[i]; });
}

LabelIndex::Key LabelIndex::key_of_text(const std::string& text) const {
  if (scale_) return static_cast<Key>(io::parse_period(text, scale_->calendar).start);
  if (!sorted_texts_.empty()) {
    const auto next = std::ranges::lower_bound(sorted_texts_, text);
    const bool is_there = next != sorted_texts_.end() && *next == text;
    return static_cast<Key>(next - sorted_texts_.begin()) - (is_there ? 0 : 0.5L);
  }
  if (const auto unit = io::duration_unit(labels_.attributes))
    return rounded_key(length_of_duration(text) / static_cast<Key>(*unit), labels_.dtype);
  if (io::counts_from_date(labels_.attributes))
    io::required_time_scale(labels_.name, labels_.attributes);
  throw InputError(fmt::format("'{}' is text, but {}", text, description()));
}

std::vector<LabelIndex::Key> LabelIndex::keys_of(const io::Axis& wanted, bool rounds) const {
  std::vector<Key> keys;
  for (const std::string& text : wanted.texts) keys.push_back(key_of_text(text));
  if (!keys.empty() || wanted.length == 0) return keys;
  const auto scale = io::time_scale(wanted.attributes);
  if (!sorted_texts_.empty() || scale.has_value() != scale_.has_value()) {
    throw InputError(fmt::format("{} is {}, but {}", label_text(wanted, 0),
                                 scale ? "a date" : "a number", description()));
  }
  const auto converted = io::converted_durations(wanted, labels_);
  const io::Axis& own = converted ? *converted : wanted;
  io::require_convertible_units(labels_.name, labels_.attributes,
                                wanted.name.empty() ? "what is sought" : wanted.name,
                                own.attributes);
  if (scale) return keys_of_instants(io::instants_of(own));
  for (size_t i = 0; i < own.length; ++i)
    keys.push_back(rounds ? rounded_key(own.number(i), labels_.dtype) : own.number(i));
  return keys;
}

io::Axis LabelIndex::as_coordinate(io::Axis wanted) const {
  wanted.name = labels_.name;
  if (!wanted.texts.empty() && sorted_texts_.empty()) {
    const std::vector<Key> keys = keys_of(wanted);
    if (scale_) return io::time_axis_of({keys.begin(), keys.end()}, labels_.at({}));
    wanted.texts.clear();
    wanted.set_numbers({keys.begin(), keys.end()});
  }
  if (wanted.attributes.empty()) wanted.attributes = labels_.attributes;
  return wanted;
}

LabelIndex::Key LabelIndex::distance_of(const io::Axis& given) const {
  if (!scale_) return keys_of(given, false).at(0);
  if (!given.texts.empty()) return length_of_duration(given.texts[0]);
  if (!io::duration_unit(given.attributes))
    throw InputError(fmt::format("{} is a time, so give a duration such as '6h'", labels_.name));
  return keys_of_instants(io::instants_of(given)).at(0);
}

size_t LabelIndex::position_of(Key key, const Search& search) const {
  using enum Search::Method;
  if (std::isnan(key)) return no_position;
  const auto next = std::ranges::lower_bound(order_, key, {}, [&](size_t i) { return keys_[i]; });
  const size_t above = next == order_.end() ? no_position : *next;
  const size_t below = next == order_.begin() ? no_position : *std::prev(next);
  if (above != no_position && keys_[above] == key) return above;
  if (search.method == exact) return no_position;
  const auto distance = [&](size_t i) -> Key {
    if (i == no_position) return HUGE_VALL;
    return scale_ ? std::abs(keys_[i] - key) : rounded_key(std::abs(keys_[i] - key), labels_.dtype);
  };
  const bool takes_below = search.method == nearest ? distance(below) < distance(above)
                                                    : (search.method == before) == is_rising_;
  const size_t found = takes_below ? below : above;
  return distance(found) <= search.tolerance.value_or(HUGE_VALL) ? found : no_position;
}

Lengths LabelIndex::find(const io::Axis& wanted, const Search& search) const {
  require_unique();
  if (search.method != Search::Method::exact &&
      (!sorted_texts_.empty() || (!is_rising_ && !is_falling_)))
    throw InputError("a method needs numbers or dates in order, but " + description());
  Lengths positions;
  for (const Key key : keys_of(wanted)) positions.push_back(position_of(key, search));
  return positions;
}

LabelIndex::Span LabelIndex::span_of(const io::Axis& label) const {
  if (label.length != 1) throw InputError("one label is needed here");
  const Key key = keys_of(label)[0];
  if (!scale_ || label.texts.empty()) return {key, key};
  const io::Period period = io::parse_period(label.texts[0], scale_->calendar);
  return {key, std::nextafter(static_cast<Key>(period.end), key),
          period.end - period.start >= io::one_day};
}

bool LabelIndex::is_span(const io::Axis& label) const {
  return scale_ && !label.texts.empty() &&
         !io::is_one_label(io::parse_period(label.texts[0], scale_->calendar), labels_);
}

Lengths LabelIndex::find_all(const io::Axis& label) const {
  const Span span = span_of(label);
  Lengths positions;
  for (size_t i = 0; i < keys_.size(); ++i) {
    if (span.low <= key_for(span, i) && key_for(span, i) <= span.high) positions.push_back(i);
  }
  return positions;
}

Range LabelIndex::between(const std::optional<io::Axis>& start,
                          const std::optional<io::Axis>& stop) const {
  const auto edge = [&](const io::Axis& label, bool is_stop) {
    if (!is_rising_ && !is_falling_) {
      const Lengths found = find_all(label);
      if (found.empty() || found.back() - found.front() >= found.size()) {
        throw InputError(fmt::format("{} is not in one place, and {}; sortby puts them in order",
                                     label_text(label, 0), description()));
      }
      return is_stop ? found.back() + 1 : found.front();
    }
    const Span span = span_of(label);
    size_t passed = 0;
    for (; passed < keys_.size(); ++passed) {
      const Key key = key_for(span, passed);
      const bool is_before = is_rising_ ? key < span.low : key > span.high;
      const bool is_after = is_rising_ ? key > span.high : key < span.low;
      if (is_stop ? is_after : !is_before) break;
    }
    return passed;
  };
  const size_t first = start ? edge(*start, false) : 0;
  return {first, std::max(first, stop ? edge(*stop, true) : keys_.size()) - first};
}

void LabelIndex::require_unique() const {
  const auto twice = std::ranges::adjacent_find(order_, {}, [&](size_t i) { return keys_[i]; });
  if (twice == order_.end()) return;
  throw InputError(
      fmt::format("{} has the label {} more than once", labels_.name, label_text(labels_, *twice)));
}

std::string LabelIndex::description() const {
  constexpr size_t most_listed = 8;
  const size_t length = labels_.length;
  const bool is_ordered = is_rising_ || is_falling_;
  if (length > most_listed && sorted_texts_.empty() && !order_.empty()) {
    const bool falls = is_falling_ && !is_rising_;
    return fmt::format("{} has {} labels, {} from {} to {}", labels_.name, length,
                       !is_ordered ? "in no order,"
                       : falls     ? "falling"
                                   : "rising",
                       label_text(labels_, falls ? order_.back() : order_.front()),
                       label_text(labels_, falls ? order_.front() : order_.back()));
  }
  std::vector<std::string> shown;
  for (size_t i = 0; i < std::min(length, most_listed); ++i)
    shown.push_back(label_text(labels_, i));
  return fmt::format("{} has {}: {}{}", labels_.name, counted(length, "label"),
                     fmt::join(shown, ", "), length > most_listed ? ", ..." : "");
}

}  // namespace gpubatch::formula
