#include "io/input_array.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/array_reader.hpp"
#include "io/columns.hpp"
#include "io/glob.hpp"

namespace gpubatch::io {
namespace {

/// Enough for every reader to keep its file, while leaving most of the limit to MPI and CUDA.
size_t most_open_files() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return 1;
  return std::clamp<size_t>(limit.rlim_cur / 16, 1, 64);
}

/// Checks the header of the newest file against the earlier ones, and keeps one copy in the first.
void merge_names(std::vector<ArrayFile>& files) {
  if (files.size() == 1) return;
  std::vector<std::string>& known = files.front().names;
  std::vector<std::string> names = std::exchange(files.back().names, {});
  if (known.empty()) {
    known = std::move(names);
  } else if (names.size() == known.size() && names != known) {
    const auto differing = std::mismatch(names.begin(), names.end(), known.begin());
    throw InputError(fmt::format(
        "{} has the column '{}' where the files before it have '{}'; name the columns in --columns "
        "to match them up, or pass over the headers with --skip-rows",
        files.back().path, *differing.first, *differing.second));
  }
}

}  // namespace

std::vector<ArrayFile> describe_files(const std::vector<std::string>& patterns,
                                      const RawLayout& layout) {
  const auto blaming = [](const std::string& pattern, const auto& step) {
    try {
      return step();
    } catch (InputError& error) {
      error.blame.operand = pattern;
      throw;
    }
  };
  std::vector<std::pair<std::string, const std::string*>> paths;  // each with its pattern
  for (const std::string& pattern : patterns) {
    const auto name = split_dataset(pattern);
    for (const std::string& path : blaming(pattern, [&] { return expand_glob(name.first); })) {
      paths.emplace_back(name.second.empty() ? path : fmt::format("{}:{}", path, name.second),
                         &pattern);
    }
  }
  RawLayout each = layout;
  each.rows_from_size = layout.rows_from_size || paths.size() > 1;
  std::vector<ArrayFile> files;
  size_t rows = 0;
  for (const auto& path : paths) {
    blaming(*path.second, [&] {
      rows += files.emplace_back(describe_file(path.first, each)).shape.rows();
      merge_names(files);
    });
  }

  // The rows in --shape may be those of all the files together, or of each.
  if (!layout.shape || layout.rows_from_size || rows == layout.shape->rows()) return files;
  for (const ArrayFile& file : files) {
    if (file.raw && file.stored_shape != layout.shape) {
      throw InputError(fmt::format(
          "--shape {} fits neither {}, which has {}, nor all the files, which have {}; "
          "give -1 as the rows to take them from the files",
          to_string(*layout.shape), file.path, counted(file.shape.rows(), "row"), rows));
    }
  }
  return files;
}

InputArray::InputArray(std::vector<ArrayFile> files) : files_(std::move(files)) {
  const ArrayFile& first = files_.at(0);
  first_elements_.push_back(0);
  size_t rows = 0;
  for (const ArrayFile& file : files_) {
    if (file.dtype != first.dtype || file.shape.columns() != first.shape.columns()) {
      throw InputError(
          fmt::format("{} has {} of {}, but {} has {} of {}; the files of one array must agree",
                      file.path, counted(file.shape.columns(), "column"), name_of(file.dtype),
                      first.path, counted(first.shape.columns(), "column"), name_of(first.dtype)));
    }
    rows += file.shape.rows();
    shape_ = files_.size() == 1 ? first.shape : first.shape.with_rows(rows);
    first_elements_.push_back(shape_.elements());
  }
  if (shape_.elements() == 0) throw InputError(description() + " holds no values");
}

std::string InputArray::name() const {
  if (files_.size() == 1) return files_.front().path;
  return files_.front().path + " and " + counted(files_.size() - 1, "more file");
}

std::string InputArray::description() const {
  return fmt::format("{} ({} of {})", name(), to_string(shape_), name_of(dtype()));
}

size_t InputArray::file_holding(size_t element) const {
  const auto after = std::upper_bound(first_elements_.begin(), first_elements_.end(), element);
  return static_cast<size_t>(after - first_elements_.begin()) - 1;
}

std::string InputArray::locate_row(size_t row) const {
  const size_t file = file_holding(row * shape_.columns());
  return fmt::format("{}, row {}", files_.at(file).path,
                     row - first_elements_[file] / shape_.columns());
}

std::string InputArray::locate(size_t element) const {
  const size_t file = file_holding(element);
  const size_t within = element - first_elements_[file];
  const size_t column = within % shape_.columns();
  const ArrayFile& holder = files_.at(file);
  return fmt::format("{}, column {}{}", locate_row(element / shape_.columns()),
                     holder.picked.empty() ? column : stored_columns(holder)[column],
                     names().empty() ? "" : " ('" + names()[column] + "')");
}

const ArrayFile* InputArray::first_changed_file() const {
  const auto changed = std::find_if(files_.begin(), files_.end(), [](const ArrayFile& file) {
    return stamp_of(file.path) != file.stamp;
  });
  return changed == files_.end() ? nullptr : &*changed;
}

std::shared_ptr<const File> InputArray::open(size_t index) const {
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [open_index, file] : open_files_) {
      if (open_index == index) return file;
    }
  }
  // Outside the lock: a parallel file system takes milliseconds to open a file.
  auto file = std::make_shared<const File>(File::open(files_[index].path));
  const std::lock_guard lock(mutex_);
  open_files_.emplace_front(index, file);
  if (open_files_.size() > most_open_files()) open_files_.pop_back();
  return file;
}

void InputArray::read(Range elements, std::byte* to) const {
  ensure(elements.end() <= shape_.elements(), "a read is past the end of its input");
  for (size_t next = elements.first; next < elements.end();) {
    const size_t file = file_holding(next);
    const size_t count = std::min(elements.end(), first_elements_[file + 1]) - next;
    read_elements(files_[file], *open(file), {next - first_elements_[file], count}, to);
    to += count * size_of(dtype());
    next += count;
  }
}

void InputArray::read_tile(Range rows, Range columns, std::byte* to) const {
  const size_t width = shape_.columns();
  ensure(rows.end() <= shape_.rows() && columns.end() <= width, "a tile is outside its input");
  for (size_t next = rows.first; next < rows.end();) {
    const size_t file = file_holding(next * width);
    const size_t count = std::min(rows.end(), first_elements_[file + 1] / width) - next;
    io::read_tile(files_[file], *open(file), {next - first_elements_[file] / width, count}, columns,
                  to);
    to += count * columns.count * size_of(dtype());
    next += count;
  }
}

}  // namespace gpubatch::io
