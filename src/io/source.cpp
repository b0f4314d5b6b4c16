#include "io/source.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "io/input_array.hpp"

namespace gpubatch::io {
namespace {

class SourceReader final : public Reader {
 public:
  explicit SourceReader(const Source& source)
      : Reader(source.dtype(), source.shape().columns()), source_(source) {}

  void read(Range elements, std::byte* to) const override { source_.read(elements, to); }

 private:
  const Source& source_;
};

}  // namespace

void Source::read_tile(Range rows, Range columns, std::byte* to) const {
  if (rows.count > 0 && columns.count > 0) SourceReader(*this).read_tile(rows, columns, to);
}

std::string Source::description() const {
  return fmt::format("{} ({} of {})", name(), to_string(shape()), name_of(dtype()));
}

std::string Source::locate(size_t element) const {
  const size_t column = element % shape().columns();
  return fmt::format("{}, column {}{}", locate_row(element / shape().columns()), column,
                     column < names().size() ? " ('" + names()[column] + "')" : "");
}

std::string Source::locate_row(size_t row) const { return fmt::format("{}, row {}", name(), row); }

MemorySource::MemorySource(DType dtype, Shape shape, std::span<const std::byte> elements,
                           Labels labels, std::string name)
    : DerivedSource(dtype, std::move(shape), std::move(labels), std::move(name)),
      elements_(elements.begin(), elements.end()) {
  ensure(elements_.size() == bytes(), "an array's elements do not fit its shape");
}

void MemorySource::read(Range elements, std::byte* to) const {
  ensure(elements.end() <= shape().elements(), "a read is past the end of its array");
  const size_t size = size_of(dtype());
  std::copy_n(elements_.data() + elements.first * size, elements.count * size, to);
}

void require_settled_order(const Source& source) {
  for (const InputArray* input : source.files()) require_settled_order(input->manifest());
}

}  // namespace gpubatch::io
