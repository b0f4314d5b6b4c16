#include "cpu/strips.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

namespace gpubatch::cpu {
namespace {

// Small whole numbers, so that any order of adding them is exact.
TEST(Strips, GiveTheLowerTriangleExactlyAtEveryEdge) {
  if (!suits_strips(512, 1000)) GTEST_SKIP() << "there is no AVX-512";
  ThreadPool threads(3);
  const std::vector<std::pair<size_t, size_t>> shapes{{1, 1}, {7, 24}, {130, 41}, {513, 199}};
  for (const auto& [rows, columns] : shapes) {
    std::vector<double> x(rows * columns);
    for (size_t i = 0; i < x.size(); ++i) x[i] = static_cast<double>(i * i % 1009) - 500;
    std::vector<double> strips(size_of_strips(rows, columns), NAN);
    std::vector<double> twice(columns * (columns + 1) / 2 + 8);
    for (int turn = 0; turn < 2; ++turn)
      add_gram_by_strips({x.data(), rows, columns, columns}, strips.data(), twice.data(), threads);
    size_t next = 0;
    for (size_t i = 0; i < columns; ++i) {
      for (size_t j = 0; j <= i; ++j) {
        double sum = 0;
        for (size_t row = 0; row < rows; ++row) sum += x[row * columns + i] * x[row * columns + j];
        ASSERT_EQ(twice[next++], 2 * sum) << columns << " columns, at " << i << ", " << j;
      }
    }
    for (; next < twice.size(); ++next) ASSERT_EQ(twice[next], 0);
  }
}

}  // namespace
}  // namespace gpubatch::cpu
