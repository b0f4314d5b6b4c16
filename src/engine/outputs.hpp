#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/options.hpp"
#include "io/output_array.hpp"

namespace gpubatch::engine {

struct OutputSpec {
  DType dtype;
  Shape shape;
  std::string option = "output";  ///< the option that names its file
  io::Labels labels{};
};

/// The arrays that a job writes, on rank 0. They appear together, once all are on disk.
class Outputs {
 public:
  /// With `keep_main`, the main output exists to be checked even if it has no file. With
  /// `kept`, its elements go into that file.
  Outputs(std::vector<OutputSpec> specs, const Options& options, bool keep_main,
          std::filesystem::path kept);

  [[nodiscard]] const std::vector<OutputSpec>& specs() const { return specs_; }
  /// Null if nobody wants that output.
  [[nodiscard]] const io::OutputArray* find(const std::string& option = "output") const;
  /// Starts the main output anew: for a list, whose length is known only at the end.
  void set_main_rows(size_t rows);

  void publish(ThreadPool& threads);

 private:
  void open(const OutputSpec& spec);

  std::vector<OutputSpec> specs_;
  const Options& options_;
  std::filesystem::path kept_;
  std::map<std::string, io::OutputArray> arrays_;
};

}  // namespace gpubatch::engine
