#include "io/views.hpp"

#include <gtest/gtest.h>

#include <array>
#include <numeric>
#include <random>
#include <utility>

#include "io/input_array.hpp"
#include "support/folder.hpp"

namespace gpubatch::io {
namespace {

using Lengths = std::vector<size_t>;
using Indices = std::vector<std::int32_t>;

/// Each element is its own index, plus `base`. It counts what is read of it.
class Numbered final : public DerivedSource {
 public:
  explicit Numbered(Lengths lengths, std::int32_t base = 0, bool is_chunked = false)
      : DerivedSource(DType::int32, Shape(std::move(lengths)), {}, "numbers"),
        base_(base),
        is_chunked_(is_chunked) {}

  void read(Range elements, std::byte* to) const override {
    ASSERT_LE(elements.end(), shape().elements());
    auto* values = reinterpret_cast<std::int32_t*>(to);
    std::iota(values, values + elements.count, base_ + static_cast<std::int32_t>(elements.first));
    elements_read += elements.count;
  }
  void read_tile(Range rows, Range columns, std::byte* to) const override {
    ++calls;
    for (size_t row = rows.first; row < rows.end(); ++row, to += 4 * columns.count)
      read({row * shape().columns() + columns.first, columns.count}, to);
  }
  [[nodiscard]] bool reads_tiles_cheaply() const override { return !is_chunked_; }

  mutable size_t calls = 0;
  mutable size_t elements_read = 0;

 private:
  std::int32_t base_;
  bool is_chunked_;
};

Indices values_in(const Source& source, Range elements) {
  Indices values(elements.count);
  source.read(elements, reinterpret_cast<std::byte*>(values.data()));
  return values;
}

class Views : public testing::Test {
 protected:
  size_t below(size_t end) { return random_() % end; }
  Range range_in(size_t length) {
    const size_t first = below(length);
    return {first, 1 + below(length - first)};
  }
  Lengths some_lengths() {
    Lengths lengths(1 + below(4));
    for (size_t& length : lengths) length = 1 + below(5);
    lengths[below(lengths.size())] *= below(3) == 0 ? 400U : 3U;
    return lengths;
  }
  Positions some_positions(size_t length) {
    if (below(3) == 0) return Positions::all(length);
    Positions positions;
    for (size_t runs = 1 + below(4); runs > 0; --runs) {
      const Range span = range_in(length);
      const size_t stride = below(4) == 0 ? 1 + below(length) : 1;
      const size_t count = ceil_div(span.count, stride);
      const auto step = static_cast<std::ptrdiff_t>(stride);
      const std::array<Positions::Run, 4> kinds{{{span.first, count, step},
                                                 {span.end() - 1, count, -step},
                                                 {span.first, 3, 0},
                                                 {span.first, 1}}};
      positions.append(kinds.at(below(kinds.size())));
    }
    return positions;
  }

  void expect_values(const Source& view, const Indices& expected) {
    ASSERT_EQ(values_in(view, {0, view.shape().elements()}), expected);
    const Range part = range_in(expected.size());
    ASSERT_EQ(values_in(view, part), Indices(&expected[part.first], expected.data() + part.end()));
    const Range rows = range_in(view.shape().rows());
    const Range columns = range_in(view.shape().columns());
    Indices tile(rows.count * columns.count);
    view.read_tile(rows, columns, reinterpret_cast<std::byte*>(tile.data()));
    for (size_t i = 0; i < tile.size(); ++i) {
      ASSERT_EQ(tile[i], expected[(rows.first + i / columns.count) * view.shape().columns() +
                                  columns.first + i % columns.count]);
    }
  }

 private:
  std::mt19937_64 random_{7};
};

TEST_F(Views, ASelectionHasTheElementsAtItsPositions) {
  for (size_t trial = 0; trial < 400; ++trial) {
    const Numbered whole(some_lengths(), 0, trial % 2 == 0);
    std::vector<Positions> axes;
    Indices expected{0};
    for (const size_t length : whole.shape().axes()) {
      Indices longer;
      axes.push_back(some_positions(length));
      for (const std::int32_t outer : expected) {
        for (const Positions::Run& run : axes.back().runs()) {
          for (size_t i = 0; i < run.count; ++i)
            longer.push_back(
                static_cast<std::int32_t>(static_cast<size_t>(outer) * length + run[i]));
        }
      }
      expected = std::move(longer);
    }
    const Selection selection(borrowed(whole), axes);
    ASSERT_NO_FATAL_FAILURE(expect_values(selection, expected)) << trial;
    EXPECT_EQ(selection.locate(expected.size() / 2),
              whole.locate(static_cast<size_t>(expected[expected.size() / 2])));
  }
}

TEST_F(Views, ALongListMayBeInAnyOrder) {
  Lengths list(40'000);
  for (size_t i = 0; i < list.size(); ++i)
    list[i] = i % 7 < 3 ? below(300'000) : list[i - 1] / 2 * 2 + i % 2;
  const Indices expected(list.begin(), list.end());
  const Numbered column({300'000});
  expect_values(Selection(borrowed(column), {Positions(list)}), expected);
  EXPECT_LT(column.calls, 400);
  const Numbered row({1, 300'000});
  expect_values(Selection(borrowed(row), {Positions::all(1), Positions(list)}), expected);
}

TEST_F(Views, ASelectionReadsRunsWholeAndNothingElse) {
  const Numbered maps({100, 90, 180}, 0, true);
  const Selection year(borrowed(maps), {Positions(Positions::Run{20, 10, 1}), Positions::all(90),
                                        Positions::all(180)});
  values_in(year, {0, year.shape().elements()});
  EXPECT_EQ(maps.calls, 1);
  EXPECT_EQ(std::exchange(maps.elements_read, 0), year.shape().elements());
  const Selection box(borrowed(maps),
                      {Positions(Positions::Run{99, 10, -9}), Positions(Positions::Run{50, 5, -1}),
                       Positions(Positions::Run{7, 9, 1})});
  values_in(box, {0, box.shape().elements()});
  EXPECT_EQ(maps.elements_read, box.shape().elements());
}

TEST_F(Views, ABoxDecodesOnlyItsChunksHoweverItIsRead) {
  // Of 6 x 4 x 4 chunks, the box meets 3 x 2 x 2.
  const test::Folder folder;
  std::filesystem::create_directory(folder / "t.zarr");
  folder.write("t.zarr/.zarray",
               R"({"zarr_format": 2, "shape": [12, 40, 128], "chunks": [2, 10, 32],
      "dtype": "<i4", "compressor": null, "filters": null, "fill_value": null, "order": "C"})");
  const auto maps = std::make_shared<Numbered>(Lengths{12, 40, 128});
  const auto run = [](size_t first, size_t count, std::ptrdiff_t step = 1) {
    return Positions(Positions::Run{first, count, step});
  };
  for (size_t i = 0; i < 96; ++i) {
    const Selection chunk(maps, {run(i / 16 * 2, 2), run(i / 4 % 4 * 10, 10), run(i % 4 * 32, 32)});
    const Indices values = values_in(chunk, {0, 640});
    folder.write("t.zarr/" + std::to_string(i / 16) + '.' + std::to_string(i / 4 % 4) + '.' +
                     std::to_string(i % 4),
                 {reinterpret_cast<const char*>(values.data()), chunk.bytes()});
  }
  const auto stored = std::make_shared<InputArray>(describe_files({folder / "t.zarr"}, {}));
  const std::vector axes{run(8, 5, -1), run(15, 10), run(20, 30)};
  const Selection box(stored, axes);
  const Indices expected = values_in(Selection(maps, axes), {0, 1500});
  EXPECT_EQ(values_in(box, {0, 1500}), expected);
  EXPECT_EQ(stored->bytes_read(), box.bytes());
  expect_values(box, expected);
  EXPECT_EQ(stored->cache().decoded(), 12);
  stored->cache().limit_to(1, 1);
  expect_values(box, expected);
}

TEST_F(Views, AConcatenationJoinsAlongAnyAxis) {
  for (size_t trial = 0; trial < 300; ++trial) {
    Lengths lengths = some_lengths();
    const size_t axis = below(lengths.size());
    std::vector<std::shared_ptr<const Source>> parts;
    for (std::int32_t part = 0; part < 3; ++part) {
      parts.push_back(std::make_shared<Numbered>(lengths, part * 1'000'000));
      lengths[axis] = below(6);
    }
    size_t turns = 1;
    for (size_t i = 0; i < axis; ++i) turns *= lengths[i];
    Indices expected;
    for (size_t turn = 0; turn < turns; ++turn) {
      for (const auto& part : parts) {
        const size_t count = part->shape().elements() / turns;
        for (const std::int32_t value : values_in(*part, {turn * count, count}))
          expected.push_back(value);
      }
    }
    const Concatenation joined(parts, axis);
    ASSERT_NO_FATAL_FAILURE(expect_values(joined, expected)) << trial;
    const Reshaped flipped(borrowed(joined),
                           Shape({joined.shape().columns(), joined.shape().rows()}));
    ASSERT_NO_FATAL_FAILURE(expect_values(flipped, expected)) << trial;
  }
}

}  // namespace
}  // namespace gpubatch::io
