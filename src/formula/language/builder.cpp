#include "formula/language/builder.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/error.hpp"
#include "core/philox.hpp"
#include "core/text.hpp"
#include "formula/language/call.hpp"
#include "io/text/number.hpp"

namespace gpubatch::formula {
namespace {

const std::map<std::string, double>& real_constants() {
  static const std::map<std::string, double> constants{
      {"pi", std::numbers::pi}, {"e", std::numbers::e}, {"nan", NAN}, {"inf", HUGE_VAL}};
  return constants;
}

}  // namespace

Lengths Value::lengths() const {
  Lengths all(axes.size());
  std::ranges::transform(axes, all.begin(), &Dimension::length);
  return all;
}

Value Value::of_kernel(Id node, DType dtype, std::vector<Dimension> axes) {
  return {.node = node,
          .type = is_float(dtype)           ? Type::real
                  : dtype == DType::boolean ? Type::truth
                                            : Type::whole,
          .dtype = dtype,
          .axes = std::move(axes),
          .has_all_bits = dtype == DType::uint64,
          .is_single = size_of(dtype) <= (is_float(dtype) ? 4U : 2U)};
}

Value Value::awaited(Graph& graph, const Value& x, size_t rank) {
  return {graph.provisional(Lengths(rank, 2)), x.type, x.dtype, false,
          std::vector(rank, Dimension{2, false})};
}

Value Value::record(std::vector<std::pair<std::string, Value>> members) {
  using Members = const std::vector<std::pair<std::string, Value>>;
  return {.members = std::make_shared<Members>(std::move(members))};
}

std::string Value::shape_text() const {
  std::vector<std::string> all;
  for (const Dimension& axis : axes)
    all.push_back(axis.is_known && !(mask && all.empty()) ? std::to_string(axis.length) : "?");
  if (mask_is_flat) all.resize(1);
  return fmt::format("({}{})", fmt::join(all, ", "), all.size() == 1 ? "," : "");
}

bool is_constant_name(const std::string& name) { return real_constants().contains(name); }

namespace {

/// A function that does not exist, or does not take those arguments whatever their values.
struct BadCall : InputError {
  using InputError::InputError;
};

[[noreturn]] void refuse_call(const Formula& formula, const Expression& part,
                              const std::string& why) {
  throw BadCall(formula.pointing(part.place, why), {.option = "formula"});
}

void check_calls_in(const Formula& formula, Expression expression) {
  for (Expression& part : expression.parts) {
    Expression& value = part.kind == Expression::Kind::keyword ? part.parts.front() : part;
    const size_t place = value.place;
    check_calls_in(formula, std::exchange(value, {Expression::Kind::number, place, "1"}));
  }
  if (expression.kind != Expression::Kind::call) return;
  try {
    Graph graph;
    const Builder builder({formula.text, {}, {{"", std::move(expression)}}}, {}, graph);
  } catch (const BadCall&) {
    throw;
  } catch (const InputError&) {
    // Any other complaint is about the ones that stand in for its arguments.
  }
}

}  // namespace

void check_calls(const Formula& formula) {
  for (const auto* lines : {&formula.assignments, &formula.results}) {
    for (const Formula::Line& line : *lines) check_calls_in(formula, line.expression);
  }
}

Builder::Builder(const Formula& formula, const Context& context, Graph& graph)
    : formula_(formula), context_(context), graph_(graph) {
  for (const auto& [name, number] : real_constants()) names[name] = constant(number);
  for (size_t i = 0; i < context.inputs.size(); ++i) names[context.inputs[i]->role] = input(i);
  names_before_jumps_ = names;
  for (const Formula::Line& line : formula.assignments) {
    Value value = build_any(line.expression);
    Value before_jump = value.members ? value : build_before_jump(line.expression);
    value.name = before_jump.name = line.name;
    names[line.name] = std::move(value);
    names_before_jumps_[line.name] = std::move(before_jump);
  }
  for (const Formula::Line& line : formula.results) {
    const Value& result = results.emplace_back(build(line.expression));
    if (result.type == Type::text)
      refuse(line.expression,
             "a result must be numbers; text can be compared, or be the key of by=");
    for (const Dimension& axis : result.axes)
      at(line.expression, [&] { axis.require_stored_order(); });
    if (result.mask_is_flat)
      refuse(line.expression,
             "the result of a mask of several axes can only be reduced; where() keeps the shape");
  }
}

Value Builder::constant(double number) {
  return {graph_.real(number), Type::real, DType::float64, true};
}
Value Builder::constant(int64_t number) {
  return {graph_.whole(number), Type::whole, DType::int64, true};
}

Value Builder::elements_along(const std::vector<Dimension>& axes) {
  Value count = constant(static_cast<int64_t>(elements_in(Value{.axes = axes}.lengths())));
  if (!std::ranges::all_of(axes, &Dimension::is_known)) count.node = graph_.provisional({});
  return count;
}

Value Builder::number(const Expression& literal) {
  std::string text = to_lower(literal.text);
  std::erase(text, '_');
  const int base = text.starts_with("0x")   ? 16
                   : text.starts_with("0b") ? 2
                   : text.starts_with("0o") ? 8
                                            : 10;
  Word word = 0;
  const auto [end, error] =
      std::from_chars(text.data() + (base == 10 ? 0 : 2), text.data() + text.size(), word, base);
  if (end == text.data() + text.size() && error != std::errc::invalid_argument) {
    if (error != std::errc())
      refuse(literal, "no integer of 64 bits holds this; write it with a point");
    Value value = constant(as<int64_t>(word));
    value.has_all_bits = word >= top_bit;
    if (value.has_all_bits) value.dtype = DType::uint64;
    return value;
  }
  const auto real = text.find_first_not_of("0123456789.e+-") == std::string::npos
                        ? io::number_in(text, '.')
                        : std::nullopt;
  if (!real) refuse(literal, fmt::format("'{}' is not a number", literal.text));
  return constant(*real);
}

Value Builder::build_before_jump(const Expression& expression) {
  const bool was_before_jump = std::exchange(is_before_jump_, true);
  Value value = build(expression);
  is_before_jump_ = was_before_jump;
  return value;
}

Value Builder::build_operation(Place place, const std::string& sign, const Expression& left,
                               const Expression& right) {
  const Value a = build(left);
  const Value b = build(right);
  const bool is_root = sign == "**" && b.type == Type::real &&
                       std::fmod(graph_.real_constant(b.node).value_or(NAN), 1) != 0;
  return operate(place, sign, is_root ? kept_within({}, left, a) : a, b);
}

Value Builder::build(const Expression& expression) {
  Value value = build_any(expression);
  if (!value.members) return value;
  std::vector<std::string> known;
  for (const auto& member : *value.members) known.push_back('.' + member.first);
  refuse(expression, fmt::format("this has several parts; pick one of {}", fmt::join(known, ", ")));
}

Value Builder::build_any(const Expression& expression) {
  using Kind = Expression::Kind;
  if (!is_before_jump_ && jumps(expression)) return build_before_jump(expression);
  const std::vector<Expression>& parts = expression.parts;
  switch (expression.kind) {
    case Kind::number: return number(expression);
    case Kind::text:
      return {.node = graph_.whole(0),
              .type = Type::text,
              .texts = std::make_shared<const std::vector<std::string>>(1, expression.text)};
    case Kind::name: {
      const auto& values = is_before_jump_ ? names_before_jumps_ : names;
      if (values.contains(expression.text)) return as_used(expression, values.at(expression.text));
      std::vector<std::string> known;
      for (const auto& entry : names) known.push_back(entry.first);
      refuse(expression, fmt::format("'{}' is not a value{}", expression.text,
                                     did_you_mean(expression.text, known)));
    }
    case Kind::constant:
      if (expression.text == "True" || expression.text == "False")
        return {graph_.whole(expression.text == "True" ? 1 : 0), Type::truth, DType::boolean};
      if (is_constant_name(expression.text)) return constant(real_constants().at(expression.text));
      refuse(expression, fmt::format("'{}' is not a value", expression.text));
    case Kind::operation:
      return parts.size() == 1 ? operate(expression, expression.text, build(parts[0]))
                               : build_operation(expression, expression.text, parts[0], parts[1]);
    case Kind::call: return call(expression);
    case Kind::attribute: return attribute(expression);
    case Kind::index: return index(expression);
    case Kind::list: return list(expression);
    default: refuse(expression, "a value is needed here");
  }
}

/// A vector of numbers that are written out.
Value Builder::list(const Expression& written) {
  if (written.parts.empty()) refuse(written, "the list is empty");
  std::vector<Value> values;
  for (const Expression& part : written.parts) values.push_back(build(part));
  const Type type = std::ranges::max(values, {}, &Value::type).type;
  std::vector<Word> words;
  for (const Value& value : values) {
    const Expression& part = written.parts[words.size()];
    words.push_back(type < Type::real ? wrapping(whole_constant(part, value))
                                      : as<Word>(real_constant(part, value)));
  }
  const DType dtype = type == Type::truth   ? DType::boolean
                      : type == Type::whole ? DType::int64
                                            : DType::float64;
  return {graph_.table(std::move(words), {values.size()}), type, dtype, false, {{values.size()}}};
}

double Builder::real_constant(const Expression& expression) {
  return real_constant(expression, build(expression));
}

int64_t Builder::whole_constant(const Expression& expression) {
  return whole_constant(expression, build(expression));
}

double Builder::real_constant(Place place, const Value& value) {
  const auto number = graph_.real_constant(as_real(place, value));
  if (!number) refuse(place, "this must be one number, which needs no input");
  return *number;
}

int64_t Builder::whole_constant(Place place, const Value& value) {
  const double number = real_constant(place, value);
  if (number != std::trunc(number) || std::abs(number) >= 0x1p63)
    refuse(place, "this must be a whole number");
  return value.type == Type::real ? static_cast<int64_t>(number)
                                  : as<int64_t>(graph_.word_of(value.node).value());
}

std::vector<const Expression*> Builder::items_of(const Expression& one_or_list) {
  if (one_or_list.kind != Expression::Kind::list) return {&one_or_list};
  std::vector<const Expression*> items;
  for (const Expression& part : one_or_list.parts) items.push_back(&part);
  return items;
}

Builder::Arguments Builder::bind(const Expression& call, const std::vector<std::string>& parameters,
                                 size_t required) const {
  const auto keywords = std::ranges::find(parameters, "*");
  std::vector<std::string> all = parameters;
  std::erase(all, "*");
  for (std::string& name : all) std::erase(name, '*');
  const std::string usage = fmt::format("{} takes {}", call.text, fmt::join(all, ", "));
  Arguments arguments;
  auto next = parameters.begin();
  for (const Expression& part : call.parts) {
    const bool is_named = part.kind == Expression::Kind::keyword;
    if (is_named && std::ranges::count(all, part.text) == 0)
      refuse_call(formula_, part, fmt::format("{}, and no '{}'", usage, part.text));
    if (!is_named && next == keywords)
      refuse_call(
          formula_, part,
          usage + (keywords == parameters.end() ? ", and no more" : "; give this one by its name"));
    if (!is_named && next->starts_with('*')) {
      arguments.emplace(next->substr(1), &part);  // Call::items() finds those that follow.
      continue;
    }
    const std::string& name = is_named ? part.text : *next++;
    if (is_named) next = keywords;
    if (!arguments.emplace(name, is_named ? part.parts.data() : &part).second)
      refuse_call(formula_, part, fmt::format("'{}' is given twice", name));
  }
  for (size_t i = 0; i < required; ++i) {
    if (!arguments.contains(all[i]))
      refuse_call(formula_, call, fmt::format("{}; '{}' is missing", usage, all[i]));
  }
  std::erase_if(arguments, [&](const auto& entry) {
    const bool is_required =
        std::ranges::find(all, entry.first) < all.begin() + static_cast<std::ptrdiff_t>(required);
    return !is_required && entry.second->is_constant("None");
  });
  return arguments;
}

Value Builder::call(const Expression& call) {
  const std::vector<std::string> sources{"arange", "uniform", "normal"};
  if (std::ranges::count(sources, call.text) > 0)
    return call.text == "arange" ? arange(call) : random_numbers(call);
  if (const Function* function = Function::named(call.text)) {
    // Its result is not NumPy's to the last bit anyway, so it is worked out once, and unrounded.
    const bool was_before_jump =
        std::exchange(is_before_jump_, is_before_jump_ && function->moves_values);
    Value value =
        function->build(Call(*this, call, bind(call, function->parameters, function->required)));
    is_before_jump_ = was_before_jump;
    return value;
  }
  if (auto value = reduction_call(call)) return std::move(*value);
  if (auto value = elementwise_call(call)) return std::move(*value);
  std::vector<std::string> known = elementwise_names();
  for (const auto& more : {sources, reduction_names(), Function::names()})
    known.insert(known.end(), more.begin(), more.end());
  refuse_call(
      formula_, call,
      fmt::format("there is no function '{}'{}", call.text, did_you_mean(call.text, known)));
}

Value Builder::arange(const Expression& call) {
  const Arguments arguments = bind(call, {"start", "stop", "step"}, 1);
  const bool has_start = arguments.contains("stop");
  const Value start = has_start ? build(*arguments.at("start")) : constant(int64_t{0});
  const Value stop = build(*arguments.at(has_start ? "stop" : "start"));
  const Value step =
      arguments.contains("step") ? build(*arguments.at("step")) : constant(int64_t{1});
  for (const Value* argument : {&start, &stop, &step}) real_constant(call, *argument);
  const double length =
      std::ceil(real_constant(call, operate(call, "/", operate(call, "-", stop, start), step)));
  if (!(length >= 1 && length <= static_cast<double>(Shape::max_elements)))
    refuse(call, "this must give from 1 to 2^59 values");
  const auto count = static_cast<size_t>(length);
  Value counted{graph_.position({count}, {true}), Type::whole, DType::int64, false, {{count}}};
  if (stop.type == Type::real)
    counted = with(counted, as_real(call, counted), Type::real, DType::float64);
  return arguments.size() == 1 ? counted
                               : operate(call, "+", start, operate(call, "*", counted, step));
}

Value Builder::random_numbers(const Expression& call) {
  Value value;
  for (const Expression* length : items_of(*bind(call, {"size"}, 1).at("size"))) {
    const int64_t count = whole_constant(*length);
    if (count < 1) refuse(*length, "a length must be at least 1");
    value.axes.push_back({static_cast<size_t>(count)});
  }
  const Id counter =
      graph_.position(Shape(value.lengths()).axes(), std::vector(value.axes.size(), true));
  const auto uniform = [&](int draw) {
    const size_t number = streams_.try_emplace({&call, draw}, streams_.size()).first->second;
    const PhiloxWords stream = philox(context_.seed, number);
    return graph_.apply(Op::uniform, counter,
                        graph_.constant(Word{stream.v[0]} << 32U | stream.v[1]));
  };
  value.node = uniform(0);
  if (call.text == "uniform") return value;
  // By Box and Muller.
  const Id logarithm =
      graph_.apply(Op::log, graph_.apply(Op::subtract, graph_.real(1), value.node));
  const Id angle = graph_.apply(Op::multiply, uniform(1), graph_.real(2 * std::numbers::pi));
  value.node = graph_.apply(
      Op::multiply,
      graph_.apply(Op::square_root, graph_.apply(Op::multiply, logarithm, graph_.real(-2))),
      graph_.apply(Op::cos, angle));
  return value;
}

}  // namespace gpubatch::formula
