#include "engine/driver/checks.hpp"

#include "core/simd.hpp"
#include "core/stopwatch.hpp"
#include "engine/driver/plain_run.hpp"
#include "engine/plan/budget.hpp"
#include "io/format.hpp"

namespace gpubatch::engine {
namespace {

void require_same_shape(const Shape& actual, const Shape& expected) {
  if (same_table(actual, expected)) return;
  throw Error("--expect: the shape is " + to_string(actual) + ", not " + to_string(expected),
              ExitStatus::check_failed);
}

}  // namespace

void Checks::require_expected_file() const {
  if (!job_.settings.expected) return;
  const std::string path = io::split_member(*job_.settings.expected).first;
  if (std::error_code absent; std::filesystem::is_directory(path, absent)) return;
  blaming_option("expect", [&] { File::open(path); });
}

void Checks::foresee(const OutputSpec& output) {
  hold_for_writing(job_, output);
  for (const io::InputArray& input : job_.inputs) {
    if (output.shape.rows() == input.shape().rows()) io::require_settled_order(input.manifest());
  }
  if (!job_.settings.expected || output.option != job_.settings.main_output) return;
  if (!expected_) {
    expected_ = blaming_option("expect", [&] {
      return io::describe_files({*job_.settings.expected},
                                {.dtype = job_.settings.output_dtype.value_or(output.dtype),
                                 .shape = output.shape,
                                 .rows_from_size = true});
    });
    // A grid is written with all its axes, where its shape has some as one.
    if (expected_->shape.axes().size() == output.labels.axes.size() &&
        expected_->shape.elements() == output.shape.elements() &&
        output.labels.axes.size() > output.shape.axes().size()) {
      expected_->shape = output.shape;
    }
  }
  if (output.shape.rows() > 0) require_same_shape(output.shape, expected_->shape);
}

Comparison Checks::new_comparison(const Outputs& outputs, const Answer& answer) const {
  // With no word from the workload, allow for a plain sum of billions of terms.
  double usual = 1e-9;
  for (const auto& [option, array] : outputs.all())
    usual = std::max(usual, tolerance_of(array.dtype()));
  return {outputs.find(job_.settings.main_output),
          job_.settings.rtol.value_or(answer.tolerance.value_or(usual))};
}

void Checks::reference(const std::function<void(Comparison&)>& compare, const Outputs& outputs,
                       const Answer& answer) {
  if (!job_.settings.verify) return;
  const Stopwatch clock;
  if (!verified_) verified_.emplace(new_comparison(outputs, answer));
  if (const auto* main = outputs.find(job_.settings.main_output)) verified_->turn_to(*main);
  const BaselineSimd other_code;
  compare(*verified_);
  seconds_ += clock.seconds();
}

Comparison Checks::compare_with_expected(const Outputs& outputs, const Answer& answer) const {
  const io::OutputArray* main = outputs.find(job_.settings.main_output);
  if (main == nullptr) throw InputError("--expect needs an output, and the workload wrote none");
  require_same_shape(main->shape(), expected_->shape);
  const double usual = new_comparison(outputs, answer).rtol();
  // The output is compared as it was worked out, and the known one may have been stored shorter.
  const DType stored = main->stored_dtype();
  Comparison comparison(main, job_.settings.rtol || stored == main->dtype()
                                  ? usual
                                  : std::max(usual, tolerance_of(stored)));
  if (expected_->shape.elements() > 0) comparison.expect_array(io::InputArray(*expected_));
  return comparison;
}

std::optional<std::string> Checks::finish(const CommandLine& command, const Outputs& outputs,
                                          const Answer& answer, Record& record) {
  std::optional<std::string> complaint;
  const auto note = [&](const std::string& name, const Comparison& comparison) {
    record.checks.push_back({name, comparison.passed(), comparison.compared(),
                             comparison.worst_error(), comparison.rtol()});
    if (!comparison.passed() && !complaint) complaint = "--" + name + ": " + comparison.complaint();
  };
  if (job_.settings.verify) {
    if (!verified_) {
      reference(
          [&](Comparison& with) { compare_with_plain_run(job_, command, outputs, answer, with); },
          outputs, answer);
    }
    note("verify", *verified_);
    if (verified_->compared() == 0) {
      record.checks.back().passed = false;
      complaint = "--verify compared no values, so it shows nothing";
    }
  }
  if (job_.settings.expected) note("expect", compare_with_expected(outputs, answer));
  return complaint;
}

}  // namespace gpubatch::engine
