#include "engine/record/checks.hpp"

#include <nlohmann/json.hpp>

namespace gpubatch::engine {

namespace {

void require_same_shape(const Shape& actual, const Shape& expected) {
  if (same_table(actual, expected)) return;
  throw Error("--expect: the shape is " + to_string(actual) + ", not " + to_string(expected),
              ExitStatus::check_failed);
}

}  // namespace

Checks::Checks(const Blueprint& blueprint, const Options& options, const Settings& settings)
    : workload_(*blueprint.workload),
      rtol_(settings.rtol.value_or(blueprint.plan.tolerance)),
      verify_(options.has("verify")) {
  if (!options.has("expect")) return;
  const OutputSpec& output = blueprint.plan.outputs.front();
  expected_ =
      io::describe_file(options.text("expect"),
                        {.dtype = output.dtype, .shape = output.shape, .rows_from_size = true});
  // Only the length of a list is not known before the work.
  if (blueprint.plan.yield != Yield::matches) require_same_shape(output.shape, expected_->shape);
}

std::optional<std::string> Checks::run(const Results& results, Json& record) const {
  std::optional<std::string> complaint;
  const auto check = [&](const std::string& name, const auto& compare) {
    Comparison comparison(*results.outputs.find(), rtol_);
    compare(comparison);
    record["checks"][name] = {{"passed", comparison.passed()},
                              {"compared", comparison.compared()},
                              {"worst_error", json_number(comparison.worst_error())},
                              {"rtol", rtol_}};
    if (!comparison.passed() && !complaint) complaint = "--" + name + ": " + comparison.complaint();
  };
  if (verify_) {
    check("verify", [&](Comparison& comparison) { workload_.reference(results, comparison); });
  }
  if (expected_) {
    require_same_shape(results.outputs.find()->shape(), expected_->shape);
    check("expect", [&](Comparison& comparison) {
      if (expected_->shape.elements() > 0) comparison.expect_array(io::InputArray({*expected_}));
    });
  }
  return complaint;
}

}  // namespace gpubatch::engine
