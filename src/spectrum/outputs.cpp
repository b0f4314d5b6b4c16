#include "spectrum/outputs.hpp"

#include <fmt/format.h>

namespace gpubatch::spectrum {

io::Labels labels_by_column(const io::Source& input, const std::string& name,
                            const std::vector<std::string>& headings,
                            const std::vector<io::Axis>& across) {
  const std::vector<io::Axis> axes = input.column_axes();
  // Without names, a table stays bare numbers.
  io::Labels labels =
      input.names().empty() ? io::Labels{} : io::Labels{headings, "column", input.names()};
  labels.axes = io::grid_labels(axes, across).axes;
  labels.name = name;
  if (across.empty() && !axes.empty()) labels.attributes = input.labels().attributes;
  return labels;
}

io::Axis component_axis(size_t count) {
  io::Axis axis{count, "component"};
  for (size_t i = 0; i < count; ++i) axis.texts.push_back(fmt::format("pc{}", i + 1));
  return axis;
}

engine::OutputSpec components_spec(const io::Source& input, size_t count,
                                   const std::string& option) {
  const io::Axis axis = component_axis(count);
  return {DType::float64, Shape({input.shape().columns(), count}), option,
          labels_by_column(input, "components", axis.texts, {axis})};
}

engine::OutputSpec mean_spec(const io::Source& input) {
  return {DType::float64, Shape({input.shape().columns()}), "save-mean",
          labels_by_column(input, "mean", {"mean"}, {})};
}

}  // namespace gpubatch::spectrum
