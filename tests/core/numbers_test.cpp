#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "core/dtype.hpp"
#include "core/json.hpp"
#include "core/philox.hpp"
#include "support/folder.hpp"

namespace gpubatch {
namespace {

float half_by_definition(unsigned bits) {
  const auto exponent = static_cast<int>(bits >> 10U);
  const auto fraction = static_cast<float>(bits & 1023U);
  return exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
}

TEST(Half, EveryFiniteValueConvertsAndEveryTieRoundsToEven) {
  for (std::uint16_t bits = 0; bits < 0x7c00; ++bits) {
    const float value = half_by_definition(bits);
    ASSERT_EQ(to_float(Half{bits}), value);
    ASSERT_EQ(to_half(-value).bits, bits | 0x8000U);
    const float tie = (value + half_by_definition(bits + 1U)) / 2;
    ASSERT_EQ(to_half(tie).bits, bits + bits % 2);
    ASSERT_EQ(to_half(std::nextafter(tie, 0.0F)).bits, bits);
    ASSERT_EQ(to_half(std::nextafter(tie, INFINITY)).bits, bits + 1);
  }
  EXPECT_EQ(to_float(Half{0xfc00}), -INFINITY);
  EXPECT_TRUE(std::isnan(to_float(to_half(NAN))));
}

TEST(JsonNumbers, RoundTrip) {
  const double awkward = 0.1 + 0.2;
  EXPECT_EQ(Json::parse(to_text(json_number(awkward))).get<double>(), awkward);
  EXPECT_EQ(json_number(Int128{UINT64_MAX}).dump(), "18446744073709551615");
  EXPECT_EQ(json_number(-HUGE_VAL), "-inf");
  EXPECT_TRUE(json_number(std::nan("")).is_null());
}

TEST(Philox, MatchesTheKnownAnswerForZero) {
  const PhiloxWords words = philox(0, 0);
  EXPECT_EQ(words.v[0], 0x6627e8d5U);
  EXPECT_EQ(words.v[3], 0x9b00dbd8U);
}

TEST(Philox, MatchesPublishedVectors) {
  const auto path = test::public_data("random123/kat_vectors");
  if (!path) GTEST_SKIP() << "GPUBATCH_TEST_DATA has no random123/kat_vectors";
  std::ifstream file(*path);
  int checked = 0;
  for (std::string line; std::getline(file, line);) {
    std::istringstream fields(line);
    std::string name;
    int rounds = 0;
    if (!(fields >> name >> rounds) || name != "philox4x32" || rounds != 10) continue;
    std::array<std::uint64_t, 6> given{};  // The counter's four words, and then the key's two.
    std::array<std::uint32_t, 4> expected{};
    for (auto& word : given) fields >> std::hex >> word;
    for (auto& word : expected) fields >> word;
    const auto pair_at = [&](size_t i) { return given.at(i + 1) << 32U | given.at(i); };
    EXPECT_EQ(std::to_array(philox(pair_at(4), pair_at(0), pair_at(2)).v), expected) << line;
    ++checked;
  }
  EXPECT_GE(checked, 3);
}

}  // namespace
}  // namespace gpubatch
