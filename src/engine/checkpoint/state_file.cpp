#include "engine/checkpoint/state_file.hpp"

#include <fmt/format.h>

#include <array>

#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "core/hash.hpp"
#include "engine/sinks/sink.hpp"

namespace gpubatch::engine {
namespace {

struct StateHeader {
  std::array<char, 16> magic{"gpubatch state\n"};
  std::uint64_t format = 3;
  std::uint64_t text_bytes = 0;
};

}  // namespace

void StateFile::write(const std::filesystem::path& path, const std::string& text,
                      const std::vector<std::span<const std::byte>>& blocks,
                      const std::function<void()>& last_check, const std::optional<Access>& access,
                      Prefix earlier) {
  AtomicFile draft(path, access);
  Hasher hasher;
  size_t written = 0;
  const auto append = [&](std::span<const std::byte> bytes) {
    hasher.add(bytes);
    draft.file().write(written, bytes);
    written += bytes.size();
  };
  const StateHeader header{.text_bytes = text.size()};
  append(std::as_bytes(std::span(&header, 1)));
  append(std::as_bytes(std::span(text)));
  const Split pieces{{0, earlier.bytes}, mib};
  for (size_t i = 0; i < pieces.parts(); ++i) {
    const std::string piece = earlier.file->read_text(pieces[i].first, pieces[i].count);
    append(std::as_bytes(std::span(piece)));
  }
  for (const auto block : blocks) append(block);
  const std::uint64_t checksum = hasher.value();
  draft.file().write(written, std::as_bytes(std::span(&checksum, 1)));
  draft.file().sync();
  last_check();
  draft.commit();
  sync_folder(folder_of(path));
}

StateFile::StateFile(const std::filesystem::path& path) : file_(File::open(path)) {
  StateHeader header;
  std::uint64_t checksum = 0;
  const size_t size = file_.stamp().bytes;
  if (size < sizeof(header) + sizeof(checksum)) refuse_damaged(file_.name());
  read_next(std::as_writable_bytes(std::span(&header, 1)));

  Hasher hasher;
  const Split blocks{{0, size - sizeof(checksum)}, 64 * kib};
  for (size_t i = 0; i < blocks.parts(); ++i) {
    const std::string block = file_.read_text(blocks[i].first, blocks[i].count);
    hasher.add(std::as_bytes(std::span(block)));
  }
  file_.read(blocks.whole.count, std::as_writable_bytes(std::span(&checksum, 1)));
  if (checksum != hasher.value() || header.magic != StateHeader{}.magic)
    refuse_damaged(file_.name());
  if (header.format > StateHeader{}.format) {
    throw InputError(
        fmt::format("{} has format {}, which needs a later gpubatch", file_.name(), header.format));
  }
  format_ = header.format;
  text_ = file_.read_text(position_, header.text_bytes);
  position_ += text_.size();
}

void StateFile::read_next(std::span<std::byte> block) {
  file_.read(position_, block);
  position_ += block.size();
}

}  // namespace gpubatch::engine
