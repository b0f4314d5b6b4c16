#include "core/array.hpp"

#include <algorithm>

#include "core/arithmetic.hpp"
#include "core/error.hpp"

namespace gpubatch {

void require_fit(bool fit, const Array& a, const Array& b, const std::string& rule) {
  if (!fit) throw InputError(a.description() + " and " + b.description() + " do not fit: " + rule);
}

void ArrayValues::load(size_t index) {
  constexpr size_t block = 8192;
  const size_t elements = array_.shape().elements();
  ensure(index < elements, "an index is past the end of its array");
  const Range range = Split{{0, elements}, block}[index / block];
  visit(array_.dtype(), [&]<class Stored>(Stored) {
    std::vector<Stored> stored(range.count);
    array_.read(range, reinterpret_cast<std::byte*>(stored.data()));
    values_.resize(range.count);
    std::transform(stored.begin(), stored.end(), values_.begin(), value_of<Stored>);
  });
  first_ = range.first;
}

}  // namespace gpubatch
