#include "report/info.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/encoding.hpp"
#include "core/json.hpp"
#include "core/text.hpp"
#include "io/input_options.hpp"
#include "io/inventory.hpp"
#include "io/time_axis.hpp"
#include "report/display.hpp"

namespace gpubatch::report {
namespace {

using Lines = std::vector<std::vector<std::string>>;

void add_attributes(const io::TextAttributes& attributes, Json& to) {
  for (const char* name : {"units", "calendar", "long_name"}) {
    if (attributes.contains(name)) to[name] = attributes.at(name);
  }
}

/// The first and the last label: texts, dates or numbers.
Json ends_of(const io::Axis& axis) {
  if (axis.length == 0 || axis.is_projection) return {};
  io::Axis ends{.length = 2, .name = axis.name, .attributes = axis.attributes};
  if (axis.has_coordinates()) {
    ends = axis.at({0, axis.length - 1});
  } else if (axis.digest.of == io::Digest::Of::many_labels &&
             axis.digest.first != axis.digest.last) {
    ends.set_numbers({axis.digest.first, axis.digest.last});
  } else {
    return {};
  }
  if (!ends.texts.empty()) return ends.texts;
  const auto scale = io::time_scale(ends.attributes);
  if (scale && !scale->is_ambiguous(ends.number(0)) && !scale->is_ambiguous(ends.number(1)))
    return io::iso_texts(ends);
  const auto number = [&](size_t end) {
    // A float32 gets the fewest digits that tell it from its neighbours.
    return is_float(ends.dtype) ? json_number(std::strtod(ends.shown(end).c_str(), nullptr))
                                : json_number(static_cast<Int128>(ends.number(end)));
  };
  return Json::array({number(0), number(1)});
}

Json described(const io::Axis& axis) {
  Json json{{"name", axis.name}, {"length", axis.length}};
  if (const Json ends = ends_of(axis); !ends.is_null()) {
    json["first"] = ends[0];
    json["last"] = ends[1];
  }
  add_attributes(axis.attributes, json);
  return json;
}

Json described(const io::Inventory::Variable& variable, bool is_column) {
  Json json{{"name", variable.name}};
  if (!variable.note.empty()) json["note"] = variable.note;
  if (variable.type.empty()) return json;
  json["dtype"] = variable.type;
  if (!variable.stored_type.empty()) json["stored_dtype"] = variable.stored_type;
  const io::Labels& labels = variable.labels;
  const bool is_flat = is_column && !labels.rows_are_vectors;
  json["shape"] = is_flat ? std::vector{variable.shape.rows()} : variable.shape.axes();
  if (!variable.chunk.empty()) json["chunks"] = variable.chunk;
  add_attributes(labels.attributes, json);
  if (!is_column && !labels.columns.empty()) json["columns"] = labels.columns;
  for (const io::Axis& axis : labels.axes) {
    json["axes"].push_back(described(axis));
    for (const io::Axis& other : axis.auxiliary) {
      if (!other.is_projection) json["coordinates"].push_back(described(other));
    }
  }
  for (const io::GridCoordinate& grid : io::grid_coordinates(labels.axes))
    json["coordinates"].push_back(described(grid.cells));
  for (const io::Axis& scalar : labels.scalars) json["coordinates"].push_back(described(scalar));
  return json;
}

/// A value as one line that a terminal can only show.
std::string cell_at(const Json& object, const char* key) {
  constexpr size_t most_letters = 100;
  const Json value = object.value(key, Json(""));
  return shortened(value.is_string() ? value.get<std::string>() : value.dump(), most_letters);
}

/// Adds a line for each named axis that no earlier variable has.
void add_axes(const Json& axes, Lines& lines) {
  for (const Json& axis : axes) {
    std::string span = cell_at(axis, "first");
    if (axis.contains("last") && axis["length"] > 1) span += " to " + cell_at(axis, "last");
    const bool is_date = axis.value("first", Json()).is_string();
    const std::vector line{cell_at(axis, "name"), cell_at(axis, "length"), span,
                           cell_at(axis, is_date ? "calendar" : "units")};
    if (!line[0].empty() && std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
}

std::vector<std::string> line_for(const Json& variable) {
  std::vector<std::string> lengths;
  const Json axes = variable.value("axes", Json::array());
  const Json shape = variable.value("shape", Json::array());
  for (size_t i = 0; i < shape.size(); ++i) {
    const std::string name = axes.size() == shape.size() ? cell_at(axes[i], "name") : "";
    lengths.push_back((name.empty() ? "" : name + ": ") + shape[i].dump());
  }
  std::string type = cell_at(variable, "dtype");
  if (variable.contains("stored_dtype")) type += " from " + cell_at(variable, "stored_dtype");
  const auto chunk = variable.value("chunks", std::vector<size_t>{});
  return {cell_at(variable, "name"),
          type,
          type.empty() ? "" : fmt::format("({})", fmt::join(lengths, ", ")),
          cell_at(variable, "units"),
          chunk.empty() ? "" : fmt::format("chunks {}", fmt::join(chunk, "x")),
          cell_at(variable, "long_name")};
}

/// Leaves out the columns that are empty in every line.
std::string headed(const std::string& heading, Lines lines) {
  if (lines.empty()) return "";
  for (auto column = std::ssize(lines[0]); column-- > 0;) {
    if (std::ranges::any_of(lines, [=](const auto& line) { return !line.begin()[column].empty(); }))
      continue;
    for (auto& line : lines) line.erase(line.begin() + column);
  }
  for (auto& line : lines) {
    while (line.size() > 1 && line.back().empty()) line.pop_back();
  }
  return heading + ":\n" + format_table(lines, "  ");
}

std::string for_terminal(const Json& input) {
  Lines variables, axes, coordinates, notes;
  const bool is_table = input.contains("columns");
  for (const Json& variable : input[is_table ? "columns" : "variables"]) {
    variables.push_back(line_for(variable));
    add_axes(variable.value("axes", Json::array()), axes);
    add_axes(variable.value("coordinates", Json::array()), coordinates);
    if (variable.contains("note"))
      notes.push_back({cell_at(variable, "name"), printable(variable["note"].get<std::string>())});
  }
  const auto files = input["files"].get<size_t>();
  return printable(input["input"].get<std::string>()) +
         (files > 1 ? fmt::format(" ({} files)\n", files) : "\n") +
         headed(is_table ? "Columns" : "Variables", variables) + headed("Axes", axes) +
         headed("Other coordinates", coordinates) + headed("Notes", notes);
}

}  // namespace

std::vector<Option> info_options() {
  std::vector<Option> options = io::input_options().options;
  options.insert(options.begin(), {"json", "", "print JSON"});
  return options;
}

std::string info_on(const Options& options) try {
  Json inputs = Json::array();
  std::vector<std::string> texts;
  for (const std::string& pattern : options.operands()) {
    const io::Inventory found = io::inventory_of(pattern, io::read_options(options, 0, 1));
    Json variables = Json::array();
    for (const auto& variable : found.variables)
      variables.push_back(described(variable, found.is_table));
    inputs.push_back({{"input", pattern},
                      {"files", found.files},
                      {found.is_table ? "columns" : "variables", variables}});
    texts.push_back(for_terminal(inputs.back()));
  }
  return options.has("json") ? to_text({{"inputs", inputs}})
                             : fmt::format("{}", fmt::join(texts, "\n"));
} catch (const Error& error) {
  // A message may quote a damaged file.
  throw Error(printable(error.what()), error.status());
}

}  // namespace gpubatch::report
