#include "formula/language/syntax.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.hpp"

namespace gpubatch::formula {
namespace {

void find_free_names(const Expression& expression, std::set<std::string>& known,
                     std::vector<const Expression*>& found) {
  if (expression.kind == Expression::Kind::name && known.insert(expression.text).second)
    found.push_back(&expression);
  for (const Expression& part : expression.parts) find_free_names(part, known, found);
}

bool begins_a_letter(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80U; }

}  // namespace

std::string Formula::pointing(size_t place, const std::string& why) const {
  constexpr size_t most_shown = 60;
  place = std::min(place, text.size());
  size_t first = place == 0 ? 0 : text.rfind('\n', place - 1) + 1;
  first = std::max(first, place - std::min(place, most_shown));
  while (first < place && !begins_a_letter(text[first])) ++first;
  std::string line =
      text.substr(first, std::min(text.find('\n', place), place + most_shown) - first);
  std::ranges::replace_if(
      line, [](char letter) { return letter >= 0 && letter < ' '; }, ' ');
  const auto indent =
      std::ranges::count_if(std::string_view(text).substr(first, place - first), begins_a_letter);
  return fmt::format("{}\n    {}\n    {:>{}}", why, line, '^', indent + 1);
}

void Formula::refuse(size_t place, const std::string& why) const {
  throw InputError(pointing(place, why), {.option = "formula"});
}

std::vector<const Expression*> Formula::free_names() const {
  std::set<std::string> known;
  std::vector<const Expression*> found;
  for (const Line& line : assignments) {
    find_free_names(line.expression, known, found);
    known.insert(line.name);
  }
  for (const Line& line : results) find_free_names(line.expression, known, found);
  return found;
}

}  // namespace gpubatch::formula
