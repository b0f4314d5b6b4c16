#pragma once

#include "engine/model/pass.hpp"
#include "io/source.hpp"

namespace gpubatch::engine {

/// An output that later passes read. Once it is written, any rank may read any of it, in a pass or
/// between passes. One that is written inside an iteration of a loop lasts only for that iteration,
/// because a resumed loop does not repeat it.
class Intermediate : public io::DerivedSource {
 public:
  /// The option in its spec. Settings::wants() is true of it.
  static constexpr const char* option = "intermediate";

  Intermediate(DType dtype, Shape shape, io::Labels labels)
      : DerivedSource(dtype, std::move(shape), std::move(labels), "an intermediate result") {}

  /// Goes in Pass::arrays, Runner::reserve or Runner::write_list, as a named output's does.
  [[nodiscard]] OutputSpec spec() {
    return {.dtype = dtype(), .shape = shape(), .option = option, .intermediate = this};
  }

  /// For the engine, during the pass that writes it. May be called from many threads.
  virtual void write_tile(Range rows, Range columns, const std::byte* from) = 0;
};

}  // namespace gpubatch::engine
