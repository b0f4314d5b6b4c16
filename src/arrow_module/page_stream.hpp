#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/result.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "arrow_module/module.hpp"
#include "core/arithmetic.hpp"

namespace gpubatch::io::parquet_module {

/// The pages of a column from any one on, after its dictionary. Arrow can only read a column from
/// its first page, which would leave a large row group to one thread.
class PageStream final : public arrow::io::InputStream {
 public:
  PageStream(int descriptor, Range dictionary, Range pages)
      : descriptor_(descriptor), part_(dictionary), next_part_(pages) {}

  /// Where the header that was looked at last begins.
  [[nodiscard]] size_t header_offset() const { return header_offset_; }
  /// Arrow passes over a page by reading it. After this, that read moves no bytes.
  void expect_skip() { skips_ = true; }

  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override {
    return static_cast<int64_t>(part_.first);
  }

  arrow::Result<std::string_view> Peek(int64_t count) override {
    peeked_.resize(available(count));
    header_offset_ = part_.first;
    ARROW_RETURN_NOT_OK(fetch(peeked_.data(), peeked_.size()));
    return std::string_view(peeked_);
  }

  arrow::Result<int64_t> Read(int64_t count, void* to) override {
    const size_t bytes = available(count);
    if (to != nullptr) ARROW_RETURN_NOT_OK(fetch(static_cast<char*>(to), bytes));
    part_ = {part_.first + bytes, part_.count - bytes};
    return static_cast<int64_t>(bytes);
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t count) override {
    const int64_t bytes = std::exchange(skips_, false) ? 0 : static_cast<int64_t>(available(count));
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                          arrow::AllocateBuffer(bytes, page_pool()));
    ARROW_RETURN_NOT_OK(Read(count, bytes == 0 ? nullptr : buffer->mutable_data()));
    return buffer;
  }

 private:
  size_t available(int64_t count) {
    if (part_.count == 0) part_ = std::exchange(next_part_, {});
    return std::min(static_cast<size_t>(count), part_.count);
  }

  [[nodiscard]] arrow::Status fetch(char* to, size_t bytes) const {
    for (size_t done = 0; done < bytes;) {
      const ssize_t count =
          pread(descriptor_, to + done, bytes - done, static_cast<off_t>(part_.first + done));
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0)
        return arrow::Status::IOError(count < 0 ? std::generic_category().message(errno)
                                                : "it ends too soon");
      done += static_cast<size_t>(count);
    }
    return arrow::Status::OK();
  }

  int descriptor_;
  Range part_;
  Range next_part_;
  size_t header_offset_ = 0;
  bool skips_ = false;
  std::string peeked_;
};

}  // namespace gpubatch::io::parquet_module
