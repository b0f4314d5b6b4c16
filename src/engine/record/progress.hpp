#pragma once

#include <string>

#include "core/stopwatch.hpp"

namespace gpubatch::engine {

/// Shows how far a job has come: a bar on a terminal, and an occasional line in a log.
class Progress {
 public:
  enum class Style { silent, bar, log };

  /// The rate is shown in `unit`, of which the whole job has `amount`.
  Progress(Style style, std::string program, double amount, std::string unit,
           double resumed_fraction = 0);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void show(double fraction);
  /// What to print at `seconds` into the stream; often nothing.
  std::string text_at(double fraction, double seconds);

 private:
  Style style_;
  std::string program_;
  double amount_;
  std::string unit_;
  double resumed_fraction_;
  double next_seconds_;
  bool bar_is_up_ = false;
  Stopwatch clock_;
};

}  // namespace gpubatch::engine
