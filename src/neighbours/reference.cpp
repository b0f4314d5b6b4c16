#include "neighbours/reference.hpp"

#include "core/dtype.hpp"

namespace gpubatch::neighbours {

std::vector<double> read_rows(const Array& array, Range rows) {
  const size_t columns = array.shape().columns();
  std::vector<double> values(rows.count * columns);
  std::vector<std::byte> stored(values.size() * size_of(array.dtype()));
  array.read({rows.first * columns, values.size()}, stored.data());
  convert({array.dtype(), stored.data()}, values.size(), values.data());
  return values;
}

double plain_distance(Metric metric, std::span<const double> query, const double* row) {
  return with_metric(metric, [&]<Metric Kind>() {
    double sum = 0;
    double query_square = 0;
    double row_square = 0;
    for (size_t i = 0; i < query.size(); ++i) {
      sum += term<Kind>(query[i], row[i]);
      query_square += query[i] * query[i];
      row_square += row[i] * row[i];
    }
    return distance_from<Kind>(sum, query_square, row_square);
  });
}

}  // namespace gpubatch::neighbours
