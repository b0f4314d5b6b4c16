#include "engine/execute/spill.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "core/atomic_file.hpp"
#include "core/units.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::engine {
namespace {

/// Short runs go to and from the file through a buffer of this size, which stays in the cache.
constexpr size_t spill_block_bytes = 256 * kib;

/// Empty if the folder will do.
std::string objection_to(const std::filesystem::path& folder, size_t bytes) {
  struct statfs disk {};
  if (access(folder.c_str(), W_OK | X_OK) != 0 || statfs(folder.c_str(), &disk) != 0)
    return "cannot be written";
  if (disk.f_type == TMPFS_MAGIC || disk.f_type == RAMFS_MAGIC) return "is in memory";
  const size_t room = disk.f_bavail * static_cast<size_t>(disk.f_bsize);
  return room < bytes ? fmt::format("has only {} free", format_size(room)) : "";
}

[[noreturn]] void refuse_to_spill(const std::string& why) {
  throw InputError(fmt::format("cannot spill what does not fit in memory: {}; name a folder with "
                               "--spill-dir, or raise --memory",
                               why),
                   {.option = "spill-dir"});
}

}  // namespace

void spilling(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    refuse_to_spill(error.what());
  }
}

std::filesystem::path spill_folder(const Settings& settings, size_t bytes) {
  if (!settings.spill_folder.empty()) return settings.spill_folder;
  const char* temporary = std::getenv("TMPDIR");
  std::vector<std::filesystem::path> folders{temporary != nullptr ? temporary : "/tmp"};
  for (const auto& [name, path] : settings.output_files) folders.push_back(folder_of(path));
  folders.emplace_back("/var/tmp");
  std::vector<std::string> objections;
  for (const std::filesystem::path& folder : folders) {
    const std::string objection = objection_to(folder, bytes);
    if (objection.empty()) return folder;
    objections.push_back(folder.string() + ' ' + objection);
  }
  refuse_to_spill(
      fmt::format("a rank needs {}, but {}", format_size(bytes), fmt::join(objections, ", ")));
}

SpillMatrix::SpillMatrix(const Settings& settings, DType dtype, size_t rows, Split panels,
                         size_t most_resident_bytes)
    : settings_(settings),
      element_bytes_(size_of(dtype)),
      rows_(rows),
      panels_(panels),
      bytes_(rows * panels.whole.count * element_bytes_),
      spilled_(bytes_to_spill(most_resident_bytes)),
      memory_start_(spilled_),
      memory_(resident_bytes()) {
  if (spilled_ > 0) reserve(spilled_);
}

size_t SpillMatrix::bytes_to_spill(size_t most_resident_bytes) const {
  const size_t excess = bytes_ - std::min(bytes_, most_resident_bytes);
  return std::min(bytes_, round_up(excess, static_cast<size_t>(getpagesize())));
}

void SpillMatrix::reserve(size_t bytes) {
  // The folder is chosen for all of the matrix, since later passes may take the memory.
  const std::filesystem::path folder = file_ ? "" : spill_folder(settings_, bytes_);
  spilling([&] {
    if (!file_) file_ = File::scratch(folder);
    file_->reserve(bytes);
    file_->truncate(bytes);
  });
}

void SpillMatrix::limit_to(size_t most_resident_bytes) {
  const size_t end = bytes_to_spill(most_resident_bytes);
  if (end <= spilled_) return;
  reserve(end);
  const std::span<std::byte> leaving(address_of(spilled_), end - spilled_);
  spilling([&] { file_->write(spilled_, leaving); });
  if (madvise(leaving.data(), leaving.size(), MADV_DONTNEED) != 0)
    throw Error("cannot release memory: " + errno_text());
  spilled_ = end;
}

void SpillMatrix::read(size_t offset, std::span<std::byte> to) const {
  const size_t in_file = std::min(to.size(), spilled_ - std::min(spilled_, offset));
  if (in_file > 0) file_->read(offset, to.first(in_file));
  if (in_file < to.size())
    std::copy_n(address_of(offset + in_file), to.size() - in_file, &to[in_file]);
}

void SpillMatrix::write(size_t offset, std::span<const std::byte> from) const {
  const size_t in_file = std::min(from.size(), spilled_ - std::min(spilled_, offset));
  if (in_file > 0) spilling([&] { file_->write(offset, from.first(in_file)); });
  if (in_file < from.size()) std::ranges::copy(from.subspan(in_file), address_of(offset + in_file));
}

/// Calls `transfer(runs, byte offset in a row of the tile)`.
template <class Transfer>
void SpillMatrix::for_each_panel(Range rows, Range columns, const Transfer& transfer) const {
  ensure(rows.end() <= rows_ && columns.end() <= panels_.whole.count,
         "a tile is outside its intermediate");
  for (size_t column = columns.first; column < columns.end();) {
    const Range panel = panels_[column / panels_.part_size];
    const size_t count = std::min(panel.end(), columns.end()) - column;
    const size_t corner = panel.first * rows_ + rows.first * panel.count + column - panel.first;
    transfer(Runs{corner * element_bytes_, panel.count * element_bytes_, rows.count,
                  count * element_bytes_},
             (column - columns.first) * element_bytes_);
    column += count;
  }
}

void SpillMatrix::read_tile(Range rows, Range columns, std::byte* to) const {
  const size_t pitch = columns.count * element_bytes_;
  std::vector<std::byte> block;
  for_each_panel(rows, columns, [&](const Runs& runs, size_t column) {
    if (runs.bytes == runs.pitch && runs.bytes == pitch)
      return read(runs.offset, {to, runs.count * pitch});
    if (runs.offset >= spilled_) {
      return io::copy_runs(address_of(runs.offset), runs.pitch, to + column, pitch, runs.count,
                           runs.bytes);
    }
    // Passing over a few pages costs less than another read.
    const bool is_dense = runs.pitch - runs.bytes <= 8 * kib;
    const Split blocks{{0, runs.count}, is_dense ? ceil_div(spill_block_bytes, runs.pitch) : 1};
    for (size_t i = 0; i < blocks.parts(); ++i) {
      const auto [first, count] = blocks[i];
      std::byte* target = to + first * pitch + column;
      if (count == 1) {
        read(runs.offset + first * runs.pitch, {target, runs.bytes});
        continue;
      }
      block.resize((count - 1) * runs.pitch + runs.bytes);
      read(runs.offset + first * runs.pitch, block);
      io::copy_runs(block.data(), runs.pitch, target, pitch, count, runs.bytes);
    }
  });
}

void SpillMatrix::write_tile(Range rows, Range columns, const std::byte* from) const {
  const size_t pitch = columns.count * element_bytes_;
  for_each_panel(rows, columns, [&](const Runs& runs, size_t column) {
    if (runs.bytes == runs.pitch && runs.bytes == pitch)
      return write(runs.offset, {from, runs.count * pitch});
    for (size_t row = 0; row < runs.count; ++row)
      write(runs.offset + row * runs.pitch, {from + row * pitch + column, runs.bytes});
  });
}

}  // namespace gpubatch::engine
