#include <fmt/format.h>

#include <cmath>
#include <random>

#include "core/thread_pool.hpp"
#include "io/input_array.hpp"
#include "support/arrays.hpp"
#include "support/errors.hpp"
#include "support/folder.hpp"

#if GPUBATCH_WITH_HDF5
#include <hdf5.h>
#endif

namespace gpubatch::io {
namespace {

#if GPUBATCH_WITH_HDF5

using ::testing::ElementsAre;
using ::testing::IsNan;

struct Variable {
  hid_t type;
  std::vector<hsize_t> axes;
  std::vector<double> values;
  std::vector<hsize_t> chunk{};
  std::vector<std::pair<std::string, double>> attributes{};
  std::optional<double> fill{};
  hsize_t user_block = 0;
};

class Hdf5 : public ::testing::Test {
 protected:
  /// Writes the dataset /x.
  void save(const std::string& name, const Variable& variable) const {
    std::vector<hid_t> ids;
    const auto own = [&](hid_t id) { return ids.emplace_back(id); };
    const auto require = [](herr_t status) { ensure(status >= 0, "cannot write an HDF5 fixture"); };
    const int rank = static_cast<int>(variable.axes.size());
    const hid_t creation = own(H5Pcreate(H5P_FILE_CREATE));
    require(H5Pset_userblock(creation, variable.user_block));
    const hid_t file = own(H5Fcreate((folder / name).c_str(), H5F_ACC_EXCL, creation, H5P_DEFAULT));
    const hid_t layout = own(H5Pcreate(H5P_DATASET_CREATE));
    if (!variable.chunk.empty()) {
      require(H5Pset_chunk(layout, rank, variable.chunk.data()));
      require(H5Pset_shuffle(layout));
      require(H5Pset_deflate(layout, 1));
    }
    if (variable.fill) require(H5Pset_fill_value(layout, H5T_NATIVE_DOUBLE, &*variable.fill));
    const hid_t space = own(H5Screate_simple(rank, variable.axes.data(), nullptr));
    const hid_t dataset =
        own(H5Dcreate2(file, "x", variable.type, space, H5P_DEFAULT, layout, H5P_DEFAULT));
    if (!variable.values.empty()) {
      require(H5Dwrite(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                       variable.values.data()));
    }
    for (const auto& [key, value] : variable.attributes) {
      const hid_t attribute = own(H5Acreate2(dataset, key.c_str(), H5T_NATIVE_DOUBLE,
                                             own(H5Screate(H5S_SCALAR)), H5P_DEFAULT, H5P_DEFAULT));
      require(H5Awrite(attribute, H5T_NATIVE_DOUBLE, &value));
    }
    for (const hid_t id : ids) require(H5Idec_ref(id));
  }

  [[nodiscard]] InputArray open(const std::string& name) const {
    return InputArray(describe_files({folder / name}, layout_));
  }

  [[nodiscard]] std::vector<double> values(const std::string& name) const {
    const InputArray array = open(name);
    ArrayValues stored(array);
    std::vector<double> all(array.shape().elements());
    for (size_t i = 0; i < all.size(); ++i) all[i] = static_cast<double>(stored[i]);
    return all;
  }

  test::Folder folder;
  ReadOptions layout_;
};

TEST_F(Hdf5, AnyRangeOfAnyLayoutReadsBackFromManyThreads) {
  ThreadPool threads(3);
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    Variable variable{seed % 2 == 0 ? H5T_STD_I32LE : H5T_STD_I32BE, {}, {}};
    variable.user_block = seed % 4 == 0 ? 512 : 0;
    size_t size = 1;
    for (size_t axis = 0; axis < seed % 5; ++axis) {
      size *= variable.axes.emplace_back(1 + random() % 7);
      if (seed % 3 == 0) variable.chunk.push_back(1 + random() % variable.axes.back());
    }
    for (size_t i = 0; i < size; ++i) variable.values.push_back(static_cast<double>(i + 1));
    const std::string name = std::to_string(seed) + ".h5";
    save(name, variable);
    const InputArray array = open(name + ":/x");
    ASSERT_EQ(array.dtype(), DType::int32);
    ASSERT_EQ(array.shape(), Shape({variable.axes.begin(), variable.axes.end()}));
    std::vector<std::int32_t> read(size);
    const Split parts{{0, size}, 1 + random() % size};
    threads.for_each(parts.parts(), [&](size_t i, size_t) {
      array.read(parts[i], reinterpret_cast<std::byte*>(&read[parts[i].first]));
    });
    ASSERT_TRUE(std::equal(read.begin(), read.end(), variable.values.begin()));
  }
}

TEST_F(Hdf5, PackedAndFilledVariablesAreDecoded) {
  save("a.nc",
       {H5T_STD_I16LE,
        {4},
        {2, -999, 4, 101},
        {2},
        {{"scale_factor", 0.5}, {"add_offset", 10}, {"_FillValue", -999}, {"valid_max", 100}}});
  // A range of floats on packed integers may be in either units, and is not applied.
  EXPECT_THAT(values("a.nc:/x"), ElementsAre(11, IsNan(), 12, 60.5));
  save("plain.nc", {H5T_STD_I16LE, {2}, {4, 101}, {}, {{"valid_max", 100}}});
  EXPECT_THAT(values("plain.nc:x"), ElementsAre(4, IsNan()));
  save("b.nc", {H5T_IEEE_F32LE, {2}, {0x1p66, 3}, {}, {{"missing_value", 0x1p66}}});
  EXPECT_THAT(values("b.nc:x"), ElementsAre(IsNan(), 3));
  constexpr double unwritten = 9.969209968386869e36;
  save("c.nc", {H5T_IEEE_F32LE, {2}, {1, unwritten}, {}, {}, unwritten});
  EXPECT_THAT(values("c.nc:/x"), ElementsAre(1, IsNan()));
}

TEST_F(Hdf5, ShardsJoinAndColumnsArePicked) {
  std::vector<double> expected;
  for (int i = 0; i < 12; ++i) {
    const double n = i;
    save(fmt::format("p{}.h5", i), {H5T_IEEE_F64LE, {1, 3}, {n, 0, -n}, {1, 2}});
    expected.insert(expected.end(), {-n, n});
  }
  layout_.columns = "2,0";
  EXPECT_EQ(values("p*.h5:/x"), expected);
}

TEST_F(Hdf5, NamesWhatItCannotRead) {
  save("a.h5", {H5T_IEEE_F64LE, {2}, {1, 2}});
  EXPECT_THAT(values("a.h5"), ElementsAre(1, 2));
  EXPECT_REFUSED(open("a.h5:/y"), "a.h5:/y: no such array; it has /x");
  folder.write("short.h5", folder.read("a.h5").substr(0, 700));
  EXPECT_REFUSED(open("short.h5:/x"), "truncated");
  save("text.h5", {H5T_C_S1, {2}, {}});
  EXPECT_REFUSED(open("text.h5:/x"), "it holds strings");
  save("blank.h5", {H5T_IEEE_F64LE, {2}, {}});
  EXPECT_REFUSED(open("blank.h5:/x"), "no values were ever written");
  save("wide.h5", {H5T_STD_I64LE, {2}, {0x1p60, -1}, {}, {{"_FillValue", -1}}});
  EXPECT_THAT(values("wide.h5:/x"), ElementsAre(0x1p60, IsNan()));
}

#else

TEST(Hdf5, ABuildWithoutItSaysSo) {
  const test::Folder folder;
  folder.write("a.h5", "\x89HDF\r\n\x1a\n");
  EXPECT_REFUSED(describe_files({folder / "a.h5:/x"}, {}), "this build has no HDF5");
}

#endif

}  // namespace
}  // namespace gpubatch::io
