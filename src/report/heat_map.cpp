#include "report/heat_map.hpp"

#include <array>
#include <cmath>

#include "report/chart.hpp"
#include "report/display.hpp"

namespace gpubatch::report {
namespace {

/// The number of shades on each side of zero.
constexpr int shades = 24;
constexpr int no_shade = shades + 1;

constexpr double map_left = 76;
constexpr double map_top = 10;
constexpr double map_size = 360;

std::string colour_of(int shade) {
  if (shade == no_shade) return "#9aa3ad";
  using Colour = std::array<double, 3>;
  constexpr std::array<Colour, 3> reds{{{250, 250, 250}, {236, 140, 105}, {140, 16, 36}}};
  constexpr std::array<Colour, 3> blues{{{250, 250, 250}, {112, 170, 212}, {16, 62, 124}}};
  const auto& stops = shade < 0 ? blues : reds;
  const double depth = 2.0 * std::abs(shade) / shades;
  const size_t stop = depth > 1 ? 1 : 0;
  std::string colour = "#";
  for (size_t i = 0; i < 3; ++i) {
    const double level = std::lerp(stops.at(stop).at(i), stops.at(stop + 1).at(i),
                                   depth - static_cast<double>(stop));
    colour += fmt::format("{:02x}", std::lround(level));
  }
  return colour;
}

/// One path for each shade, with a stroke for each run of it: a tenth of the size of rectangles.
Markup heat_cells(const Thumbnail& thumbnail, double largest) {
  const size_t side = thumbnail.side;
  const auto shade_at = [&](size_t row, size_t column) {
    const double mean = thumbnail.means[row * side + column];
    return std::isfinite(mean) ? static_cast<int>(std::lround(mean / largest * shades)) : no_shade;
  };
  std::map<int, Markup> strokes;
  for (size_t row = 0; row < side; ++row) {
    for (size_t first = 0, end = 0; first < side; first = end) {
      while (end < side && shade_at(row, end) == shade_at(row, first)) ++end;
      strokes[shade_at(row, first)].add("M{} {}h{}", first, row, end - first);
    }
  }
  Markup paths;
  for (const auto& [shade, steps] : strokes) {
    paths.add(R"(<path stroke="{}" d="{}"/>)", colour_of(shade), steps);
  }
  return paths;
}

Markup heat_scale(double largest) {
  constexpr double left = map_left + map_size + 18;
  constexpr double step = map_size / (2 * shades + 1);
  Markup svg;
  for (int shade = shades; shade >= -shades; --shade) {
    const double y = map_top + (shades - shade + 0.5) * step;
    svg.add(R"(<path class="cells" stroke="{}" stroke-width="{:.1f}" d="M{} {:.1f}h12"/>)",
            colour_of(shade), step + 0.5, left, y);
    if (shade % (shades / 2) != 0) continue;
    svg.add(R"(<text x="{}" y="{:.1f}" dy="4">{}</text>)", left + 18, y,
            format_quantity(largest * shade / shades, ""));
  }
  return svg;
}

Markup heat_ticks(size_t columns, double pixels_per_column) {
  Markup svg;
  for (const Tick& tick : Axis::between(0, static_cast<double>(columns - 1), "").ticks) {
    if (tick.value != std::floor(tick.value)) continue;
    const double offset = (tick.value + 0.5) * pixels_per_column;
    svg.add(R"(<text class="end" x="{0}" y="{1:.1f}" dy="4">{4}</text>)"
            R"(<text class="middle" x="{2:.1f}" y="{3}">{4}</text>)",
            map_left - 8, map_top + offset, map_left + offset, map_top + map_size + 18, tick.text);
  }
  return svg;
}

}  // namespace

Markup draw_heat_map(const std::string& title, const Thumbnail& thumbnail, size_t columns) {
  double largest = 0;
  bool has_gaps = false;
  for (const double mean : thumbnail.means) {
    has_gaps |= !std::isfinite(mean);
    if (std::isfinite(mean)) largest = std::max(largest, std::abs(mean));
  }
  if (largest == 0) largest = 1;

  const double cell = map_size / static_cast<double>(thumbnail.side);
  const Markup svg(
      R"svg(<svg viewBox="0 0 540 396" role="img" aria-label="{0}">)svg"
      R"svg(<g class="cells" transform="translate({1} {2}) scale({3:.5f}) translate(0 .5)">{4}</g>)svg"
      R"svg(<path class="axis" d="M{1} {2}h{5}v{5}h-{5}z"/>{6}{7}</svg>)svg",
      title, map_left, map_top, cell, heat_cells(thumbnail, largest), map_size,
      heat_ticks(columns, cell / static_cast<double>(thumbnail.block)), heat_scale(largest));
  std::string caption = fmt::format("{0}×{0}.", columns);
  if (thumbnail.block > 1) {
    caption += fmt::format(" Each cell is the mean of {0}×{0} entries.", thumbnail.block);
  }
  if (has_gaps) caption += " Grey is NaN.";
  return figure(title, svg, {}, caption);
}

}  // namespace gpubatch::report
