#include "io/read/wrapping.hpp"

#include <fmt/format.h>
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "io/read/codecs.hpp"

namespace gpubatch::io {
namespace {

/// Takes bytes off the front of `from`, puts them unpacked in `to`, and gives their number.
class Unwrapper {
 public:
  virtual ~Unwrapper() = default;
  virtual size_t step(std::span<std::byte>& from, std::span<std::byte> to) = 0;
  /// Whether the stream may end here.
  bool is_whole = false;
};

class Inflater final : public Unwrapper {
 public:
  explicit Inflater(bool is_gzip) {
    if (inflateInit2(&stream_, is_gzip ? 16 + MAX_WBITS : -MAX_WBITS) != Z_OK)
      throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() override { inflateEnd(&stream_); }

  size_t step(std::span<std::byte>& from, std::span<std::byte> to) override {
    if (is_whole) {  // Another member may follow, or a tape's padding.
      while (!from.empty() && from.front() == std::byte{0}) from = from.subspan(1);
      if (from.empty()) return 0;
      if (inflateReset(&stream_) != Z_OK) throw std::bad_alloc();
    }
    stream_.next_in = reinterpret_cast<Bytef*>(from.data());
    stream_.avail_in = narrow<uInt>(from.size());
    stream_.next_out = reinterpret_cast<Bytef*>(to.data());
    stream_.avail_out = narrow<uInt>(to.size());
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      throw DamagedData(stream_.msg != nullptr ? stream_.msg : zError(status));
    }
    is_whole = status == Z_STREAM_END;
    from = from.last(stream_.avail_in);
    return to.size() - stream_.avail_out;
  }

 private:
  z_stream stream_{};
};

class ZstdUnwrapper final : public Unwrapper {
 public:
  ZstdUnwrapper() {
    if (!context_) throw std::bad_alloc();
  }

  size_t step(std::span<std::byte>& from, std::span<std::byte> to) override {
    if (is_whole && from.empty()) return 0;
    ZSTD_inBuffer input{from.data(), from.size(), 0};
    ZSTD_outBuffer output{to.data(), to.size(), 0};
    const size_t status = ZSTD_decompressStream(context_.get(), &output, &input);
    if (ZSTD_isError(status) != 0) throw DamagedData(ZSTD_getErrorName(status));
    is_whole = status == 0;
    from = from.subspan(input.pos);
    return output.pos;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

std::unique_ptr<Unwrapper> unwrapper_for(Wrapping::Kind kind) {
  if (kind != Wrapping::Kind::zstd) return std::make_unique<Inflater>(kind == Wrapping::Kind::gzip);
  return std::make_unique<ZstdUnwrapper>();
}

void require_ratio(const File& file, size_t packed_bytes, size_t unpacked_bytes) {
  if (unpacked_bytes <= std::max(free_unpacked_bytes, most_unpacking_ratio * packed_bytes)) return;
  throw InputError(fmt::format(
      "{} unpacks to over {} and over {} times its size, which is the limit; unpack it first",
      file.name(), format_size(free_unpacked_bytes), most_unpacking_ratio));
}

/// Hands the unpacked bytes to `take`, at most `block_bytes` at a time, while it returns true.
void unwrap_blocks(const File& file, const Wrapping& wrapping, size_t block_bytes,
                   const std::function<bool(std::span<const std::byte>)>& take) try {
  const auto unwrapper = unwrapper_for(wrapping.kind);
  const Split blocks{wrapping.bytes, block_bytes};
  std::vector<std::byte> packed(block_bytes);
  std::vector<std::byte> unpacked(block_bytes);
  size_t total = 0;
  for (size_t i = 0; i < blocks.parts(); ++i) {
    std::span<std::byte> from = std::span(packed).first(blocks[i].count);
    file.read(blocks[i].first, from);
    for (size_t count = block_bytes; !from.empty() || count == block_bytes;) {
      count = unwrapper->step(from, unpacked);
      require_ratio(file, blocks[i].end() - wrapping.bytes.first, total += count);
      if (!take(std::span(unpacked).first(count))) return;
    }
  }
  if (!unwrapper->is_whole) throw DamagedData("it ends too soon");
} catch (const DamagedData& error) {
  throw InputError(fmt::format("{} is damaged or truncated: {}", file.name(), error.what()));
}

}  // namespace

Wrapping wrapping_of(const File& file, std::string_view head, bool raw) {
  // The second of zstd's is a frame to skip, which pzstd begins with.
  const bool is_zstd = head.starts_with("\x28\xb5\x2f\xfd") || head.starts_with("\x50\x2a\x4d\x18");
  if (!is_zstd && !head.starts_with("\x1f\x8b\x08")) return {};
  const Wrapping wrapping{is_zstd ? Wrapping::Kind::zstd : Wrapping::Kind::gzip,
                          {0, file.stamp().bytes}};
  const std::string extension = to_lower(std::filesystem::path(file.name()).extension().string());
  if (extension == ".gz" || extension == ".zst") return wrapping;
  if (raw) return {};
  try {  // Among many files of numbers, one will begin with gzip's three bytes.
    if (!is_zstd) unwrap_head(file, wrapping, 4 * kib);
    return wrapping;
  } catch (const InputError&) {
    return {};
  }
}

void require_within_limit(const File& file, const Wrapping& wrapping) {
  require_ratio(file, wrapping.bytes.count, wrapping.unpacked_bytes);
}

std::string unwrap_head(const File& file, const Wrapping& wrapping, size_t count) {
  std::string head;
  unwrap_blocks(file, wrapping, 4 * kib, [&](std::span<const std::byte> block) {
    head.append(reinterpret_cast<const char*>(block.data()), block.size());
    return head.size() < count;
  });
  return head.substr(0, count);
}

std::shared_ptr<const File> unwrap(const File& file, const Wrapping& wrapping) {
  File scratch = File::scratch(std::filesystem::temp_directory_path());
  size_t total = 0;
  uLong crc = 0;
  const auto is_due = [&] {
    return wrapping.unpacked_bytes == 0 || total <= wrapping.unpacked_bytes;
  };
  unwrap_blocks(file, wrapping, 256 * kib, [&](std::span<const std::byte> block) {
    try {
      scratch.write(total, block);
    } catch (const Error& error) {
      throw Error(fmt::format("cannot unpack {}: {}; TMPDIR chooses the folder", file.name(),
                              error.what()));
    }
    if (wrapping.kind == Wrapping::Kind::deflate) {
      crc = crc32_z(crc, reinterpret_cast<const Bytef*>(block.data()), block.size());
    }
    total += block.size();
    return is_due();
  });
  if (wrapping.unpacked_bytes != 0 && total != wrapping.unpacked_bytes) {
    throw InputError(fmt::format("{} unpacks to {} than the {} bytes that its header needs",
                                 file.name(), is_due() ? "fewer" : "more",
                                 wrapping.unpacked_bytes));
  }
  if (crc != wrapping.crc) throw InputError(file.name() + " is damaged: its checksum is wrong");
  return std::make_shared<const File>(std::move(scratch).renamed(file.name()));
}

}  // namespace gpubatch::io
