#pragma once

#include "core/array.hpp"
#include "core/thread_pool.hpp"
#include "io/output/element_file.hpp"
#include "io/output/fields.hpp"

namespace gpubatch::io {

/// An output's elements in the types that its file stores. Reading them throws InputError for a
/// value that its type cannot hold, and counts NaN and infinity.
class CastArray final : public Array {
 public:
  struct CastSource {
    const ElementFile& elements;
    const Shape& shape;
    const Labels& labels;
    const Fields& fields;
  };

  /// `name` is the file's, for messages.
  CastArray(const CastSource& source, const StoredTypes& types, std::string name,
            const ThreadPool& threads);

  [[nodiscard]] DType dtype() const override { return types_.dtype; }
  [[nodiscard]] const Shape& shape() const override { return source_.shape; }
  [[nodiscard]] const std::vector<std::string>& names() const override {
    return source_.labels.columns;
  }
  [[nodiscard]] std::string description() const override { return name_; }
  void read(Range elements, std::byte* to) const override;

  [[nodiscard]] ElementFile::Counts counts() const {
    return {.nans = non_finite_.nans, .infinities = non_finite_.infinities};
  }

 private:
  /// `count` elements of one type, which are `step` apart in the array.
  struct StridedRun {
    size_t first;
    size_t count;
    size_t step = 1;
  };

  void cast_fields(Range elements, const std::byte* from, std::byte* to) const;
  void cast_run(const StridedRun& run, Elements from, DType dtype, std::byte* to) const;
  [[noreturn]] void refuse(size_t index, const std::string& value, DType dtype) const;

  CastSource source_;
  const StoredTypes& types_;
  std::string name_;
  const ThreadPool& threads_;
  mutable NonFinite non_finite_;
};

}  // namespace gpubatch::io
