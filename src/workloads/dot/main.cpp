#include <nlohmann/json.hpp>

#include "engine/workload.hpp"
#include "workloads/dot/dot.hpp"

namespace gpubatch::dot {
namespace {

class Dot final : public engine::WorkloadOf<Problem> {
 public:
  explicit Dot(const engine::Context& context)
      : context_(context),
        a_(context.inputs[0]),
        b_(context.inputs[1]),
        pair_bytes_(size_of(a_.dtype()) + size_of(b_.dtype())),
        tasks_(context.tasks_of(a_.shape().elements(), pair_bytes_)) {
    problem_ = {a_.dtype(), b_.dtype(), a_.shape().elements(), tasks_.part_size};
    engine::require_fit(same_table(a_.shape(), b_.shape()), a_, b_, "they need the same shape");
  }

  [[nodiscard]] engine::Plan plan() const override {
    const bool exact = !is_float(problem_.a) && !is_float(problem_.b);
    return {.tasks = tasks_.parts(),
            .operations = 2 * static_cast<double>(problem_.length),
            .outputs = {{exact ? DType::int64 : DType::float64, Shape()}},
            .partial_bytes =
                problem_.visit([]<class Number>(Number) { return sizeof(ProductSum<Number>); })};
  }

  [[nodiscard]] engine::Task task(size_t number) const override {
    return context_.elementwise(tasks_[number], pair_bytes_);
  }

  void merge(std::byte* left, const std::byte* right, ThreadPool& /*threads*/) const override {
    problem_.visit(
        [&]<class Number>(Number) { engine::add_into<ProductSum<Number>>(left, right); });
  }

  [[nodiscard]] Json finish(const engine::Results& results) const override {
    return problem_.visit([&]<class Number>(Number) -> Json {
      const auto& sum = *results.partial_as<ProductSum<Number>>();
      if (sum.overflows()) throw InputError("the dot product overflows int64");
      const auto value = sum.value();
      results.write(std::span(&value, 1));
      return {{"value", json_number(value)}};
    });
  }

  void reference(const engine::Results& /*results*/,
                 engine::Comparison& comparison) const override {
    io::ArrayValues a(a_);
    io::ArrayValues b(b_);
    engine::PlainSum sum = comparison.new_sum();
    for (size_t i = 0; i < problem_.length; ++i) sum.add(a[i], b[i]);
    comparison.expect_sum(0, sum);
  }

 private:
  const engine::Context& context_;
  const io::InputArray& a_;
  const io::InputArray& b_;
  size_t pair_bytes_;
  Split tasks_;
};

}  // namespace
}  // namespace gpubatch::dot

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program<dot::Dot>(
      {.name = "dot",
       .purpose = "The sum of the products of two arrays: in float64, or exact for integers.",
       .inputs = {"A", "B"}},
      argc, argv);
}
