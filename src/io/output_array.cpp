#include "io/output_array.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "core/shape.hpp"
#include "core/text.hpp"
#include "io/npy.hpp"

namespace gpubatch::io {
namespace {

enum class OutputFormat { npy, csv, raw };

OutputFormat output_format(const std::filesystem::path& path) {
  const std::string extension = to_lower(path.extension().string());
  if (extension == ".npy") return OutputFormat::npy;
  if (extension == ".csv") return OutputFormat::csv;
  if (extension == ".bin") return OutputFormat::raw;
  throw InputError(
      fmt::format("cannot write {}: its name must end in .npy, .csv or .bin", path.string()));
}

}  // namespace

void check_output(const std::filesystem::path& path, DType dtype, const Shape& shape,
                  const std::filesystem::path& kept) {
  // Text needs its spool, and at the least a digit and a comma for each value.
  const size_t text_bytes = output_format(path) == OutputFormat::csv ? 2 : 0;
  size_t bytes = shape.elements() * (size_of(dtype) + text_bytes);
  struct stat file {};
  struct stat folder {};
  if (stat(kept.c_str(), &file) == 0 && stat(folder_of(path).c_str(), &folder) == 0 &&
      file.st_dev == folder.st_dev) {
    bytes -= std::min(bytes, static_cast<size_t>(file.st_blocks) * 512);
  }
  require_writable(path, bytes);
}

OutputArray::OutputArray(const std::filesystem::path& path, DType dtype, Shape shape, Labels labels,
                         std::filesystem::path kept)
    : dtype_(dtype), shape_(std::move(shape)), labels_(std::move(labels)), kept_(std::move(kept)) {
  std::string header;
  if (!path.empty()) {
    check_output(path, dtype_, shape_, kept_);
    destination_.emplace(path);
    as_text_ = output_format(path) == OutputFormat::csv;
    if (output_format(path) == OutputFormat::npy) header = npy_header(dtype_, shape_);
  }
  if (!kept_.empty()) {
    spool_ = File::open_for_update(kept_);
  } else if (path.empty() || as_text_) {
    spool_ = File::scratch(as_text_ ? folder_of(path) : std::filesystem::temp_directory_path());
  }
  offset_ = header.size();
  elements_file().write_text(0, header);
  elements_file().reserve(offset_ + bytes());
  if (!kept_.empty()) std::filesystem::resize_file(kept_, offset_ + bytes());
}

std::string OutputArray::description() const {
  return fmt::format("{} ({} of {})", elements_file().name(), to_string(shape_), name_of(dtype_));
}

const File& OutputArray::elements_file() const { return spool_ ? *spool_ : destination_->file(); }

void OutputArray::read(Range elements, std::byte* to) const {
  const size_t size = size_of(dtype_);
  elements_file().read(offset_ + elements.first * size, {to, elements.count * size});
}

void OutputArray::write(Range elements, const std::byte* from) const {
  ensure(elements.end() <= shape_.elements(), "a write is past the end of its output");
  const size_t size = size_of(dtype_);
  const Range bytes{offset_ + elements.first * size, elements.count * size};
  elements_file().write(bytes.first, {from, bytes.count});
  bytes_written_ += bytes.count;
  if (!kept_.empty()) checksum_.add(elements, size, from);
  const bool will_be_synced = !spool_ || !kept_.empty();
  if (will_be_synced && bytes.count >= mib) elements_file().start_sync(bytes.first, bytes.count);
}

void OutputArray::recount(Range elements) const {
  const Split blocks{elements, 32 * kib};
  std::vector<std::byte> block(blocks[0].count * size_of(dtype_));
  for (size_t i = 0; i < blocks.parts(); ++i) {
    read(blocks[i], block.data());
    checksum_.add(blocks[i], size_of(dtype_), block.data());
  }
}

void OutputArray::complete(ThreadPool& threads) {
  if (!destination_) return;
  if (as_text_) {
    write_csv(*this, labels_, destination_->file(), threads);
  } else if (!kept_.empty()) {
    destination_->adopt(kept_);
  }
  destination_->file().sync();
}

void OutputArray::publish() {
  if (destination_) destination_->commit();
}

}  // namespace gpubatch::io
