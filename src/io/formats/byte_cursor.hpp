#pragma once

#include <algorithm>

#include "io/format.hpp"

namespace gpubatch::io {

/// Reads the fields of a binary header in turn, and refuses the file if they run past its end.
class ByteCursor {
 public:
  ByteCursor(const SourceFile& source, size_t offset)
      : source_(source), end_(source.file->stamp().bytes), offset_(offset) {}

  [[nodiscard]] size_t offset() const { return offset_; }
  [[nodiscard]] size_t left() const { return end_ - std::min(offset_, end_); }
  [[noreturn]] void refuse() const { source_.refuse("it is damaged or truncated"); }

  /// Valid until the next call.
  std::string_view take(size_t count) {
    if (count > left()) refuse();
    if (offset_ + count > buffer_offset_ + buffer_.size()) {
      buffer_ = source_.file->read_text(buffer_offset_ = offset_, std::max(count, 16 * kib));
    }
    offset_ += count;
    return std::string_view(buffer_).substr(offset_ - count - buffer_offset_, count);
  }

  void skip(size_t count) {
    if (count > left()) refuse();
    offset_ += count;
  }

  size_t big_endian(size_t bytes) {
    size_t number = 0;
    for (const char byte : take(bytes)) number = number << 8U | static_cast<unsigned char>(byte);
    return number;
  }

  size_t little_endian(size_t bytes) {
    return __builtin_bswap64(big_endian(bytes)) >> (64 - 8 * bytes);
  }

 private:
  const SourceFile& source_;
  size_t end_;
  size_t offset_;
  size_t buffer_offset_ = 0;
  std::string buffer_;
};

}  // namespace gpubatch::io
