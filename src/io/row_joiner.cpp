#include "io/row_joiner.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>
#include <unordered_map>

#include "core/text.hpp"
#include "io/appending.hpp"
#include "io/calendar.hpp"
#include "io/digest.hpp"
#include "io/format.hpp"
#include "io/matching.hpp"
#include "io/read/chunk_cache.hpp"
#include "io/read/picked_reader.hpp"

namespace gpubatch::io {
namespace {

/// The coordinate that says when the rows are, if any does.
const Axis* time_of(const Axis& rows) {
  if (is_time(rows)) return &rows;
  if (rows.has_coordinates() && !counts_from(rows)) return nullptr;
  const auto found = std::ranges::find_if(rows.auxiliary, is_time);
  return found == rows.auxiliary.end() ? nullptr : &*found;
}

/// Whether each row is a time of its own. Many observations, by contrast, may share one.
bool runs_along_time(const Axis& rows) {
  return is_time(rows) || (to_lower(rows.name) == "time" && time_of(rows) != nullptr);
}

/// Numbers that sort as the times do, with NaN for a missing one. A digest gives only its ends.
std::vector<long double> moments_of(const Axis& time) {
  const auto scale = time_scale(time.attributes);
  std::vector<long double> moments;
  for (const std::string& text : time.texts) {
    const auto instant = parse_instant(text, Calendar::proleptic);
    moments.push_back(instant ? static_cast<long double>(*instant) : NAN);
  }
  if (!moments.empty()) return moments;
  if (time.digest) moments = {time.digest.first, time.digest.last};
  for (size_t i = 0; i < time.length && !time.digest; ++i) moments.push_back(time.number(i));
  if (!scale) return moments;
  for (long double& moment : moments) {
    const auto instant = scale->instant_at(moment, time.dtype);
    moment = instant ? static_cast<long double>(*instant) : NAN;
  }
  return moments;
}

/// xarray stores the steps of each file in the coarsest unit that they allow.
void convert_durations(Axis& rows, const Axis& model) {
  if (auto converted = converted_durations(rows, model)) rows = std::move(*converted);
  for (Axis& coordinate : rows.auxiliary) {
    if (const Axis* theirs = find_named(model.auxiliary, coordinate.name))
      convert_durations(coordinate, *theirs);
  }
}

std::string label_at(const Axis& axis, size_t position) {
  const auto scale = time_scale(axis.attributes);
  const auto date = scale && !axis.numbers.empty() ? date_at(axis, *scale, position) : std::nullopt;
  if (axis.is_projection) return "the same " + axis.name;
  return fmt::format(
      "{} = {}{}", axis.name, axis.shown(position),
      date ? fmt::format(" ({:04}-{:02}-{:02})", date->year, date->month, date->day) : "");
}

/// Compares rows of an array's files, and keeps the last two files open.
class RowComparer {
 public:
  explicit RowComparer(const Manifest& manifest) : manifest_(manifest) {}

  /// Missing values agree with each other.
  bool agree(size_t left_shard, size_t left_row, size_t right_shard, size_t right_row) {
    const size_t width = manifest_.shape.columns();
    const Split blocks{{0, width}, 128 * kib};
    for (size_t i = 0; i < blocks.parts(); ++i) {
      const size_t count = blocks[i].count;
      const Elements left = read(left_, left_shard, {left_row * width + blocks[i].first, count});
      const Elements right =
          read(right_, right_shard, {right_row * width + blocks[i].first, count});
      const bool are_equal = visit(manifest_.dtype, [&]<class Stored>(Stored) {
        return std::equal(left.as<Stored>(), left.as<Stored>() + count, right.as<Stored>(),
                          [](Stored a, Stored b) {
                            return value_of(a) == value_of(b) ||
                                   (std::isnan(static_cast<double>(value_of(a))) &&
                                    std::isnan(static_cast<double>(value_of(b))));
                          });
      });
      if (!are_equal) return false;
    }
    return true;
  }

 private:
  struct Opened {
    size_t shard = SIZE_MAX;
    std::unique_ptr<Reader> reader{};
    std::vector<std::byte> values{};
  };

  Elements read(Opened& opened, size_t shard, Range elements) {
    if (std::exchange(opened.shard, shard) != shard)
      opened.reader = open_array(manifest_.file(shard), cache_);
    opened.values.resize(elements.count * size_of(manifest_.dtype));
    opened.reader->read(elements, opened.values.data());
    return {manifest_.dtype, opened.values.data()};
  }

  const Manifest& manifest_;
  ChunkCache cache_;
  Opened left_;
  Opened right_;
};

}  // namespace

void RowJoiner::add(size_t shard, const std::string& file, Axis rows) {
  rows_ += rows.length;
  if (!rows.has_labels()) {
    if (!rows.name.empty() || options_.stack) unlabelled_file_ = file;
    return;
  }
  labelled_rows_ += rows.length;
  if (!parts_.empty()) convert_durations(rows, parts_[0].rows);
  // Rank 0 alone holds these, and it needs the times to find those that repeat.
  constexpr size_t most_times = 4 * most_coordinates;
  if (labelled_rows_ > (time_of(rows) != nullptr ? most_times : most_held(rows))) abridge(rows);
  parts_.push_back({shard, file, std::move(rows)});
}

void RowJoiner::choose_coordinate(const std::vector<Axis>& taken, bool repeats) {
  if (parts_.empty()) return;
  std::string best;
  std::tuple<size_t, bool, bool> best_merit;
  for (const Axis& candidate : std::vector(parts_[0].rows.auxiliary)) {
    std::set<std::uint64_t> values;
    for (const Part& part : parts_) {
      const Axis* own = find_named(part.rows.auxiliary, candidate.name);
      if (own == nullptr) {
        values.clear();
        break;
      }
      values.insert(digest_of(*own).hash);
    }
    const std::tuple merit(values.size(), is_time(candidate), candidate.name == "time");
    const bool will_do = repeats ? is_time(candidate) : values.size() == parts_.size();
    if (values.size() < 2) {
      for (Part& part : parts_)
        std::erase_if(part.rows.auxiliary,
                      [&](const Axis& it) { return it.name == candidate.name; });
    } else if (will_do && merit > best_merit && find_named(taken, candidate.name) == nullptr) {
      std::tie(best, best_merit) = std::tie(candidate.name, merit);
    }
  }
  if (best.empty() && repeats) {
    throw InputError(
        parts_[0].file +
        " has a scalar time that another of its files lacks; --stack takes them by name");
  }
  if (best.empty()) return;
  for (Part& part : parts_) {
    std::vector<Axis> others = std::move(part.rows.auxiliary);
    part.rows = *find_named(others, best);
    std::erase_if(others, [&](const Axis& it) { return it.name == best; });
    part.rows.auxiliary = std::move(others);
  }
}

Axis RowJoiner::finish(Manifest& manifest) && {
  if (parts_.empty()) return {rows_};
  const bool minds_labels = !options_.ignore_labels && parts_.size() > 1;
  if (labelled_rows_ < rows_) {
    if (!options_.ignore_labels && !unlabelled_file_.empty() && runs_along_time(parts_[0].rows))
      throw Disagreement(parts_[0].file, "times", unlabelled_file_, "none");
    return {rows_, parts_[0].rows.name};
  }
  const bool only_count = parts_.size() > 1 && only_count_their_rows();
  for (Part& part : parts_) {
    Axis& rows = part.rows;
    rows = only_count ? Axis{.length = rows.length, .name = rows.name, .auxiliary = rows.auxiliary}
                      : with_row_numbers(std::move(rows));
    if (minds_labels) require_joinable(parts_[0].file, parts_[0].rows, part.file, rows);
  }

  std::vector<size_t> taken;
  if (bool run_backwards = false; minds_labels && find_time_spans(run_backwards)) {
    const bool are_keys = runs_along_time(parts_[0].rows);
    std::set<long double> starts;
    for (const Part& part : parts_) starts.insert(part.earliest);
    if (options_.order == FileOrder::by_labels && (are_keys || starts.size() == parts_.size())) {
      std::ranges::stable_sort(parts_, {}, [&](const Part& part) {
        return run_backwards ? -part.latest : part.earliest;
      });
      reorder_shards(manifest);
      manifest.order_doubt.clear();
    }
    if (are_keys && overlap_in_time()) taken = rows_of_distinct_times(manifest, run_backwards);
  } else if (minds_labels) {
    require_distinct_labels();
  }

  Axis axis;
  for (Part& part : parts_) append_axis(axis, std::exchange(part.rows, {}));
  if (!taken.empty()) axis = axis.at(taken);
  manifest.row_runs = runs_of(taken);
  const size_t file_rows = options_.stack ? manifest.shards.front().rows : 1;
  for (Range& run : manifest.row_runs) run = {run.first * file_rows, run.count * file_rows};
  if (axis.length > most_held(axis)) abridge(axis);
  return axis;
}

/// Each file numbers its own rows, which then say nothing of the whole.
bool RowJoiner::only_count_their_rows() const {
  const auto start = counts_from(parts_[0].rows);
  return start && std::ranges::all_of(
                      parts_, [&](const Part& part) { return counts_from(part.rows) == start; });
}

/// False unless every file has times.
bool RowJoiner::find_time_spans(bool& run_backwards) {
  const Axis* first = time_of(parts_[0].rows);
  bool any_rise = false;
  for (Part& part : parts_) {
    const Axis* time = time_of(part.rows);
    if (first == nullptr || time == nullptr) return false;
    require_joinable(parts_[0].file, *first, part.file, *time);
    std::vector<long double> moments = moments_of(*time);
    std::erase_if(moments, [](long double moment) { return std::isnan(moment); });
    if (moments.empty() || time->digest.of == Digest::Of::undecoded_labels) {
      if (options_.order != FileOrder::by_labels || !runs_along_time(part.rows)) return false;
      throw InputError(fmt::format(
          "{}: its {} is missing or cannot be decoded, so the files cannot be put in order; "
          "--order natural takes them by name",
          part.file, time->name));
    }
    part.earliest = std::ranges::min(moments);
    part.latest = std::ranges::max(moments);
    any_rise |= moments.front() < moments.back();
    run_backwards |= moments.front() > moments.back();
  }
  run_backwards &= !any_rise;
  return true;
}

/// As the parts now are. Files that hold no rows go last.
void RowJoiner::reorder_shards(Manifest& manifest) {
  std::vector<size_t> place(manifest.shards.size(), SIZE_MAX);
  size_t placed = 0;
  for (Part& part : parts_) part.shard = place[part.shard] = placed++;
  std::vector<Manifest::Shard> shards(place.size());
  for (size_t i = 0; i < place.size(); ++i) {
    if (place[i] == SIZE_MAX) place[i] = placed++;
    shards[place[i]] = std::move(manifest.shards[i]);
  }
  manifest.shards = std::move(shards);
  for (auto& [shard, file] : std::exchange(manifest.unpacked, {}))
    manifest.unpacked[place[shard]] = file;
}

bool RowJoiner::overlap_in_time() const {
  std::vector<const Part*> by_start;
  by_start.reserve(parts_.size());
  for (const Part& part : parts_) by_start.push_back(&part);
  std::ranges::stable_sort(by_start, {}, &Part::earliest);
  const auto earlier = std::ranges::adjacent_find(
      by_start, [](const Part* a, const Part* b) { return a->latest >= b->earliest; });
  if (earlier == by_start.end()) return false;
  if (std::ranges::any_of(parts_, [](const Part& it) {
        return time_of(it.rows)->digest.of != Digest::Of::nothing;
      })) {
    throw InputError(
        fmt::format("{} and {} overlap in time, and the files have too many times to be merged; "
                    "--ignore-labels takes every row",
                    (*earlier)->file, (*std::next(earlier))->file));
  }
  return true;
}

/// Counted through all the files, in the order of time unless the user gave another.
std::vector<size_t> RowJoiner::rows_of_distinct_times(const Manifest& manifest,
                                                      bool run_backwards) const {
  std::vector<long double> moments;
  std::vector<size_t> first_rows;
  for (const Part& part : parts_) {
    first_rows.push_back(moments.size());
    for (const long double moment : moments_of(*time_of(part.rows)))
      moments.push_back(std::isnan(moment) ? HUGE_VALL : run_backwards ? -moment : moment);
  }
  const auto place_of = [&](size_t row) {
    const auto part =
        static_cast<size_t>(std::ranges::upper_bound(first_rows, row) - first_rows.begin()) - 1;
    return std::pair(&parts_[part], row - first_rows[part]);
  };
  std::vector<size_t> by_time(moments.size());
  std::iota(by_time.begin(), by_time.end(), 0);
  std::ranges::stable_sort(by_time, {}, [&](size_t row) { return moments[row]; });

  RowComparer comparer(manifest);
  std::vector<size_t> taken;
  for (const size_t row : by_time) {
    const auto [part, own_row] = place_of(row);
    const size_t last = taken.empty() ? row : taken.back();
    const auto [holder, holders_row] = place_of(last);
    if (holder == part || moments[last] != moments[row] || std::isinf(moments[row])) {
      taken.push_back(row);
    } else if (!comparer.agree(holder->shard, holders_row, part->shard, own_row)) {
      throw InputError(fmt::format(
          "{} and {} both hold {}, with different values; leave one of them out, or give --stack "
          "if they are runs over the same times, or --ignore-labels to take every row",
          holder->file, part->file, label_at(*time_of(holder->rows), holders_row)));
    }
  }
  if (options_.order != FileOrder::by_labels) std::ranges::sort(taken);
  return taken;
}

/// Maps of one grid would be joined along their latitudes. A table's rows may share names.
void RowJoiner::require_distinct_labels() const {
  std::unordered_map<std::uint64_t, const Part*> holders;
  for (const Part& part : parts_) {
    const Axis& rows = part.rows;
    const auto projection = std::ranges::find_if(rows.auxiliary, &Axis::is_projection);
    const Axis& labels =
        rows.has_own_labels() || projection == rows.auxiliary.end() ? rows : *projection;
    if (rows.name.empty() || !labels.has_own_labels()) return;
    const std::vector hashes = labels.digest ? std::vector{labels.digest.hash} : hashes_of(labels);
    for (size_t i = 0; i < hashes.size(); ++i) {
      const Part* holder = holders.try_emplace(hashes[i], &part).first->second;
      if (holder == &part) continue;
      throw InputError(fmt::format(
          "{} and {} both hold {}, so they cannot be joined along {}; --stack makes each file a "
          "row, and --ignore-labels takes every row",
          holder->file, part.file, labels.digest ? "the same coordinates" : label_at(labels, i),
          rows.name));
    }
  }
}

}  // namespace gpubatch::io
