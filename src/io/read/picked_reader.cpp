#include "io/read/picked_reader.hpp"

#include <algorithm>

namespace gpubatch::io {
namespace {

/// Where each run starts once they are put end to end, and then their total length.
std::vector<size_t> starts_of(const std::vector<Range>& runs) {
  std::vector<size_t> starts{0};
  for (const Range run : runs) starts.push_back(starts.back() + run.count);
  return starts;
}

class ColumnPicker final : public Reader {
 public:
  ColumnPicker(std::unique_ptr<Reader> whole, std::vector<Range> runs, std::vector<size_t> starts)
      : Reader(whole->dtype(), starts.back()),
        whole_(std::move(whole)),
        runs_(std::move(runs)),
        starts_(std::move(starts)) {}

  void read_tile(Range rows, Range columns, std::byte* to) const override {
    const auto after = std::ranges::upper_bound(starts_, columns.first);
    std::vector<Range> group;
    Range span;
    size_t placed = 0;
    const auto flush = [&] {
      read_group(rows, group, span, to + placed * size_of(dtype()), columns.count);
      for (const Range run : group) placed += run.count;
      group.clear();
    };
    // Runs that lie close together are read at once, with what is between them.
    for (auto i = static_cast<size_t>(after - starts_.begin()) - 1; starts_[i] < columns.end();
         ++i) {
      const size_t first = std::max(starts_[i], columns.first);
      const Range run{runs_[i].first + first - starts_[i],
                      std::min(starts_[i + 1], columns.end()) - first};
      const size_t lowest = std::min(span.first, run.first);
      const Range wider{lowest, std::max(span.end(), run.end()) - lowest};
      const size_t gap_bytes =
          (wider.count - std::min(wider.count, span.count + run.count)) * size_of(dtype());
      if (!group.empty() &&
          (gap_bytes > 64 * kib || wider.count * size_of(dtype()) > widest_span_bytes))
        flush();
      span = group.empty() ? run : wider;
      group.push_back(run);
    }
    flush();
  }

  void read_texts(Range rows, size_t column, const TextVisitor& visit) const override {
    whole_->read_texts(rows, column, visit);
  }

 private:
  static constexpr size_t widest_span_bytes = 16 * mib;

  void read_group(Range rows, const std::vector<Range>& runs, Range span, std::byte* to,
                  size_t tile_width) const {
    if (runs.size() == 1 && (span.count == tile_width || rows.count == 1)) {
      return whole_->read_tile(rows, span, to);
    }
    const size_t size = size_of(dtype());
    const Split blocks{rows, ceil_div(256 * kib, span.count * size)};
    std::vector<std::byte> block(blocks[0].count * span.count * size);
    for (size_t i = 0; i < blocks.parts(); ++i) {
      whole_->read_tile(blocks[i], span, block.data());
      std::byte* target = to + (blocks[i].first - rows.first) * tile_width * size;
      for (const Range run : runs) {
        copy_runs(&block[(run.first - span.first) * size], span.count * size, target,
                  tile_width * size, blocks[i].count, run.count * size);
        target += run.count * size;
      }
    }
  }

  std::unique_ptr<Reader> whole_;
  std::vector<Range> runs_;
  std::vector<size_t> starts_;  ///< of each run among our columns, and then their number
};

class RowPicker final : public Reader {
 public:
  RowPicker(std::unique_ptr<Reader> whole, size_t width, std::vector<size_t> rows)
      : Reader(whole->dtype(), width), whole_(std::move(whole)), rows_(std::move(rows)) {}

  void read(Range elements, std::byte* to) const override {
    rows_.empty() ? whole_->read(elements, to) : Reader::read(elements, to);
  }

  void read_tile(Range rows, Range columns, std::byte* to) const override {
    if (rows_.empty()) return Reader::read_tile(rows, columns, to);
    for (size_t row = rows.first; row < rows.end(); ++row, to += columns.count * size_of(dtype())) {
      whole_->read({rows_[row] * width() + columns.first, columns.count}, to);
    }
  }

 private:
  std::unique_ptr<Reader> whole_;
  std::vector<size_t> rows_;
};

class RowRunPicker final : public Reader {
 public:
  RowRunPicker(std::unique_ptr<Reader> whole, std::vector<Range> runs)
      : Reader(whole->dtype(), whole->width()),
        whole_(std::move(whole)),
        runs_(std::move(runs)),
        starts_(starts_of(runs_)) {}

  void read_tile(Range rows, Range columns, std::byte* to) const override {
    auto i =
        static_cast<size_t>(std::ranges::upper_bound(starts_, rows.first) - starts_.begin()) - 1;
    for (size_t row = rows.first; row < rows.end(); ++i) {
      const size_t count = std::min(rows.end(), starts_[i + 1]) - row;
      whole_->read_tile({runs_[i].first + row - starts_[i], count}, columns,
                        to + (row - rows.first) * columns.count * size_of(dtype()));
      row += count;
    }
  }

 private:
  std::unique_ptr<Reader> whole_;
  std::vector<Range> runs_;
  std::vector<size_t> starts_;
};

}  // namespace

std::vector<Range> runs_of(const std::vector<size_t>& positions) {
  std::vector<Range> runs;
  for (const size_t position : positions) {
    if (runs.empty() || runs.back().end() != position) runs.push_back({position, 0});
    ++runs.back().count;
  }
  return runs;
}

std::vector<size_t> positions_in(const std::vector<Range>& runs) {
  std::vector<size_t> positions;
  for (const Range run : runs) {
    for (size_t position = run.first; position < run.end(); ++position)
      positions.push_back(position);
  }
  return positions;
}

std::unique_ptr<Reader> picking_columns(std::unique_ptr<Reader> reader, std::vector<Range> runs) {
  if (runs.empty()) return reader;
  std::vector<size_t> starts = starts_of(runs);
  return std::make_unique<ColumnPicker>(std::move(reader), std::move(runs), std::move(starts));
}

std::unique_ptr<Reader> picking_rows(std::unique_ptr<Reader> reader, size_t width,
                                     std::vector<size_t> rows) {
  if (rows.empty() && width == reader->width()) return reader;
  return std::make_unique<RowPicker>(std::move(reader), width, std::move(rows));
}

std::unique_ptr<Reader> picking_row_runs(std::unique_ptr<Reader> reader, std::vector<Range> runs) {
  if (runs.empty()) return reader;
  return std::make_unique<RowRunPicker>(std::move(reader), std::move(runs));
}

}  // namespace gpubatch::io
