#include "core/units.hpp"

#include "core/shape.hpp"
#include "core/text.hpp"
#include "support/errors.hpp"

namespace gpubatch {
namespace {

TEST(Units, CountsAreExact) {
  EXPECT_EQ(parse_count("1e12"), 1'000'000'000'000U);
  EXPECT_EQ(parse_count("2.50e2"), 250U);
  EXPECT_EQ(parse_count("1e+15"), 1'000'000'000'000'000U);
  EXPECT_EQ(parse_count("9.007199254740993e15"), 9'007'199'254'740'993U);
  EXPECT_EQ(parse_count("18446744073709551615"), UINT64_MAX);
  for (const char* text :
       {"", "-1", "1.5", "1e", "e3", "1e-3", "2e19", "0x10", "1 ", "1.2.3", "+"}) {
    EXPECT_REFUSED(parse_count(text), "not a whole number") << text;
  }
}

TEST(Units, SizesArePowersOf1024) {
  EXPECT_EQ(parse_size("4096"), 4096U);
  EXPECT_EQ(parse_size("512M"), 512 * mib);
  EXPECT_EQ(parse_size("1.5GiB"), 1536 * mib);
  EXPECT_EQ(parse_size("16gb"), 16 * gib);
  for (const char* text : {"", "M", "-1G", "1.5", "1X", "1Gx", "99999P", "1bb"}) {
    EXPECT_REFUSED(parse_size(text), "not a size") << text;
  }
}

TEST(Units, TimesAreNeverGuessed) {
  EXPECT_EQ(parse_duration("90s"), 90);
  EXPECT_EQ(parse_duration("1h30m"), 5400);
  EXPECT_EQ(parse_duration("01:30:00"), 5400);
  EXPECT_EQ(parse_duration("1-12:00:00"), 129600);
  EXPECT_EQ(parse_duration("0.5s"), 0.5);
  for (const char* text : {"90", "30:00"}) EXPECT_REFUSED(parse_duration(text), "ambiguous");
  for (const char* text : {"", "1h30", "30m1h", "1:60:00", "-5s", "soon"}) {
    EXPECT_REFUSED(parse_duration(text), "not a time") << text;
  }
}

TEST(Units, Formats) {
  EXPECT_EQ(format_size(1536 * mib), "1.5 GiB");
  EXPECT_EQ(format_size(12), "12 B");
  EXPECT_EQ(format_duration(0.0412), "41.2 ms");
  EXPECT_EQ(format_duration(5400), "1h30m");
  EXPECT_EQ(format_rate(52.14e9, "B"), "52.1 GB/s");
}

TEST(Shapes, FurtherAxesFlattenIntoColumns) {
  const Shape shape = parse_shape("6e4x28x28");
  EXPECT_EQ(shape.rows(), 60000U);
  EXPECT_EQ(shape.columns(), 784U);
  EXPECT_EQ(Shape().elements(), 1U);
  EXPECT_REFUSED(parse_shape("3x"), "not a shape");
  EXPECT_REFUSED(parse_shape("4294967296x4294967296"), "more than 2^59");
}

TEST(Words, NaturalOrder) {
  std::vector<std::string> names{
      "p10.npy", "p2.npy", "p02.npy", "p1x", "p", "q1", "p100000000000000000000"};
  std::sort(names.begin(), names.end(), natural_less);
  EXPECT_THAT(names, ::testing::ElementsAre("p", "p1x", "p02.npy", "p2.npy", "p10.npy",
                                            "p100000000000000000000", "q1"));
}

TEST(Words, SuggestsOnlyWhatIsNear) {
  EXPECT_EQ(did_you_mean("stast", {"cov", "stats"}), "; did you mean 'stats'?");
  EXPECT_EQ(did_you_mean("height", {"weight", "HEIGHT"}), "; did you mean 'HEIGHT'?");
  EXPECT_EQ(did_you_mean("banana", {"cov", "stats"}), "");
}

}  // namespace
}  // namespace gpubatch
