#include "report/heat_map.hpp"

#include <fmt/format.h>

#include <cmath>
#include <fstream>

#include "core/dtype.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "io/input_array.hpp"
#include "io/read/cast.hpp"

namespace gpubatch::report {
namespace {

size_t cells_in_first_line(const std::filesystem::path& path) {
  std::ifstream file(path);
  size_t cells = 1;
  bool is_quoted = false;
  for (char letter = 0; file.get(letter) && (letter != '\n' || is_quoted);) {
    is_quoted = is_quoted != (letter == '"');
    if (letter == ',' && !is_quoted) ++cells;
  }
  return cells;
}

io::ReadOptions layout_of(const std::filesystem::path& path, const MatrixFile& matrix) {
  const std::string extension = to_lower(path.extension().string());
  io::ReadOptions layout;
  if (extension != ".csv" && extension != ".bin") return layout;
  layout.dtype = extension == ".csv" ? DType::float64 : parse_dtype(matrix.dtype);
  if (extension == ".csv") {
    // Names or coordinates come before the matrix, and then there is a header.
    const size_t keys = std::max(cells_in_first_line(path), matrix.columns) - matrix.columns;
    layout.text = {.delimiter = ',', .header = keys > 0, .keep_totals = true};
    if (keys > 0) layout.columns = fmt::format("@{}-{}", keys, keys + matrix.columns - 1);
  } else {
    layout.shape = Shape({matrix.columns, matrix.columns});
  }
  return layout;
}

Thumbnail thumbnail_at(const std::filesystem::path& path, const MatrixFile& matrix) {
  constexpr size_t most_blocks = 128;
  const size_t columns = matrix.columns;
  const io::InputArray array(io::describe_files({path}, layout_of(path, matrix)));
  const std::string replaced = path.string() + " is no longer the matrix that this run wrote";
  // A NetCDF file has each axis of a grid twice.
  if (array.shape().elements() != Shape({columns, columns}).elements()) throw InputError(replaced);

  const Split blocks{{0, columns}, ceil_div(columns, most_blocks)};
  const size_t side = blocks.parts();
  std::vector<double> sums(side * side);
  std::vector<double> counts(side * side);
  std::vector<double> row(columns);
  std::vector<std::byte> stored(columns * size_of(array.dtype()));
  double trace = 0;
  for (size_t i = 0; i < columns; ++i) {
    array.read({i * columns, columns}, stored.data());
    io::cast({array.dtype(), stored.data()}, columns, DType::float64,
             std::as_writable_bytes(std::span(row)).data(), true);
    trace += row[i];
    for (size_t j = 0; j < side; ++j) {
      double sum = 0;
      double count = 0;
      for (const double entry : std::span(row).subspan(blocks[j].first, blocks[j].count)) {
        if (!std::isfinite(entry)) continue;
        sum += entry;
        ++count;
      }
      sums[i / blocks.part_size * side + j] += sum;
      counts[i / blocks.part_size * side + j] += count;
    }
  }
  const double rounding = matrix.dtype == "float64"   ? 1e-9
                          : matrix.dtype == "float32" ? 1e-6
                                                      : 1e-2;
  if (matrix.trace && !(std::abs(trace - *matrix.trace) <= rounding * *matrix.trace)) {
    throw InputError(replaced);
  }
  for (size_t i = 0; i < sums.size(); ++i) sums[i] = counts[i] > 0 ? sums[i] / counts[i] : NAN;
  return {blocks.part_size, side, std::move(sums)};
}

}  // namespace

Thumbnail read_thumbnail(const MatrixFile& matrix) {
  std::string complaint = matrix.places.front().string() + " is missing";
  for (const std::filesystem::path& place : matrix.places) {
    try {
      if (std::error_code absent; std::filesystem::exists(place, absent))
        return thumbnail_at(place, matrix);
    } catch (const InputError& error) {
      complaint = error.what();
    }
  }
  throw Error(complaint);
}

}  // namespace gpubatch::report
