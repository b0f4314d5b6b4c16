// From a key for each row to dense numbers of groups.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/encoding.hpp"
#include "formula/language/builder.hpp"
#include "io/text/cells.hpp"
#include "io/text/number.hpp"

namespace gpubatch::formula {

Table Builder::found(Id total) {
  Table table = is_eager_ && context_.compute ? context_.compute(total) : context_.found(total);
  if (!table && !graph_[total].is_provisional && std::ranges::count(awaited, total) == 0)
    awaited.push_back(total);
  return table;
}

Table Builder::words_now(Place place, const Value& value) {
  constexpr size_t most_words = size_t{1} << 24;
  const Id node = unmasked(place, value).node;
  if (Table words = graph_.literal(node)) return words;
  if (elements_in(graph_[node].shape) > most_words)
    refuse(place, fmt::format("this decides a shape, and so is limited to {} values", most_words));
  if (!context_.compute || graph_[node].is_provisional)
    refuse(place, "this decides a shape, and its own is not known yet");
  return context_.compute(node);
}

std::optional<std::vector<Word>> Builder::keys_among(Id keys, Id is_present, Id& distinct) {
  // With its top bit turned, no key is 0, which stands for none.
  const Id marked = graph_.choose(
      is_present, graph_.apply(Op::bitwise_xor, keys, graph_.constant(top_bit)), graph_.whole(0));
  distinct = graph_.distinct(marked);
  const Table keys_found = found(distinct);
  return keys_found ? std::optional(*keys_found) : std::nullopt;
}

Id Builder::numbers_among(const std::vector<Word>& sorted, Id keys, Id is_present) {
  const size_t count = std::max<size_t>(sorted.size(), 1);
  const Id none = graph_.whole(static_cast<int64_t>(count));
  if (sorted.empty()) return graph_.choose(is_present, keys, none);
  constexpr Word widest_table = Word{1} << 22;
  const Word span = sorted.back() - sorted.front();
  if (span >= widest_table)
    return graph_.choose(is_present, graph_.search(graph_.table(sorted, {count}), keys), none);
  Id numbers = graph_.apply(Op::wrapping_subtract, keys, graph_.constant(sorted.front()));
  if (span + 1 > count) {
    std::vector<Word> by_offset(span + 1);
    for (size_t i = 0; i < count; ++i) by_offset[sorted[i] - sorted.front()] = i;
    numbers = graph_.take(graph_.table(std::move(by_offset), {span + 1}),
                          graph_.choose(is_present, numbers, graph_.whole(0)));
  }
  return graph_.choose(is_present, numbers, none);
}

Value Builder::as_used(const Expression& name, Value value) {
  if (value.type != Type::text || !value.texts_are_numbers ||
      std::ranges::count(formula_.names_used_as_keys(), &name) > 0)
    return value;
  std::vector<Word> numbers;
  for (const std::string& text : *value.texts)
    numbers.push_back(as<Word>(io::number_in(io::without_blanks(text), '.').value_or(NAN)));
  const Lengths lengths = graph_[value.node].shape;
  const Id table = graph_.table(std::move(numbers), {value.texts->size()});
  value.node = graph_.reshape(
      graph_.take(table, graph_.reshape(value.node, {elements_in(lengths)})), lengths);
  value.type = Type::real;
  value.dtype = DType::float64;
  return value;
}

Builder::Groups Builder::groups_by(Place place, const Value& key, const Value& owner) {
  Id keys = row_vector(place, key, owner, "by=");
  Id is_present = owner.mask.value_or(graph_.whole(1));
  const auto also = [&](Id condition) {
    is_present = owner.mask ? graph_.apply(Op::bitwise_and, is_present, condition) : condition;
  };
  const bool has_blank =
      key.type == Type::text && !key.texts->empty() && key.texts->front().empty();
  if (has_blank) also(graph_.apply(Op::other_bits, keys, graph_.whole(0)));
  if (key.type == Type::real) {
    also(graph_.apply(Op::equal, keys, keys));
    keys = graph_.apply(
        Op::whole_of_real, graph_.choose(is_present, keys, graph_.real(0)), {},
        formula_.pointing(place.place,
                          "a key must be a whole number, a condition or text; floor() makes bins"));
  } else if (key.type == Type::whole && !key.has_all_bits && key.dtype == DType::int64) {
    keys = graph_.apply(Op::provided, keys,
                        graph_.apply(Op::other_bits, keys, graph_.constant(top_bit)),
                        formula_.pointing(place.place, "the least int64 cannot be a key"));
  } else if (key.has_all_bits) {
    Value vector = key;
    vector.node = keys;
    vector.axes.resize(1);
    keys = as_whole(place, vector);
  }

  io::Axis labels{.name = key.name.empty() ? "key" : key.name,
                  .dtype = key.type == Type::truth ? DType::boolean : DType::int64};
  const auto axis_of = [&](size_t length, bool is_known, io::Axis keys_found) -> Dimension {
    return {length,
            is_known,
            std::make_shared<const io::Axis>(std::move(keys_found)),
            "the result of by=",
            nullptr,
            owner.axes[0].length};
  };
  std::optional<std::vector<Word>> sorted;
  Id distinct = 0;
  bool lacks_some = has_blank && !owner.mask;
  if (owner.mask && is_present != *owner.mask) {
    // The set of keys cannot tell a row without one from a row that the mask drops.
    const Id is_lacking = graph_.apply(Op::bitwise_xor, *owner.mask, is_present);
    const auto lacking = keys_among(is_lacking, is_lacking, distinct);
    lacks_some = lacking && lacking->size() > 1;
  }
  if (key.type == Type::text && graph_.is_input(key.node) &&
      !owner.mask) {  // Reading it has found them.
    sorted.emplace(key.texts->size() - (has_blank ? 1 : 0));
    std::iota(sorted->begin(), sorted->end(), has_blank ? 1 : 0);
  } else if (sorted = keys_among(keys, is_present, distinct); sorted) {
    lacks_some |= sorted->back() != 0 && !owner.mask;
    sorted->pop_back();
  } else {
    const Id numbers = graph_.search(distinct, keys, true);
    if (key.type == Type::text) labels.texts = {""};
    return {numbers, axis_of(2, false, labels), 2};
  }
  if (lacks_some)
    warnings.insert(fmt::format("some rows have no {}, and are in no group", labels.name));

  labels.length = sorted->size();
  for (const Word word : *sorted) {
    if (key.type == Type::text)
      require_utf8(labels.texts.emplace_back(key.texts->at(word)), "the key");
    if (key.type != Type::text)
      labels.numbers.append(reinterpret_cast<const char*>(&word), size_of(labels.dtype));
  }
  return {numbers_among(*sorted, keys, is_present),
          axis_of(sorted->size(), true, std::move(labels)), std::max<size_t>(sorted->size(), 1)};
}

std::optional<std::pair<Id, std::vector<size_t>>> Builder::kept_rows(const Value& masked) {
  const Id rows = graph_.position({masked.axes[0].length}, {true});
  Id distinct = 0;
  auto kept = keys_among(rows, *masked.mask, distinct);
  if (!kept) return std::nullopt;
  kept->pop_back();
  const Id table = graph_.gather(masked.node, numbers_among(*kept, rows, *masked.mask),
                                 kept->size(), "keep the rows of a mask");
  return {{table, {kept->begin(), kept->end()}}};
}

}  // namespace gpubatch::formula
