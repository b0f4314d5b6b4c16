#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formula/graph.hpp"
#include "io/calendar.hpp"

namespace gpubatch::formula {

/// Finds labels along an axis, by the rules of a pandas Index. It throws InputError.
class LabelIndex {
 public:
  /// A number, an instant or the rank of a text. It is NaN for a missing one.
  using Key = long double;

  /// What to take for a label that is not there.
  struct Search {
    enum class Method { exact, nearest, before, after };
    Method method = Method::exact;
    std::optional<Key> tolerance{};
  };

  explicit LabelIndex(io::Axis labels);

  [[nodiscard]] const io::Axis& labels() const { return labels_; }
  [[nodiscard]] const std::vector<Key>& keys() const { return keys_; }
  /// The positions whose labels are not missing, in the rising order of those.
  [[nodiscard]] const Lengths& order() const { return order_; }
  [[nodiscard]] const std::optional<io::TimeScale>& time_scale() const { return scale_; }

  /// Other labels as keys of this axis. A partial date stands for its start.
  [[nodiscard]] std::vector<Key> keys_of(const io::Axis& wanted, bool rounds = true) const;
  /// Other labels as a coordinate that can stand in for this one.
  [[nodiscard]] io::Axis as_coordinate(io::Axis wanted) const;
  /// One number or duration, as a distance between keys.
  [[nodiscard]] Key distance_of(const io::Axis& given) const;

  /// The position of each label, or no_position.
  [[nodiscard]] Lengths find(const io::Axis& wanted, const Search& search) const;
  /// All the positions that one label names, as a partial date names many.
  [[nodiscard]] Lengths find_all(const io::Axis& label) const;
  /// Whether that label names a span, so that the axis stays even if it has one position.
  [[nodiscard]] bool is_span(const io::Axis& label) const;
  /// From one label to another, with both ends, in the order of the axis. It may be empty.
  [[nodiscard]] Range between(const std::optional<io::Axis>& start,
                              const std::optional<io::Axis>& stop) const;

  void require_unique() const;
  /// "lat has 12 labels, falling from 82.5 to -82.5".
  [[nodiscard]] std::string description() const;

 private:
  /// The keys that a label covers.
  struct Span {
    Key low;
    Key high;
    bool is_of_days = false;  ///< A mean then belongs to the days that it covers.
  };

  [[nodiscard]] Span span_of(const io::Axis& label) const;
  [[nodiscard]] Key key_for(const Span& span, size_t position) const {
    return (span.is_of_days ? nominal_keys_ : keys_)[position];
  }
  [[nodiscard]] Key key_of_text(const std::string& text) const;
  [[nodiscard]] size_t position_of(Key key, const Search& search) const;

  io::Axis labels_;
  std::optional<io::TimeScale> scale_;
  std::vector<std::string> sorted_texts_;
  std::vector<Key> keys_;
  std::vector<Key> nominal_keys_;
  Lengths order_;
  bool is_rising_ = true;
  bool is_falling_ = true;
};

/// A label as a message shows it, with a time as its date.
std::string label_text(const io::Axis& labels, size_t position);

}  // namespace gpubatch::formula
