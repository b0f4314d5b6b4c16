#include "formula/lowering.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

namespace gpubatch::formula {
namespace {

using Map = std::vector<Along>;

[[noreturn]] void refuse_size(const std::string& limit) {
  throw InputError("a pass of the formula is over the limit of " + limit, {.option = "formula"});
}

Map identity(size_t axes, Along rows) {
  Map map;
  for (size_t axis = 0; axis < axes; ++axis) map.push_back(axis == 0 ? rows : Along{axis, 0, 1});
  return map;
}

Map broadcast_map(const Map& map, const Lengths& whole, const Lengths& part) {
  Map own(map.end() - static_cast<std::ptrdiff_t>(part.size()), map.end());
  for (size_t axis = 0; axis < part.size(); ++axis) {
    if (part[axis] == 1 && whole[whole.size() - part.size() + axis] != 1) own[axis] = {};
  }
  return own;
}

/// An index that is linear in a stage's axes.
struct Linear {
  int64_t offset = 0;
  std::vector<int64_t> strides;

  Linear(const Lengths& domain, const Map& map, const std::vector<int64_t>& own_strides)
      : strides(domain.size()) {
    for (size_t axis = 0; axis < map.size(); ++axis) {
      offset += map[axis].start * own_strides[axis];
      if (map[axis].axis != Along::nowhere)
        strides[map[axis].axis] += map[axis].step * own_strides[axis];
    }
  }

  /// For an array that has all the rows, and not only the step's.
  [[nodiscard]] Affine from_first_row(const Lengths& domain) const {
    Affine affine = Affine::over(domain, strides, offset);
    affine.first_row_stride = strides[0];
    return affine;
  }
};

std::vector<int64_t> row_order(const Lengths& shape) {
  return strides_among(shape, std::vector<bool>(shape.size()), false);
}

}  // namespace

Lowering::Draft Lowering::draft(Stage::Kind kind, const Node& node, Along rows) {
  return {{kind, node.domain, node.reduced}, rows};
}

size_t Lowering::add_operand(Operand operand) {
  if (program_.operands.size() == Program::most_operands)
    refuse_size(fmt::format("{} arrays", Program::most_operands));
  program_.operands.push_back(operand);
  return program_.operands.size() - 1;
}

size_t Lowering::add_temporary(size_t row_words) {
  program_.temporaries.push_back(row_words);
  return add_operand({Operand::Kind::temporary, program_.temporaries.size() - 1});
}

size_t Lowering::add_segment(size_t count, std::optional<Accumulator> accumulator) {
  const size_t offset =
      program_.segments.emplace_back(Segment{program_.partial_bytes, count, accumulator}).offset;
  program_.partial_bytes +=
      accumulator ? count * state_bytes(*accumulator) : (count + 2) * sizeof(Word);
  return offset;
}

size_t Lowering::check_of(const Node& node) {
  auto& complaints = program_.complaints;
  const auto check =
      static_cast<size_t>(std::ranges::find(complaints, node.complaint) - complaints.begin());
  if (check == most_checks) refuse_size(fmt::format("{} checks", most_checks));
  if (check == complaints.size()) complaints.push_back(node.complaint);
  return check;
}

size_t Lowering::argument_of(Draft& draft, const Node& node, size_t number) {
  const Id id = node.arguments[number];
  return value_of(
      draft, id,
      broadcast_map(identity(node.domain.size(), draft.rows), node.domain, graph_[id].shape));
}

size_t Lowering::temporary_of_groups(Id id) {
  if (groups_.contains(id)) return groups_[id];
  Draft write{{Stage::Kind::write, graph_[id].shape, {false}}, {0, 0, 1}};
  const size_t value = value_of(write, id, {write.rows});
  write.stage.results = {{.value = value, .place = groups_[id] = add_temporary(1)}};
  write.stage.to = write.stage.number_among(false);
  program_.stages.push_back(std::move(write.stage));
  return groups_[id];
}

void Lowering::give_groups(Draft& draft, const Node& node) {
  if (!node.groups) return;
  draft.stage.groups = *node.groups;
  draft.stage.row_groups = temporary_of_groups(node.arguments.back());
}

size_t Lowering::add_fold(Id fold) {
  const Node& node = graph_[fold];
  is_for_host_ = !node.is_streamed;
  const std::string alike = fmt::format("{} {} {}", node.domain,
                                        std::vector<int>(node.reduced.begin(), node.reduced.end()),
                                        node.groups ? node.arguments.back() : SIZE_MAX);
  Draft& shared = folds_.try_emplace(alike, draft(Stage::Kind::fold, node)).first->second;
  give_groups(shared, node);
  const size_t value = argument_of(shared, node, 0);
  const size_t second = argument_of(shared, node, 1);
  const size_t offset = add_segment(elements_in(node.shape), node.accumulator);
  shared.stage.results.push_back({value, second, node.accumulator, offset});
  return offset;
}

size_t Lowering::add_tally(Id select, Table intervals, size_t per_cell, size_t bins) {
  const Node& node = graph_[select];
  is_for_host_ = !node.is_streamed;
  Draft tally = draft(Stage::Kind::tally, node);
  give_groups(tally, node);
  Stage& stage = tally.stage;
  stage.intervals = per_cell;
  stage.bins = bins;
  program_.tables.push_back(std::move(intervals));
  stage.source = add_operand({Operand::Kind::table, program_.tables.size() - 1});
  const size_t value = argument_of(tally, node, 0);
  const size_t offset = add_segment(2 * stage.all_intervals(), Accumulator::max);
  add_segment(bins * stage.all_intervals(), Accumulator::count);
  stage.results = {{.value = value, .place = offset}};
  program_.stages.push_back(std::move(stage));
  return offset;
}

size_t Lowering::add_distinct(Id distinct, size_t slots) {
  const Node& node = graph_[distinct];
  is_for_host_ = !node.is_streamed;
  Draft set = draft(Stage::Kind::distinct, node);
  set.stage.bins = slots;
  const size_t value = argument_of(set, node, 0);
  const size_t offset = add_segment(slots, std::nullopt);
  set.stage.results = {{.value = value, .place = offset}};
  program_.stages.push_back(std::move(set.stage));
  return offset;
}

void Lowering::add_write(Id source, DType dtype, std::optional<Id> row_groups) {
  const Node& node = graph_[source];
  is_for_host_ = !node.is_streamed && !row_groups;
  if (is_for_host_) own_ = source;
  const Lengths domain = node.shape.empty() ? Lengths{1} : node.shape;
  Draft write{{Stage::Kind::write, domain, std::vector<bool>(domain.size())}, {0, 0, 1}};
  if (row_groups) write.stage.row_groups = temporary_of_groups(*row_groups);
  const size_t value = value_of(write, source, identity(node.shape.size(), write.rows));
  write.stage.results = {
      {.value = value, .place = add_operand({Operand::Kind::output, outputs_++, dtype})}};
  write.stage.to = write.stage.number_among(false);
  program_.stages.push_back(std::move(write.stage));
}

Program Lowering::finish() && {
  for (auto& entry : folds_) program_.stages.push_back(std::move(entry.second.stage));
  return std::move(program_);
}

size_t Lowering::value_of(Draft& draft, Id id, const Map& map) {
  const Node& node = graph_[id];
  if (node.kind == Node::Kind::view) {
    Map inner;
    for (const Along& along : node.along) {
      const Along outer = along.axis == Along::nowhere ? Along{} : map[along.axis];
      inner.push_back(
          {outer.axis, along.start + along.step * outer.start, along.step * outer.step});
    }
    return value_of(draft, node.arguments[0], inner);
  }
  if (const auto known = draft.values.find({id, map}); known != draft.values.end())
    return known->second;
  constexpr size_t most_instructions = 20'000;
  if (++instructions_ > most_instructions)
    refuse_size(fmt::format("{} operations", most_instructions));
  Instruction instruction = instruction_for(draft, id, map);
  draft.stage.code.push_back(std::move(instruction));
  return draft.values[{id, map}] = draft.stage.code.size() - 1;
}

Instruction Lowering::instruction_for(Draft& draft, Id id, const Map& map) {
  const Node& node = graph_[id];
  const Lengths& domain = draft.stage.domain;
  const auto argument = [&](size_t number) {
    const Id part = node.arguments[number];
    return value_of(draft, part, broadcast_map(map, node.shape, graph_[part].shape));
  };
  if (node.kind == Node::Kind::constant)
    return {.kind = Instruction::Kind::constant, .word = node.word};
  if (node.kind == Node::Kind::position)
    return {.kind = Instruction::Kind::position,
            .at = Linear(domain, map, node.strides).from_first_row(domain)};
  if (node.kind == Node::Kind::input) return load_input(draft, node, map);
  const bool is_fetched = !node.is_streamed && (!is_for_host_ || (node.reduces() && id != own_));
  if (node.kind == Node::Kind::table || node.is_total() || is_fetched)
    return load_table(draft, id, map);

  if (node.kind == Node::Kind::operation) {
    return {.kind = Instruction::Kind::operation,
            .arguments = {argument(0), argument(1)},
            .op = node.op,
            .check = can_fail(node.op) ? check_of(node) : 0};
  }
  if (node.kind == Node::Kind::choice)
    return {.kind = Instruction::Kind::choice,
            .arguments = {argument(0), argument(1), argument(2)}};
  if (node.kind == Node::Kind::take || node.kind == Node::Kind::search) {
    const Lengths& table = graph_[node.arguments[0]].shape;
    Map within = map;
    within[0] = {};
    Instruction lookup =
        load_table(draft, node.arguments[0], node.kind == Node::Kind::take ? within : Map(1));
    lookup.kind =
        node.kind == Node::Kind::take ? Instruction::Kind::take : Instruction::Kind::search;
    lookup.word = node.kind == Node::Kind::take ? elements_in(table, 1) : table[0];
    lookup.arguments = {value_of(draft, node.arguments[1], {map[0]})};
    return lookup;
  }
  ensure(map[0].axis == 0, "work within rows is used across them");
  const size_t temporary = work_within_rows(id, map[0]);
  Map within = map;
  within[0] = {0, 0, 1};
  const Linear index(domain, within, row_order(node.shape));
  return {.kind = Instruction::Kind::load,
          .operand = temporary,
          .at = Affine::over(domain, index.strides, index.offset)};
}

Instruction Lowering::load_table(const Draft& draft, Id id, const Map& map) {
  if (!tables_.contains(id)) {
    program_.tables.push_back(table_of_(id));
    tables_[id] = add_operand({Operand::Kind::table, program_.tables.size() - 1});
  }
  const Lengths& domain = draft.stage.domain;
  return {.kind = Instruction::Kind::load,
          .operand = tables_[id],
          .at = Linear(domain, map, row_order(graph_[id].shape)).from_first_row(domain)};
}

Instruction Lowering::load_input(const Draft& draft, const Node& input, const Map& map) {
  const Lengths& domain = draft.stage.domain;
  Linear index(domain, map, row_order(input.shape));
  int64_t lowest = index.offset;
  int64_t highest = index.offset;
  for (size_t axis = 1; axis < domain.size(); ++axis) {
    (index.strides[axis] < 0 ? lowest : highest) +=
        index.strides[axis] * static_cast<int64_t>(domain[axis] - 1);
  }
  const auto stride = static_cast<size_t>(std::abs(index.strides[0]));
  Window wanted{input.word,
                index.strides[0],
                {static_cast<size_t>(lowest), static_cast<size_t>(highest - lowest + 1)},
                true};
  wanted.is_dense =
      stride * size_of(input.dtype) <= 16 * kib || 2 * wanted.elements.count >= stride;
  // Whole rows are what other passes read too, and may have left resident.
  if (const size_t width = elements_in(input.shape, 1);
      wanted.is_dense && stride >= width && stride % width == 0) {
    const size_t first = wanted.elements.first / width * width;
    wanted.elements = {first, round_up(wanted.elements.end(), width) - first};
  }

  const auto takes_it_in = [&](const Operand& operand) {
    if (operand.kind != Operand::Kind::window) return false;
    Window& window = program_.windows[operand.number];
    if (window.input != wanted.input || window.row_stride != wanted.row_stride ||
        window.is_dense != wanted.is_dense)
      return false;
    const size_t first = std::min(window.elements.first, wanted.elements.first);
    const Range both{first, std::max(window.elements.end(), wanted.elements.end()) - first};
    const size_t most = window.is_dense
                            ? std::max(64 * kib, 16 * std::max(stride, wanted.elements.count))
                            : window.elements.count;
    if (both.count <= most) window.elements = both;
    return both.count <= most;
  };
  const auto found = std::ranges::find_if(program_.operands, takes_it_in);
  auto operand = static_cast<size_t>(found - program_.operands.begin());
  if (found == program_.operands.end()) {
    program_.windows.push_back(wanted);
    operand = add_operand({Operand::Kind::window, program_.windows.size() - 1, input.dtype});
  }
  const auto pitch =
      static_cast<int64_t>(program_.windows[program_.operands[operand].number].pitch());
  index.strides[0] = index.strides[0] < 0 ? -pitch : pitch;
  return {.kind = Instruction::Kind::load,
          .operand = operand,
          .at = Affine::over(domain, index.strides, index.offset)};
}

/// Gives the temporary that has a fold's or a select's results for the step's rows.
size_t Lowering::work_within_rows(Id id, Along rows) {
  if (row_results_.contains({id, rows})) return row_results_[{id, rows}];
  const Node& node = graph_[id];
  Draft within =
      draft(node.kind == Node::Kind::fold ? Stage::Kind::fold : Stage::Kind::select, node, rows);
  Stage& stage = within.stage;
  if (stage.kind == Stage::Kind::fold) {
    const size_t value = argument_of(within, node, 0);
    stage.results = {{value, argument_of(within, node, 1), node.accumulator, 0, check_of(node)}};
  } else {
    stage.source = keys_within_rows(node, rows);
    stage.quantile = node.quantile();
    stage.results = {{.value = 0}};
  }
  const size_t results = stage.results[0].place = add_temporary(stage.kept());
  program_.stages.push_back(std::move(stage));
  return row_results_[{id, rows}] = results;
}

/// Gives a temporary with the keys of each result side by side, which several quantiles share.
size_t Lowering::keys_within_rows(const Node& select, Along rows) {
  const std::tuple alike{select.arguments[0], select.reduced, rows};
  if (row_keys_.contains(alike)) return row_keys_[alike];
  Draft write = draft(Stage::Kind::write, select, rows);
  Stage& stage = write.stage;
  std::vector<int64_t> strides = strides_among(select.domain, select.reduced, true);
  const std::vector<int64_t> kept = strides_among(select.domain, select.reduced, false);
  for (size_t axis = 0; axis < strides.size(); ++axis)
    strides[axis] += kept[axis] * static_cast<int64_t>(stage.folded());
  stage.to = Affine::over(select.domain, strides);
  const size_t value = argument_of(write, select, 0);
  stage.results = {{.value = value, .place = row_keys_[alike] = add_temporary(stage.width())}};
  program_.stages.push_back(std::move(stage));
  return row_keys_[alike];
}

}  // namespace gpubatch::formula
