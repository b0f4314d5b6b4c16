#include "io/output/output_array.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>

#include "core/drafts.hpp"
#include "core/encoding.hpp"
#include "core/shape.hpp"
#include "core/text.hpp"
#include "io/output/cast_array.hpp"
#include "io/read/cast.hpp"

namespace gpubatch::io {
namespace {

bool needs_rewriting(const OutputFormat& format, DType dtype, const Fields& fields) {
  return format.dtype() != dtype || !format.header({}) || fields.are_mixed();
}

void require_decoded(const Labels& labels) {
  require_utf8(labels.rows, "the name");
  for (const std::string& name : labels.columns) require_utf8(name, "the name");
  for (const std::string& name : labels.row_names) require_utf8(name, "the name");
  for (const Axis& axis : labels.axes) {
    for (const std::string& text : axis.texts) require_utf8(text, "the label");
  }
}

}  // namespace

DType check_output(const Destination& destination, DType dtype, const Shape& shape,
                   const Fields& fields) {
  const auto& [path, kept, wanted, resumes, buffer_bytes, scratch] = destination;
  const OutputFormat format(path, dtype, shape, wanted, fields);
  size_t bytes = format.bytes() +
                 (needs_rewriting(format, dtype, fields) ? shape.elements() * size_of(dtype) : 0);
  struct stat file {};
  struct stat folder {};
  if (stat(kept.c_str(), &file) == 0 && stat(folder_of(path).c_str(), &folder) == 0 &&
      file.st_dev == folder.st_dev) {
    bytes -= std::min(bytes, static_cast<size_t>(file.st_blocks) * 512);
  }
  require_writable(path, bytes);
  return format.dtype();
}

OutputArray::OutputArray(const Destination& destination, DType dtype, Shape shape, Labels labels,
                         Fields fields)
    : dtype_(dtype),
      shape_(std::move(shape)),
      labels_(std::move(labels)),
      fields_(std::move(fields)),
      kept_(destination.kept),
      buffer_bytes_(destination.buffer_bytes) {
  const std::filesystem::path& path = destination.path;
  std::string header;
  if (!path.empty()) {
    remove_abandoned_drafts(folder_of(path));
    check_output(destination, dtype_, shape_, fields_);
    is_rewritten_ = needs_rewriting(
        format_.emplace(path, dtype_, shape_, destination.dtype, fields_), dtype_, fields_);
    const bool holds_names = !format_->header({});
    if (holds_names) require_decoded(labels_);
    destination_.emplace(path);
    if (!is_rewritten_) header = format_->header(labels_).value();
  }
  if (!kept_.empty()) {
    const Access access = destination_ ? Access::of(destination_->file()) : Access{};
    spool_ = destination.resumes ? File::open_for_update(kept_) : create_anew(kept_, access);
    if (destination.resumes) access.give_to_draft(*spool_);
  } else if (is_rewritten_) {
    spool_ = File::scratch(folder_of(path));
  } else if (path.empty()) {
    spool_ = File::scratch(destination.scratch.empty() ? std::filesystem::temp_directory_path()
                                                       : destination.scratch);
  }
  const File& file = spool_ ? *spool_ : destination_->file();
  elements_ = std::make_unique<ElementFile>(
      file, ElementFile::ElementLayout{dtype_, header.size(), !kept_.empty(),
                                       destination_ && !is_rewritten_});
  if (destination.resumes && !has_full_size()) return;
  file.write_text(0, header);
  file.reserve(header.size() + bytes());
  if (!kept_.empty()) file.truncate(header.size() + bytes());
}

std::string OutputArray::description() const {
  return fmt::format("{} ({} of {})", elements_->file().name(), to_string(shape_), name_of(dtype_));
}

void OutputArray::read(Range elements, std::byte* to) const {
  elements_->read(elements, to);
  if (!fields_.are_mixed()) return;
  for (size_t index = elements.first; index < elements.end(); ++index, to += sizeof(double))
    cast({fields_.of_element(index).word_dtype(), to}, 1, DType::float64, to, true);
}

void OutputArray::write(Range elements, const std::byte* from) const {
  ensure(elements.end() <= shape_.elements(), "a write is past the end of its output");
  elements_->write(elements, from);
}

void OutputArray::write_distances(size_t first, std::span<const double> distances) const {
  const std::vector<float> stored(distances.begin(), distances.end());
  const size_t end = format_.value().header(labels_).value().size() + format_->bytes();
  destination_.value().file().write(end + first * sizeof(float), std::as_bytes(std::span(stored)));
}

void OutputArray::lend_name(const std::function<void(const std::filesystem::path&)>& use) {
  if (!spool_) return use(destination_->name_draft());
  if (kept_.empty()) return use({});
  const std::filesystem::path link = link_under_new_name(*spool_, kept_.parent_path());
  use(link);
  if (!link.empty()) std::filesystem::remove(link);
}

ElementFile::Counts OutputArray::rewrite(ThreadPool& threads) {
  const File& file = destination_.value().file();
  for (OutputFormat& format = format_.value();; file.truncate(0)) {
    const CastArray stored({*elements_, shape_, labels_, fields_}, format, file.name(), threads);
    if (format.write({stored, labels_, format.fields(), file, threads, buffer_bytes_}))
      return stored.counts();
  }
}

std::vector<std::string> OutputArray::complete(ThreadPool& threads) {
  std::vector<std::string> warnings;
  if (!destination_) return warnings;
  ElementFile::Counts found = elements_->counts();
  if (is_rewritten_) {
    found = rewrite(threads);
  } else if (!kept_.empty()) {
    destination_->adopt(elements_->file());
  }
  destination_->file().sync();

  if (const std::string lost = format_.value().lost_labels(labels_); !lost.empty()) {
    warnings.push_back(fmt::format("{} lacks {}, so a later step cannot match by them",
                                   destination_->file().name(), lost));
  }
  std::vector<std::string> counts;
  if (found.nans > 0) counts.push_back(fmt::format("{} NaN", found.nans));
  if (found.infinities > 0) counts.push_back(fmt::format("{} infinite", found.infinities));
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
