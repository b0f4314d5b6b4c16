#include "core/dtype.hpp"

#include <stdexcept>

#include "core/simd.hpp"

namespace gpubatch::detail {

template <class Number>
void convert(Elements from, size_t count, Number* to) {
  visit(from.dtype, [=]<class Stored>(Stored) {
    if constexpr (std::is_floating_point_v<Number> || !is_float_type<Stored>) {
      vectorised([=, elements = from.as<Stored>()] {
        const size_t end = count;  // or each int64 that is stored might change it
        // NOLINTNEXTLINE(bugprone-signed-char-misuse): int8 is a number here
        for (size_t i = 0; i < end; ++i) to[i] = static_cast<Number>(value_of(elements[i]));
      });
    } else {
      throw std::logic_error("floats are never read as integers");
    }
  });
}

template void convert(Elements, size_t, float*);
template void convert(Elements, size_t, double*);
template void convert(Elements, size_t, std::int64_t*);
template void convert(Elements, size_t, Int128*);

}  // namespace gpubatch::detail
