#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iterator>

#include "core/csv.hpp"
#include "io/output/table.hpp"
#include "io/time_axis.hpp"

namespace gpubatch::io {
namespace {

std::string text_cell(const std::string& name) { return csv_cell(name, CsvCell::name); }

template <class Stored>
void append_number(fmt::memory_buffer& text, const std::byte* element) {
  Stored stored{};
  std::memcpy(&stored, element, sizeof(Stored));
  auto value = +value_of(stored);
  if constexpr (is_float_type<Stored>) value = std::isnan(value) ? std::abs(value) : value;
  fmt::format_to(std::back_inserter(text), FMT_COMPILE("{}"), value);
}

/// `append_value(text, index, element)` spells one element.
template <class AppendValue>
std::string format_cells(const Writing& writing, const TableLayout& table, Range elements,
                         const AppendValue& append_value) {
  const size_t size = size_of(writing.array.dtype());
  std::vector<std::byte> stored(elements.count * size);
  writing.array.read(elements, stored.data());

  fmt::memory_buffer text;
  for (size_t index = elements.first; index < elements.end(); ++index) {
    const size_t column = index % table.columns;
    for (size_t i = 0; column == 0 && i < table.keys.size(); ++i) {
      const KeyColumn& key = table.keys[i];
      const std::string cell = key.text(index / table.columns);
      fmt::format_to(std::back_inserter(text), "{},",
                     key.texts.empty() && !key.holds_durations() ? cell : text_cell(cell));
    }
    const std::byte* element = &stored[(index - elements.first) * size];
    if (const auto& dates = table.dates_in(column); !dates) {
      append_value(text, index, element);
    } else if (const auto instant = instant_in({writing.dtype_at(index), element}, *dates)) {
      // pandas wants one form in a column, and other blocks may have a time of day.
      text.append(iso_text(*instant, dates->calendar, common_step({*instant}, one_second)));
    } else {
      text.append(std::string_view("nan"));
    }
    text.push_back(column + 1 == table.columns ? '\n' : ',');
  }
  return fmt::to_string(text);
}

std::string format_block(const Writing& writing, const TableLayout& table, Range elements) {
  const Fields& fields = writing.fields;
  if (fields.list.empty()) {
    return visit(writing.array.dtype(), [&]<class Stored>(Stored) {
      return format_cells(writing, table, elements,
                          [](fmt::memory_buffer& text, size_t, const std::byte* element) {
                            append_number<Stored>(text, element);
                          });
    });
  }
  const auto append_field = [&](fmt::memory_buffer& text, size_t index, const std::byte* element) {
    const Field& field = fields.of_element(index);
    if (field.long_integers.empty()) {
      visit(field.dtype, [&]<class Stored>(Stored) { append_number<Stored>(text, element); });
    } else {
      fmt::format_to(std::back_inserter(text), "{}", field.long_integers.at(index / table.columns));
    }
  };
  return format_cells(writing, table, elements, append_field);
}

}  // namespace

void write_csv(const Writing& writing) {
  TableLayout table(writing);
  if (!table.keys.empty() && table.names.empty() && writing.labels.rows.empty()) {
    std::vector<std::string> names;
    for (size_t i = 0; i < table.columns; ++i) names.push_back(fmt::format("c{}", i));
    if (writing.array.shape().axes().size() == 1)
      names = {writing.labels.name.empty() ? "value" : writing.labels.name};
    table.name_columns(std::move(names));
  }
  size_t written = 0;
  const auto append = [&](const std::string& text) {
    writing.file.write_text(written, text);
    written += text.size();
  };
  if (!table.names.empty()) {
    std::vector<std::string> cells;
    for (const KeyColumn& key : table.keys) cells.push_back(text_cell(key.heading));
    for (const std::string& name : table.names) cells.push_back(text_cell(name));
    append(fmt::format("{}\n", fmt::join(cells, ",")));
  }

  constexpr size_t cells_per_block = 4096;
  const Split blocks{{0, writing.array.shape().elements()}, cells_per_block};
  const Split batches{{0, blocks.parts()}, 32};
  for (size_t batch = 0; batch < batches.parts(); ++batch) {
    std::vector<std::string> texts(batches[batch].count);
    writing.threads.for_each(texts.size(), [&](size_t i, size_t) {
      texts[i] = format_block(writing, table, blocks[batches[batch].first + i]);
    });
    std::for_each(texts.begin(), texts.end(), append);
  }
}

}  // namespace gpubatch::io
