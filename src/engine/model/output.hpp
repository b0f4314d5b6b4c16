#pragma once

#include <string>
#include <utility>

#include "engine/model/runner.hpp"

namespace gpubatch::engine {

/// Where an algorithm is to put one of its results. The caller chooses the place, and the algorithm
/// the type and shape.
class Output {
 public:
  /// One of the job's named outputs.
  explicit Output(std::string name) : name_(std::move(name)) {}

  /// Gives what goes in Pass::arrays, Runner::reserve or Runner::write_list. Collective.
  OutputSpec open(Runner& /*runner*/, DType dtype, Shape shape, io::Labels labels = {}) {
    return {dtype, std::move(shape), name_, std::move(labels)};
  }

 private:
  std::string name_;
};

}  // namespace gpubatch::engine
