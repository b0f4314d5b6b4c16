// isin(), as a search among sorted words.

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "formula/language/call.hpp"

namespace gpubatch::formula {
namespace {

/// The one word that stands for all floats that are equal to this one, or for any NaN.
Id canonical_real(Graph& graph, Id number) {
  return graph.choose(graph.apply(Op::equal, number, number),
                      graph.apply(Op::add, number, graph.real(0)), graph.real(NAN));
}

/// Adds the words that `x` has where it equals an element of `listed`.
void note_members(const Call& call, const Expression& place, const Value& listed, bool is_literal,
                  std::set<int64_t>& members) {
  const Value& x = call.self;
  if ((x.type == Value::Type::text) != (listed.type == Value::Type::text))
    call.builder.refuse(place, "text and numbers are never equal");
  const Table words = call.builder.words_now(place, listed);
  for (const Word word : *words) {
    if (x.type == Value::Type::text) {
      const std::string& text = listed.texts->at(word);
      const auto found = std::ranges::lower_bound(*x.texts, text);
      if (found != x.texts->end() && *found == text) members.insert(found - x.texts->begin());
    } else if (x.type != Value::Type::real && listed.type != Value::Type::real) {
      if (word < top_bit || x.has_all_bits == listed.has_all_bits)
        members.insert(as<int64_t>(word));
    } else {
      double number = listed.type == Value::Type::real ? as<double>(word)
                      : listed.has_all_bits            ? static_cast<double>(word)
                                                       : static_cast<double>(as<int64_t>(word));
      if (listed.dtype == DType::float32 || (is_literal && x.dtype == DType::float32))
        number = nearest_single(number);
      if (std::isnan(number)) {
        // NaN is in no list for NumPy, but pandas finds it.
        if (x.type == Value::Type::real && x.library == Value::Library::pandas)
          members.insert(as<int64_t>(as<Word>(double{NAN})));
      } else if (x.type == Value::Type::real) {
        members.insert(as<int64_t>(as<Word>(number + 0.0)));
      } else if (number == std::trunc(number) && std::abs(number) < 0x1p63) {
        members.insert(static_cast<int64_t>(number));
      }
    }
  }
}

Value isin_method(const Call& call) {
  constexpr size_t most_compared = 16;
  Builder& builder = call.builder;
  Graph& graph = call.graph;
  const Value& x = call.self;
  const std::string name = x.library == Value::Library::pandas ? "values" : "test_elements";
  if (x.is_time())
    call.refuse(name, "compare a field of these dates, as in .dt.month.isin([1, 2])");
  std::set<int64_t> members;
  for (const Expression* item : call.items(name)) {
    const Value listed = builder.build(*item);
    note_members(call, *item, listed, listed.is_weak, members);
  }
  const Id words = x.type == Value::Type::real
                       ? canonical_real(graph, builder.as_numpy_holds(call.expression, x))
                       : x.node;
  Id found = graph.apply(Op::other_bits, words, words);
  if (members.size() <= most_compared) {
    for (const int64_t member : members) {
      found = graph.apply(Op::bitwise_or, found,
                          graph.apply(Op::same_bits, words, graph.whole(member)));
    }
  } else {
    const Id sorted = graph.table({members.begin(), members.end()}, {members.size()});
    const Id positions = graph.search(sorted, graph.reshape(words, {elements_in(x.lengths())}));
    found = graph.reshape(graph.apply(Op::whole_less, positions, graph.whole(std::ssize(members))),
                          x.lengths());
  }
  Value result = builder.with(x, found, Value::Type::truth);
  result.name = x.name;
  return result;
}

const Function isin_of_array({"DataArray.isin"}, {"self", "test_elements"}, 2, isin_method, true);
const Function isin_of_column({"Series.isin"}, {"self", "values"}, 2, isin_method, true);

}  // namespace
}  // namespace gpubatch::formula
