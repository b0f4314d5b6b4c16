#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "core/csv.hpp"
#include "io/output/output_format.hpp"

namespace gpubatch::io {
namespace {

std::string text_cell(const std::string& name) { return csv_cell(name, CsvCell::name); }

template <class Stored>
std::string format_cells(const Array& array, Range elements, const Labels& labels) {
  std::vector<Stored> stored(elements.count);
  array.read(elements, reinterpret_cast<std::byte*>(stored.data()));

  const size_t columns = array.shape().columns();
  fmt::memory_buffer text;
  const auto out = std::back_inserter(text);
  for (size_t index = elements.first; index < elements.end(); ++index) {
    if (!labels.rows.empty() && index % columns == 0) {
      const size_t row = index / columns;
      const auto& names = labels.row_names;
      const bool are_numbers =
          !labels.axes.empty() && !labels.axes[0].numbers.empty();  // as keys may be
      fmt::format_to(out, "{},",
                     names.empty() ? std::to_string(row)
                     : are_numbers ? names.at(row)
                                   : text_cell(names.at(row)));
    }
    auto value = +value_of(stored[index - elements.first]);
    if constexpr (is_float_type<Stored>) value = std::isnan(value) ? std::abs(value) : value;
    fmt::format_to(out, FMT_COMPILE("{}"), value);
    text.push_back((index + 1) % columns == 0 ? '\n' : ',');
  }
  return fmt::to_string(text);
}

}  // namespace

void write_csv(const Writing& writing) {
  const Array& array = writing.array;
  const Labels& labels = writing.labels;
  size_t written = 0;
  const auto append = [&](const std::string& text) {
    writing.file.write_text(written, text);
    written += text.size();
  };
  if (!labels.columns.empty()) {
    std::vector<std::string> cells;
    if (!labels.rows.empty()) cells.push_back(text_cell(labels.rows));
    for (const std::string& name : labels.columns) cells.push_back(text_cell(name));
    append(fmt::format("{}\n", fmt::join(cells, ",")));
  }

  constexpr size_t cells_per_block = 4096;
  const Split blocks{{0, array.shape().elements()}, cells_per_block};
  const Split batches{{0, blocks.parts()}, 32};
  for (size_t batch = 0; batch < batches.parts(); ++batch) {
    std::vector<std::string> texts(batches[batch].count);
    writing.threads.for_each(texts.size(), [&](size_t i, size_t) {
      texts[i] = visit(array.dtype(), [&]<class Stored>(Stored) {
        return format_cells<Stored>(array, blocks[batches[batch].first + i], labels);
      });
    });
    std::for_each(texts.begin(), texts.end(), append);
  }
}

}  // namespace gpubatch::io
