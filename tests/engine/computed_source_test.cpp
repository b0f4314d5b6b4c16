#include "engine/model/computed_source.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>

#include "engine/model/step_plan.hpp"

namespace gpubatch::engine {
namespace {

/// Adds 1 to its argument, and insists on its grain.
class Increment final : public ComputedSource {
 public:
  Increment(const SharedSource& argument, Lengths own_grain)
      : ComputedSource(DType::int32, argument->shape().axes(), std::move(own_grain), {argument}, {},
                       "") {}

  [[nodiscard]] Box needs(size_t /*argument*/, const Box& box) const override { return box; }
  [[nodiscard]] std::string explain(size_t /*fault*/) const override { return {}; }
  [[nodiscard]] BoxKernel kernel(const KernelSetup& /*setup*/,
                                 const Demand& /*demand*/) const override {
    return [this](const BoxTile& result, const std::vector<BoxTile>& tiles, const Work&) {
      EXPECT_EQ(result.box, aligned_box(result.box, grain(), shape().axes()));
      const auto* from = tiles[0].as<std::int32_t>();
      std::transform(from, from + result.size(), result.as<std::int32_t>(),
                     [](std::int32_t value) { return value + 1; });
    };
  }
};

SharedSource numbered_source(const Shape& shape) {
  std::vector<std::int32_t> numbers(shape.elements());
  std::iota(numbers.begin(), numbers.end(), 0);
  return std::make_shared<io::MemorySource>(DType::int32, shape, std::as_bytes(std::span(numbers)));
}

TEST(ComputedSource, GivesAnyTileWhateverTheGrains) {
  std::mt19937 random(1);
  const auto below = [&](size_t end) { return random() % end; };
  const auto range_in = [&](size_t length) {
    const size_t first = below(length);
    return Range{first, 1 + below(length - first)};
  };
  for (int trial = 0; trial < 500; ++trial) {
    const auto lengths = [&, axes = 1 + below(5)] {
      Lengths all(axes);
      for (size_t& length : all) length = 1 + below(6);
      return all;
    };
    const Shape shape(lengths());
    const Increment source(std::make_shared<Increment>(numbered_source(shape), lengths()),
                           lengths());
    const Slice slice =
        Slice::of_tile(range_in(shape.rows()), range_in(shape.columns()), shape.columns());
    std::vector<std::int32_t> found(slice.size());
    source.read_tile({slice.first / slice.stride, slice.rows},
                     {slice.first % slice.stride, slice.columns},
                     reinterpret_cast<std::byte*>(found.data()));
    for (size_t i = 0; i < found.size(); ++i)
      ASSERT_EQ(static_cast<size_t>(found[i]), slice.index_of(i) + 2) << "trial " << trial;
  }
}

TEST(ComputedSource, IsComputedOnceForSlicesOfOneBox) {
  const Increment source(numbered_source(Shape({8, 10})), {8, 1});
  StepPlan plan;
  plan.add(source, Slice::of_rows({0, 7}, 10));
  plan.add(source, Slice::of_rows({1, 7}, 10));
  EXPECT_EQ(std::ranges::count(plan.parts(), StepPlan::Part::Kind::compute, &StepPlan::Part::kind),
            1);
  EXPECT_EQ(std::ranges::count(plan.parts(), StepPlan::Part::Kind::read, &StepPlan::Part::kind), 1);
}

}  // namespace
}  // namespace gpubatch::engine
