#include "io/output/output_array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include "core/shape.hpp"
#include "core/text.hpp"
#include "io/read/cast.hpp"

namespace gpubatch::io {
namespace {

bool needs_rewriting(const OutputFormat& format, DType dtype) {
  return format.dtype() != dtype || !format.header({});
}

/// An array as another type.
class CastArray final : public Array {
 public:
  CastArray(const Array& array, DType dtype, std::string name, NonFinite& non_finite,
            const ThreadPool& threads)
      : array_(array),
        dtype_(dtype),
        name_(std::move(name)),
        non_finite_(non_finite),
        threads_(threads) {}

  [[nodiscard]] DType dtype() const override { return dtype_; }
  [[nodiscard]] const Shape& shape() const override { return array_.shape(); }
  [[nodiscard]] const std::vector<std::string>& names() const override { return array_.names(); }
  [[nodiscard]] std::string description() const override { return array_.description(); }

  void read(Range elements, std::byte* to) const override {
    const Split blocks{elements, 32 * kib};
    std::vector<std::byte> block(blocks[0].count * size_of(array_.dtype()));
    for (size_t i = 0; i < blocks.parts(); to += blocks[i++].count * size_of(dtype_)) {
      threads_.allow_interrupt();
      array_.read(blocks[i], block.data());
      if (const auto misfit =
              cast({array_.dtype(), block.data()}, blocks[i].count, dtype_, to, true))
        refuse(blocks[i].first + *misfit);
      non_finite_.add({dtype_, to}, blocks[i].count);
    }
  }

 private:
  [[noreturn]] void refuse(size_t index) const {
    throw InputError(
        fmt::format("cannot write {}: row {}, column {} is {:.17g}, which {} cannot hold", name_,
                    index / shape().columns(), index % shape().columns(),
                    ArrayValues(array_)[index], name_of(dtype_)));
  }

  const Array& array_;
  DType dtype_;
  std::string name_;
  NonFinite& non_finite_;
  const ThreadPool& threads_;
};

}  // namespace

DType check_output(const Destination& destination, DType dtype, const Shape& shape) {
  const auto& [path, kept, wanted, resumes] = destination;
  const OutputFormat format(path, dtype, shape, wanted);
  size_t bytes =
      format.bytes() + (needs_rewriting(format, dtype) ? shape.elements() * size_of(dtype) : 0);
  struct stat file {};
  struct stat folder {};
  if (stat(kept.c_str(), &file) == 0 && stat(folder_of(path).c_str(), &folder) == 0 &&
      file.st_dev == folder.st_dev) {
    bytes -= std::min(bytes, static_cast<size_t>(file.st_blocks) * 512);
  }
  require_writable(path, bytes);
  return format.dtype();
}

OutputArray::OutputArray(const Destination& destination, DType dtype, Shape shape, Labels labels)
    : dtype_(dtype), shape_(std::move(shape)), labels_(std::move(labels)), kept_(destination.kept) {
  const std::filesystem::path& path = destination.path;
  std::string header;
  if (!path.empty()) {
    check_output(destination, dtype_, shape_);
    is_rewritten_ =
        needs_rewriting(format_.emplace(path, dtype_, shape_, destination.dtype), dtype_);
    destination_.emplace(path);
    if (!is_rewritten_) header = format_->header(labels_).value();
  }
  if (!kept_.empty()) {
    spool_ = destination.resumes ? File::open_for_update(kept_) : File::create_anew(kept_);
  } else if (path.empty() || is_rewritten_) {
    spool_ =
        File::scratch(is_rewritten_ ? folder_of(path) : std::filesystem::temp_directory_path());
  }
  const File& file = spool_ ? *spool_ : destination_->file();
  elements_ = std::make_unique<ElementFile>(
      file,
      ElementFile::Layout{dtype_, header.size(), !kept_.empty(), destination_ && !is_rewritten_});
  if (destination.resumes && !has_full_size()) return;
  file.write_text(0, header);
  file.reserve(header.size() + bytes());
  if (!kept_.empty()) file.truncate(header.size() + bytes());
}

std::string OutputArray::description() const {
  return fmt::format("{} ({} of {})", elements_->file().name(), to_string(shape_), name_of(dtype_));
}

void OutputArray::read(Range elements, std::byte* to) const { elements_->read(elements, to); }

void OutputArray::write(Range elements, const std::byte* from) const {
  ensure(elements.end() <= shape_.elements(), "a write is past the end of its output");
  elements_->write(elements, from);
}

void OutputArray::lend_name(const std::function<void(const std::filesystem::path&)>& use) {
  if (!spool_) return use(destination_->name_draft());
  if (kept_.empty()) return use({});
  const std::filesystem::path link = link_under_new_name(*spool_, kept_.parent_path());
  use(link);
  if (!link.empty()) std::filesystem::remove(link);
}

std::vector<std::string> OutputArray::complete(ThreadPool& threads) {
  std::vector<std::string> warnings;
  if (!destination_) return warnings;
  const File& file = destination_->file();
  NonFinite found{elements_->counts().nans, elements_->counts().infinities};
  if (is_rewritten_) {
    format_->write({CastArray(*this, format_->dtype(), file.name(), found, threads), labels_, file,
                    threads, warnings});
  } else if (!kept_.empty()) {
    destination_->adopt(elements_->file());
  }
  destination_->file().sync();

  std::vector<std::string> counts;
  if (found.nans > 0) counts.push_back(fmt::format("{} NaN", found.nans.load()));
  if (found.infinities > 0) counts.push_back(fmt::format("{} infinite", found.infinities.load()));
  if (counts.empty()) return warnings;
  warnings.push_back(fmt::format(
      "{} holds {} of {}{}", destination_->file().name(), fmt::join(counts, " and "),
      counted(shape_.elements(), "value"),
      found.infinities == 0 ? ""
                            : fmt::format("; unless an input is infinite, {} ran out of range",
                                          name_of(stored_dtype()))));
  return warnings;
}

void OutputArray::publish() {
  if (destination_) destination_->commit();
}

}  // namespace gpubatch::io
