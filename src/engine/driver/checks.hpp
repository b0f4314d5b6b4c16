#pragma once

#include <optional>

#include "engine/driver/record.hpp"
#include "engine/model/comparison.hpp"
#include "engine/sinks/outputs.hpp"

namespace gpubatch::engine {

/// --verify and --expect, on rank 0.
class Checks {
 public:
  explicit Checks(const Job& job) : job_(job) {}

  /// Refuses an --expect that is not there now, and not after the work.
  void require_expected_file() const;
  /// If that is the main output, reads the header of the expected array and compares the shapes.
  /// An output with no rows is a list whose length is not yet known.
  void foresee(const OutputSpec& output);
  /// As Runner::reference.
  void reference(const std::function<void(Comparison&)>& compare, const Outputs& outputs,
                 const Answer& answer);
  /// Notes each verdict in the record, and returns the first complaint.
  std::optional<std::string> finish(const CommandLine& command, const Outputs& outputs,
                                    const Answer& answer, Record& record);

  /// What references have taken.
  [[nodiscard]] double seconds() const { return seconds_; }

 private:
  [[nodiscard]] Comparison new_comparison(const Outputs& outputs, const Answer& answer) const;
  [[nodiscard]] Comparison compare_with_expected(const Outputs& outputs,
                                                 const Answer& answer) const;

  const Job& job_;
  std::optional<io::Manifest> expected_;
  std::optional<Comparison> verified_;
  double seconds_ = 0;
};

}  // namespace gpubatch::engine
