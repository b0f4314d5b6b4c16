// From names and patterns to a manifest: whether the files go together, and in what order.

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "core/text.hpp"
#include "core/thread_pool.hpp"
#include "io/columns.hpp"
#include "io/format.hpp"
#include "io/glob.hpp"
#include "io/manifest.hpp"
#include "io/matching.hpp"
#include "io/read/chunk_cache.hpp"
#include "io/read/picked_reader.hpp"

namespace gpubatch::io {
namespace {

constexpr size_t most_file_warnings = 10;

class Joiner {
 public:
  Joiner(const ReadOptions& options, size_t files) : options_(options) {
    manifest_.shards.reserve(files);
  }

  void add(ArrayFile file) {
    note_warnings(file);
    if (file.shape.elements() > 0 || !first_) {
      // A file with no values says little of its type or its columns.
      if (!first_ || first_->shape.elements() == 0) {
        begin_with(file);
      } else {
        join(file);
      }
    } else if (file.shape.rows() > 0) {
      require_same_width(file);
    }
    rows_ += file.shape.rows();
    if (file.raw && !misfit_ && file.stored_shape != options_.shape)
      misfit_ = {file.path, file.shape.rows()};
    if (options_.stack && file.shape.elements() == 0)
      throw InputError(file.path + " holds no values, so it cannot be a row");
    enter(std::move(file));
  }

  Manifest finish() && {
    // The rows in --shape may be those of all the files together, or of each.
    if (misfit_ && options_.shape && !options_.rows_from_size && rows_ != options_.shape->rows()) {
      throw InputError(fmt::format(
          "--shape {} fits neither {}, which has {}, nor all the files, which have {}; "
          "give -1 as the rows to take them from the files",
          to_string(*options_.shape), misfit_->first, counted(misfit_->second, "row"), rows_));
    }
    const size_t files = manifest_.shards.size();
    manifest_.file_columns = first_->shape.columns();
    manifest_.shape = files == 1 ? first_->shape : shape_.with_rows(rows_);
    if (options_.stack) stack();
    if (manifest_.may_widen && options_.dtype == DType::float64) manifest_.dtype = DType::float64;
    if (hidden_warnings_ > 0)
      manifest_.warnings.push_back(
          fmt::format("there are {} like those", counted(hidden_warnings_, "more warning")));
    return std::move(manifest_);
  }

 private:
  void note_warnings(ArrayFile& file) {
    for (std::string& warning : std::exchange(file.warnings, {})) {
      if (manifest_.warnings.size() == most_file_warnings) {
        ++hidden_warnings_;
      } else {
        manifest_.warnings.push_back(std::move(warning));
      }
    }
  }

  void begin_with(const ArrayFile& file) {
    first_ = file;
    shape_ = file.shape;
    manifest_.dtype = file.dtype;
    manifest_.may_widen = file.may_widen;
    manifest_.labels = file.labels;
    labelled_by_ = file.name();
  }

  [[noreturn]] void refuse_unlike(const ArrayFile& file) const {
    const auto holds = [&](const ArrayFile& one) {
      return fmt::format(
          "{} has {} of {}", one.path,
          options_.stack ? to_string(one.shape) : counted(one.shape.columns(), "column"),
          name_of(one.dtype));
    };
    throw InputError(
        fmt::format("{}, but {}; the files of one array must agree", holds(file), holds(*first_)));
  }

  void require_same_width(const ArrayFile& file) const {
    if (file.shape.columns() != first_->shape.columns() ||
        (options_.stack && file.shape.rows() != first_->shape.rows()))
      refuse_unlike(file);
  }

  void join(ArrayFile& file) {
    require_same_width(file);
    manifest_.may_widen |= file.may_widen;
    if (file.dtype != manifest_.dtype && !manifest_.may_widen) refuse_unlike(file);
    manifest_.dtype = common_type(manifest_.dtype, file.dtype);
    if (!options_.ignore_labels) match_labels(file);
    if (!options_.stack) join_row_labels(file);
  }

  void match_labels(ArrayFile& file) {
    Labels& labels = manifest_.labels;
    const std::string name = file.name();
    require_same_units(labelled_by_, labels.attributes, name, file.labels.attributes);
    if (file.was_chosen && first_->was_chosen && !labels.name.empty() &&
        !file.labels.name.empty() && labels.name != file.labels.name) {
      throw Disagreement(first_->path, "only '" + labels.name + "'", file.path,
                         "only '" + file.labels.name + "'");
    }
    if (shape_.columns() == 1 && !labels.columns.empty() && !file.labels.columns.empty() &&
        labels.columns != file.labels.columns) {
      throw Disagreement(labelled_by_, "the column '" + labels.columns[0] + "'", name,
                         "'" + file.labels.columns[0] + "'");
    }
    require_same_first_axis(file);
    const std::vector<Axis> columns = column_axes(file.labels, file.shape);
    const Side wanted{labelled_by_, column_axes(labels, shape_)};
    if (!options_.stack) require_same_points(wanted, {name, columns});
    file.reordered = runs_of(match_positions(wanted, {name, columns}));

    // Later files are held to all that the earlier ones have said.
    if (!labels.attributes.contains("units")) labels.attributes = file.labels.attributes;
    const auto says_something = [](const Axis& axis) {
      return !axis.name.empty() || axis.has_coordinates();
    };
    if (labels.columns.empty() && std::ranges::none_of(labels.axes, says_something) &&
        (!file.labels.columns.empty() || std::ranges::any_of(columns, says_something) ||
         columns.size() + 1 > shape_.axes().size())) {
      labels.columns = file.labels.columns;
      labels.axes = file.labels.axes;
      if (!labels.axes.empty())
        labels.axes[0] = {options_.stack ? file.shape.rows() : rows_, labels.axes[0].name};
      shape_ = file.shape;
      labelled_by_ = name;
    }
  }

  void require_same_first_axis(const ArrayFile& file) const {
    const auto name_in = [](const Labels& labels) {
      return labels.axes.empty() ? "" : labels.axes[0].name;
    };
    const std::string our_name = name_in(manifest_.labels);
    const std::string their_name = name_in(file.labels);
    if (!our_name.empty() && !their_name.empty() && our_name != their_name) {
      throw Disagreement(labelled_by_, "rows along " + our_name, file.name(),
                         "rows along " + their_name);
    }
    if (!options_.stack) return;
    const std::vector<Axis> ours = row_axes(manifest_.labels, shape_);
    const std::vector<Axis> theirs = row_axes(file.labels, file.shape);
    if (!match_positions({labelled_by_, ours}, {file.name(), theirs}).empty()) {
      throw Disagreement(labelled_by_, "a first axis from " + ours[0].shown(0), file.name(),
                         "one from " + theirs[0].shown(0));
    }
  }

  void join_row_labels(const ArrayFile& file) {
    Labels& labels = manifest_.labels;
    const size_t rows = file.shape.rows();
    if (!labels.axes.empty())
      append_axis(labels.axes[0], file.labels.axes.empty() ? Axis{rows} : file.labels.axes[0]);
    if (labels.row_names.size() == rows_ && !file.labels.row_names.empty() &&
        rows_ + rows <= most_text_columns) {
      labels.row_names.insert(labels.row_names.end(), file.labels.row_names.begin(),
                              file.labels.row_names.end());
    } else {
      labels.row_names = {};
    }
  }

  void stack() {
    Labels& labels = manifest_.labels;
    const size_t files = manifest_.shards.size();
    std::vector<Axis> axes = axes_of(labels, shape_);
    if (!axes.empty() && axes[0].length == 1) axes[0] = {1, axes[0].name};  // each file had its own
    labels = {.axes = grid_labels({{files}}, axes).axes,
              .name = labels.name,
              .attributes = labels.attributes};
    std::vector<size_t> lengths = shape_.axes();
    lengths.insert(lengths.begin(), files);
    manifest_.shape = Shape(lengths);
  }

  void enter(ArrayFile file) {
    manifest_.has_raw |= file.raw;
    manifest_.has_hex |= file.format == hex_format.name;
    manifest_.has_text |= file.format == hex_format.name || file.format == delimited_format.name;
    manifest_.largest_unpacked_bytes =
        std::max(manifest_.largest_unpacked_bytes, file.wrapping.unpacked_bytes);
    for (size_t ChunkSizes::*size :
         {&ChunkSizes::chunk_bytes, &ChunkSizes::work_bytes, &ChunkSizes::band_bytes}) {
      manifest_.chunks.*size = std::max(manifest_.chunks.*size, file.chunks.*size);
    }
    constexpr size_t most_kept_unpacked = 4;
    if (file.unpacked && manifest_.unpacked.size() < most_kept_unpacked)
      manifest_.unpacked[manifest_.shards.size()] = file.unpacked;

    file.labels = {};
    const Manifest::Kind kind{file.member, pack_kind(file)};
    size_t& number =
        kinds_by_hash_.try_emplace(std::hash<std::string>{}(kind.member + kind.packed), SIZE_MAX)
            .first->second;
    if (number == SIZE_MAX || manifest_.kinds[number].packed != kind.packed ||
        manifest_.kinds[number].member != kind.member) {
      number = manifest_.kinds.size();
      manifest_.kinds.push_back(kind);
    }
    manifest_.shards.push_back({std::move(file.path), file.stamp, file.shape.rows(), number});
  }

  const ReadOptions& options_;
  Manifest manifest_;
  std::optional<ArrayFile> first_;  ///< that has values, if any has
  Shape shape_;                     ///< of the file that the labels are from
  std::string labelled_by_;
  size_t rows_ = 0;
  size_t hidden_warnings_ = 0;
  std::optional<std::pair<std::string, size_t>>
      misfit_;  ///< a raw file that is not of --shape, and its rows
  std::unordered_map<size_t, size_t> kinds_by_hash_;
};

template <class Step>
auto blaming_operand(const std::string& pattern, const Step& step) {
  try {
    return step();
  } catch (InputError& error) {
    error.blame.operand = pattern;
    throw;
  }
}

}  // namespace

Manifest describe_files(const std::vector<std::string>& patterns, const ReadOptions& options) {
  std::vector<std::pair<std::string, const std::string*>> names;  // each with its pattern
  for (const std::string& pattern : patterns) {
    const auto name = split_member(pattern);
    for (std::string& path : blaming_operand(pattern, [&] { return expand_glob(name.first); })) {
      names.emplace_back(
          name.second.empty() ? std::move(path) : fmt::format("{}:{}", path, name.second),
          &pattern);
    }
  }
  // Opening a file takes milliseconds on a parallel file system, so threads share the files.
  const size_t threads = std::min({options.threads, names.size(), size_t{16}});
  ThreadPool pool(threads);
  ReadOptions each = options;
  each.rows_from_size = options.rows_from_size || names.size() > 1;
  each.threads = std::max<size_t>(options.threads / threads,
                                  std::min<size_t>(options.threads, names.size() < 64 ? 4 : 1));
  ReadOptions all = options;
  all.stack &= options.stacks_one_file || names.size() > 1;
  Joiner joiner(all, names.size());
  const Split batches{{0, names.size()}, 4 * threads};
  for (size_t batch = 0; batch < batches.parts(); ++batch) {
    const auto part = std::span(names).subspan(batches[batch].first, batches[batch].count);
    std::vector<ArrayFile> files(part.size());
    pool.for_each(part.size(), [&](size_t i, size_t) {
      files[i] = blaming_operand(
          *part[i].second, [&] { return describe_file(std::exchange(part[i].first, {}), each); });
      if (batch > 0) files[i].unpacked.reset();
    });
    for (size_t i = 0; i < part.size(); ++i)
      blaming_operand(*part[i].second, [&] { joiner.add(std::move(files[i])); });
  }
  return std::move(joiner).finish();
}

}  // namespace gpubatch::io
