#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "io/source.hpp"

// Sources that rearrange others as they are read, with no kernel and no copy of the whole. The
// caller gives their labels.
namespace gpubatch::io {

/// Positions along one axis, in any order and with any repeats. They are held as evenly spaced
/// runs, so a slice takes no memory however long it is.
class Positions {
 public:
  struct Run {
    size_t first;
    size_t count;
    std::ptrdiff_t step = 1;
    size_t place = 0;  ///< How many positions come before it.

    [[nodiscard]] size_t operator[](size_t i) const {
      return first + i * static_cast<size_t>(step);
    }
  };

  Positions() = default;
  /// A negative step goes backwards, and a step of 0 repeats one position.
  explicit Positions(Run run) { append(run); }
  explicit Positions(const std::vector<size_t>& list);
  static Positions all(size_t length) { return Positions(Run{0, length}); }

  void append(Run run);

  [[nodiscard]] size_t size() const {
    return runs_.empty() ? 0 : runs_.back().place + runs_.back().count;
  }
  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }
  /// What is left of a run from the position at `place` on.
  [[nodiscard]] Run run_from(size_t place) const;

 private:
  std::vector<Run> runs_;
};

/// Some positions along each axis of a source, as numpy.ix_ takes them. It reads runs whole, and
/// passes over what lies between them unless that is less than a page.
class Selection final : public DerivedSource {
 public:
  /// `axes` has an entry for each axis of the source.
  Selection(std::shared_ptr<const Source> whole, std::vector<Positions> axes, Labels labels = {});

  void read(Range elements, std::byte* to) const override;
  void read_tile(Range rows, Range columns, std::byte* to) const override;
  [[nodiscard]] bool reads_tiles_cheaply() const override { return whole_->reads_tiles_cheaply(); }
  [[nodiscard]] std::string locate(size_t element) const override;
  [[nodiscard]] std::string locate_row(size_t row) const override;
  [[nodiscard]] std::vector<const InputArray*> files() const override { return whole_->files(); }

 private:
  /// As Positions::run_from, over the flattened columns.
  [[nodiscard]] Positions::Run columns_from(size_t column) const;
  void gather(const Positions& rows, const Positions& columns, std::byte* to, size_t pitch) const;

  std::shared_ptr<const Source> whole_;
  std::vector<Positions> axes_;
  size_t band_rows_ = SIZE_MAX;  ///< The rows whose decoded chunks can be counted on to stay.
};

/// Sources of one type, end to end along an axis. Their other axes have the same lengths.
class Concatenation final : public DerivedSource {
 public:
  Concatenation(std::vector<std::shared_ptr<const Source>> parts, size_t axis, Labels labels = {});

  void read(Range elements, std::byte* to) const override;
  void read_tile(Range rows, Range columns, std::byte* to) const override;
  [[nodiscard]] bool reads_tiles_cheaply() const override;
  [[nodiscard]] std::string locate(size_t element) const override;
  [[nodiscard]] std::string locate_row(size_t row) const override;
  [[nodiscard]] std::vector<const InputArray*> files() const override;

 private:
  /// The part that holds an offset into the period.
  [[nodiscard]] size_t part_at(size_t offset) const;
  /// How many of a part's elements come before this one of the whole.
  [[nodiscard]] size_t elements_before(size_t part, size_t element) const;

  std::vector<std::shared_ptr<const Source>> parts_;
  size_t axis_;
  /// In row order, the parts take turns. This is where the turn of each starts, and then the
  /// period.
  std::vector<size_t> starts_{0};
};

/// The elements of a source, in their order, under another shape or other labels.
class Reshaped final : public DerivedSource {
 public:
  Reshaped(std::shared_ptr<const Source> whole, Shape shape, Labels labels = {});

  void read(Range elements, std::byte* to) const override { whole_->read(elements, to); }
  void read_tile(Range rows, Range columns, std::byte* to) const override;
  [[nodiscard]] bool reads_tiles_cheaply() const override { return whole_->reads_tiles_cheaply(); }
  [[nodiscard]] std::string locate(size_t element) const override {
    return whole_->locate(element);
  }
  [[nodiscard]] std::string locate_row(size_t row) const override {
    return whole_->locate_row(row * shape().columns() / whole_->shape().columns());
  }
  [[nodiscard]] std::vector<const InputArray*> files() const override { return whole_->files(); }

 private:
  std::shared_ptr<const Source> whole_;
};

}  // namespace gpubatch::io
