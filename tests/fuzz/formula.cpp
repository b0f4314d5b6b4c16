#include "formula/language/syntax.hpp"
#include "fuzz/fuzz.hpp"

void gpubatch::fuzz::parse(std::string_view bytes) {
  const formula::Formula formula = formula::parse(std::string(bytes));
  ensure(!formula.results.empty(), "a formula has no result");
  for (const formula::Expression* name : formula.free_names())
    ensure(name->place < bytes.size(), "a name is outside the formula");
}
