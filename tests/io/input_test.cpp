#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <numeric>
#include <random>

#include "io/formats/npy.hpp"
#include "io/input_array.hpp"
#include "support/arrays.hpp"
#include "support/errors.hpp"
#include "support/folder.hpp"

namespace gpubatch::io {
namespace {

using test::TestArray;
using ::testing::ElementsAre;

std::string npy_with(const std::string& header, const std::string& data) {
  return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header + data;
}

class Input : public ::testing::Test {
 protected:
  [[nodiscard]] InputArray open(const std::string& pattern, const ReadOptions& layout = {}) const {
    return InputArray(describe_files({folder / pattern}, layout));
  }
  test::Folder folder;
};

TEST_F(Input, WritesTheHeaderThatNumPyDoes) {
  const std::string header = npy_header(DType::float32, Shape({2, 3}));
  EXPECT_EQ(header.size(), 128U);
  EXPECT_EQ(header.substr(0, 10), std::string("\x93NUMPY\1\0v\0", 10));
  EXPECT_EQ(header.substr(10, 59), "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }");
}

TEST_F(Input, ReadsBigEndianAndFortranOrderFromAnyElement) {
  std::string data;
  for (const int value : {0, 6, 3, 9, 1, 7, 4, 10, 2, 8, 5, 11})
    data += {'\0', static_cast<char>(value)};
  folder.write("a.npy",
               npy_with("{'shape': (2L, 2, 3), 'descr': '>i2', 'fortran_order': True}", data));
  std::vector<std::int16_t> values(8);
  open("a.npy").read({3, 8}, reinterpret_cast<std::byte*>(values.data()));
  EXPECT_THAT(values, ElementsAre(3, 4, 5, 6, 7, 8, 9, 10));
}

TEST_F(Input, ReadsTilesOfLargeFortranOrderShards) {
  constexpr size_t rows = 9001;  // more than one block of the transposition, both ways
  constexpr size_t width = 37;
  for (const size_t shard : {0U, 1U}) {
    std::vector<std::uint32_t> stored(rows * width);
    for (size_t i = 0; i < stored.size(); ++i) {
      stored[i] = static_cast<std::uint32_t>((shard * rows + i % rows) * width + i / rows);
    }
    folder.write(fmt::format("a{}.npy", shard),
                 npy_with("{'shape': (9001, 37), 'descr': '<u4', 'fortran_order': True}",
                          {reinterpret_cast<const char*>(stored.data()), 4 * stored.size()}));
  }
  std::vector<std::uint32_t> tile(size_t{17000} * 33);
  open("a*.npy").read_tile({5, 17000}, {3, 33}, reinterpret_cast<std::byte*>(tile.data()));
  for (size_t i = 0; i < tile.size(); ++i) ASSERT_EQ(tile[i], (5 + i / 33) * width + 3 + i % 33);
  open("a*.npy").read({20, tile.size()}, reinterpret_cast<std::byte*>(tile.data()));
  for (size_t i = 0; i < tile.size(); ++i) ASSERT_EQ(tile[i], 20 + i);
}

TEST_F(Input, NamesWhatIsWrongWithAnNpyFile) {
  const auto with_type = [](const std::string& type) {
    return npy_with("{'descr': " + type + ", 'fortran_order': False, 'shape': (1,)}", "12345678");
  };
  const std::string good = with_type("'<f8'");
  const std::vector<std::pair<std::string, std::string>> cases{
      {with_type("'|O'"), "pickled"},
      {with_type("'<c8'"), "complex"},
      {with_type("[('a', '<f8')]"), "structured"},
      {with_type("'<f8"), "a.npy: "},
      {good.substr(0, 30), "ends inside"},
      {good.substr(0, good.size() - 1), "needs"},
      {good + "x", "needs"},
      {std::string("\x93NUMPY\2\0\1\0\1\0", 12), "the limit is 65536"},
      {"hello", "does not begin like"},
      {npy_with("{'descr': '<f8'}", ""), "damaged"}};
  for (const auto& bad : cases) {
    folder.write("a.npy", bad.first);
    EXPECT_REFUSED(open("a.npy"), bad.second);
  }
}

TEST_F(Input, RawFilesMustFitTheirShape) {
  folder.write("a.bin", std::string(28, 'x'));
  EXPECT_EQ(open("a.bin", {.dtype = DType::float32, .shape = {}}).shape(), Shape({7}));
  EXPECT_EQ(open("a.bin", {DType::int16, Shape({1, 3}), true, 4}).shape(), Shape({4, 3}));
  EXPECT_REFUSED(open("a.bin"), "give --dtype");
  EXPECT_REFUSED(open("a.bin", {DType::float32, Shape({2, 4})}),
                 "holds 28 bytes, but --shape 2x4 of float32 needs 32");
  EXPECT_REFUSED(open("a.bin", {DType::float32, Shape({1, 4}), true}), "no whole number of rows");
  EXPECT_REFUSED(open("a.bin", {DType::uint8, {}, false, 29}), "fewer than --offset");
  EXPECT_REFUSED(open("a.bin", {DType::uint8, {}, false, 28}), "holds no values");
}

TEST_F(Input, AShapeMayCountTheRowsOfEachFileOrOfAll) {
  folder.write("a.bin", "123456");
  folder.write("b.bin", "123456");
  EXPECT_EQ(open("*.bin", {DType::uint8, Shape({2, 3})}).shape(), Shape({4, 3}));
  EXPECT_EQ(open("*.bin", {DType::uint8, Shape({4, 3})}).shape(), Shape({4, 3}));
  EXPECT_REFUSED(open("*.bin", {DType::uint8, Shape({3, 3})}), "fits neither");
}

TEST_F(Input, JoinsManyFilesInNaturalOrder) {
  const TestArray whole = TestArray::random(DType::float32, {300, 2});
  for (size_t file = 0; file < 150; ++file) {  // more than are kept open, and some empty
    folder.write(fmt::format("p{}.npy", 2 * file), whole.rows({2 * file, 2}).npy());
    folder.write(fmt::format("p{}.npy", 2 * file + 1), whole.rows({0, 0}).npy());
  }
  const InputArray array = open("p*.npy");
  std::string bytes(array.bytes(), '\0');
  array.read({0, 600}, reinterpret_cast<std::byte*>(bytes.data()));
  EXPECT_EQ(bytes, whole.raw());
  EXPECT_EQ(array.locate(23), folder / "p10.npy, row 1, column 1");

  folder.write("p77.npy", TestArray::random(DType::float32, {1, 3}).npy());
  EXPECT_REFUSED(open("p*.npy"), "p77.npy has 3 columns");
  EXPECT_REFUSED(open("q*.npy"), "no file matches");
}

TEST_F(Input, ReadsFilesFromOtherWriters) {
  const auto path = test::public_data("npy");
  if (!path) GTEST_SKIP() << "GPUBATCH_TEST_DATA has no npy folder";
  const auto count_to = [](size_t count) {
    test::Values values(count);
    std::iota(values.begin(), values.end(), 0);
    return values;
  };
  const test::Values transposed{0, 2, 4, 1, 3, 5};
  const std::map<std::string, TestArray> expected{
      {"data_float32_2x3_corder", {DType::float32, {2, 3}, count_to(6)}},
      {"data_float32_2x3_forder", {DType::float32, {2, 3}, transposed}},
      {"data_float32_6x1_corder", {DType::float32, {6, 1}, count_to(6)}},
      {"data_float32_scalar_corder", {DType::float32, {}, {42}}},
      {"data_float64_2x3_corder", {DType::float64, {2, 3}, count_to(6)}},
      {"data_float64_2x3x4_corder", {DType::float64, {2, 3, 4}, count_to(24)}},
      {"data_int32_2x3_corder", {DType::int32, {2, 3}, count_to(6)}},
      {"data_int32_2x3_forder", {DType::int32, {2, 3}, transposed}},
      {"data_int64_2x3_corder", {DType::int64, {2, 3}, count_to(6)}},
      {"data_uint64_6x1_corder", {DType::uint64, {6, 1}, count_to(6)}},
      {"data_uint8_2x3_corder", {DType::uint8, {2, 3}, count_to(6)}},
      {"nans_inf", {DType::float64, {4}, {NAN, -HUGE_VALL, 0, HUGE_VALL}}},
      {"python3", {DType::float64, {2}, {1, 1}}},
      {"win64python2", {DType::float64, {2}, {1, 1}}}};
  size_t checked = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(*path)) {
    const auto known = expected.find(entry.path().stem());
    if (known == expected.end()) continue;
    EXPECT_EQ(TestArray::load(entry.path()).npy(), known->second.npy()) << entry.path();
    ++checked;
  }
  EXPECT_EQ(checked, expected.size());
  EXPECT_REFUSED(TestArray::load(*path + "/numpy/py3-objarr.npy"), "pickled");
}

TEST_F(Input, AnyNpyVersionOrderAndChoiceOfColumnsReadsBackFromAnyElement) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const DType dtype = test::npy_dtypes()[seed % test::npy_dtypes().size()];
    const size_t size = size_of(dtype);
    const std::vector<size_t> axes{1 + random() % 50, 1 + random() % 4, 1 + random() % 3};
    const size_t columns = axes[1] * axes[2];
    const std::string plain = TestArray::random(dtype, axes, 0, 50, seed).raw();
    const bool big_endian = random() % 2 == 0;
    const bool fortran = random() % 2 == 0;
    std::string data(plain.size(), '\0');
    for (size_t i = 0; i < plain.size() / size; ++i) {
      const size_t turned = (i % axes[2] * axes[1] + i % columns / axes[2]) * axes[0] + i / columns;
      std::string element = plain.substr(i * size, size);
      if (big_endian) std::reverse(element.begin(), element.end());
      data.replace((fortran ? turned : i) * size, size, element);
    }
    std::string file = npy_with(
        fmt::format("{{'descr':'{}{}{}','fortran_order':{},'shape':({})}}", big_endian ? '>' : '<',
                    kind_of(dtype), size, fortran ? "True" : "False", fmt::join(axes, ",")),
        data);
    file[6] = static_cast<char>(1 + random() % 3);
    if (file[6] > 1) file.insert(10, 2, '\0');
    folder.write("a.npy", file);

    ReadOptions layout;
    std::string expected = plain;
    if (random() % 2 == 0) {
      const std::array picks{random() % columns, random() % columns};
      layout.columns = fmt::format("{}", fmt::join(picks, ","));
      expected.clear();
      for (size_t i = 0; i < 2 * axes[0]; ++i)
        expected += plain.substr((i / 2 * columns + picks[i % 2]) * size, size);
    }
    const size_t first = random() % (expected.size() / size);
    const size_t count = 1 + random() % (expected.size() / size - first);
    std::string read(count * size, '\0');
    open("a.npy", layout).read({first, count}, reinterpret_cast<std::byte*>(read.data()));
    ASSERT_EQ(read, expected.substr(first * size, count * size));
  }
}

TEST_F(Input, AnyHexLinesReadBackAsTheirNumbers) {
  for (unsigned seed = 0; seed < 50; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<std::uint64_t> codes(1 + random() % 100);
    std::string text;
    for (std::uint64_t& code : codes) {
      code = random();
      text += fmt::format("{}{:016x}{}", seed % 2 == 0 ? "0x" : "", code,
                          seed % 3 == 0 ? "\r\n" : "\n");
    }
    folder.write("a.hex", text.substr(0, text.size() - (seed % 5 == 0 ? 1 : 0)));
    ReadOptions layout;
    layout.text_is_hex = true;
    std::vector<std::uint64_t> read(codes.size());
    open("a.hex", layout).read({0, 8 * read.size()}, reinterpret_cast<std::byte*>(read.data()));
    ASSERT_EQ(read, codes) << seed;
  }
}

}  // namespace
}  // namespace gpubatch::io
