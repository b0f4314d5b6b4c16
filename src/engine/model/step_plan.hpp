#pragma once

#include <optional>

#include "engine/model/box.hpp"
#include "io/source.hpp"

namespace gpubatch::engine {

/// The tiles that one step reads, computes and crops to get slices of any sources. Each is listed
/// once, and after those that it is made from.
class StepPlan {
 public:
  /// Where the elements of a crop lie in the tile that it is taken from.
  struct Strided {
    size_t offset = 0;
    Lengths lengths{};
    Lengths strides{};
  };
  struct Part {
    enum class Kind { read, compute, crop };

    Kind kind;
    const io::Source* source;
    Box box{};      ///< Empty for what was asked for as a slice.
    Slice slice{};  ///< Of a read, or of what was asked for as a slice.
    std::vector<size_t> from{};
    Strided crop{};
    std::optional<size_t> output{};  ///< Set if it is made in an output's buffer.

    [[nodiscard]] size_t size() const { return box.empty() ? slice.size() : size_of_box(box); }
    [[nodiscard]] size_t bytes() const { return size() * size_of(source->dtype()); }
  };

  // These give the number of the part that has exactly those elements.
  size_t add(const io::Source& source, const Slice& slice);
  size_t add(const io::Source& source, const Box& box);
  /// Has a part made in an output's buffer, or else copied there.
  void send_to_output(size_t part, size_t output);

  [[nodiscard]] const std::vector<Part>& parts() const { return parts_; }

 private:
  size_t add_once(Part part);
  size_t add_around(const io::Source& source, const Box& box);

  std::vector<Part> parts_;
};

}  // namespace gpubatch::engine
