#include "formula/lowering.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "io/source.hpp"

namespace gpubatch::formula {
namespace {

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

  /// The strides of the axes after the first. Empty if they are all 0.
  [[nodiscard]] std::vector<int64_t> strides_across() const {
    std::vector<int64_t> across(strides.begin() + 1, strides.end());
    if (std::ranges::all_of(across, [](int64_t stride) { return stride == 0; })) across.clear();
    return across;
  }

  /// For an array that has all the rows, and not only the step's.
  [[nodiscard]] Affine from_first_row(const Lengths& domain) const {
    Affine affine = Affine::over(domain, strides, offset);
    affine.first_row_stride = strides[0];
    return affine;
  }
};

}  // namespace

engine::Box Leaf::box_for(const engine::Box& box) const {
  engine::Box own;
  for (const auto& [axis, start, step] : map) {
    const Range seen = axis == Along::nowhere ? Range{0, 1} : box[axis];
    const auto lowest = static_cast<int64_t>(step < 0 ? seen.end() - 1 : seen.first);
    own.push_back({static_cast<size_t>(start + step * lowest),
                   (seen.count - 1) * static_cast<size_t>(std::abs(step)) + 1});
  }
  return own;
}

size_t Leaf::index_of_row(size_t row, const engine::Box& tile) const {
  size_t index = 0;
  for (size_t i = 0; i < map.size(); ++i) {
    const auto position =
        static_cast<size_t>(map[i].start + map[i].step * static_cast<int64_t>(row));
    index = index * tile[i].count + (map[i].axis == 0 ? position - tile[i].first : 0);
  }
  return index;
}

size_t Lowering::add_operand(Operand operand) {
  if (program_.operands.size() == Program::most_operands)
    refuse_size(fmt::format("{} arrays", Program::most_operands));
  program_.operands.push_back(std::move(operand));
  return program_.operands.size() - 1;
}

size_t Lowering::add_table(Table table) {
  program_.tables.push_back(std::move(table));
  return add_operand({Operand::Kind::table, program_.tables.size() - 1});
}

size_t Lowering::once(const std::string& key, const std::function<size_t()>& make) {
  if (const auto known = made_.find(key); known != made_.end()) return known->second;
  const size_t operand = make();
  return made_[key] = operand;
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
      broadcast_map(identity(node.domain().size(), draft.rows), node.domain(), graph[id].shape));
}

size_t Lowering::temporary_of_groups(Id id) {
  return once(fmt::format("groups {}", id), [&] {
    Draft write{{Stage::Kind::write, graph[id].shape, {false}}, {0, 0, 1}};
    const size_t value = value_of(write, id, {write.rows});
    const size_t groups = add_temporary(1);
    write.stage.results = {{.value = value, .place = groups}};
    write.stage.to = write.stage.number_among(false);
    add_stage(std::move(write.stage));
    return groups;
  });
}

void Lowering::add_write(Id source, DType dtype, std::optional<Id> row_groups) {
  const Node& node = graph[source];
  is_for_host_ = !node.is_streamed && !row_groups;
  if (is_for_host_) own_ = source;
  add_write_over(node.shape, source, dtype, row_groups);
}

void Lowering::add_box(Id source, DType dtype, const Lengths& lengths) {
  is_over_boxes_ = true;
  program_.boxed_shape = graph[source].shape;
  add_write_over(lengths, source, dtype, std::nullopt);
}

void Lowering::add_write_over(const Lengths& lengths, Id source, DType dtype,
                              std::optional<Id> row_groups) {
  const Lengths domain = lengths.empty() ? Lengths{1} : lengths;
  Draft write{{Stage::Kind::write, domain, std::vector<bool>(domain.size())}, {0, 0, 1}};
  if (row_groups) write.stage.row_groups = temporary_of_groups(*row_groups);
  const size_t value = value_of(write, source, identity(lengths.size(), write.rows));
  write.stage.results = {
      {.value = value, .place = add_operand({Operand::Kind::output, outputs_++, dtype})}};
  write.stage.to = write.stage.number_among(false);
  program_.stages.push_back(std::move(write.stage));
}

Program Lowering::finish() && {
  for (auto& entry : shared_) program_.stages.push_back(std::move(entry.second.stage));
  return std::move(program_);
}

size_t Lowering::value_of(Draft& draft, Id id, const Map& map) {
  if (const auto known = draft.values.find({id, map}); known != draft.values.end())
    return known->second;
  const Node& node = graph[id];
  const Use use{*this, draft, id, node, map};
  const bool is_fetched =
      node.is_total || (!node.is_streamed && !is_for_host_ && !node.op->is_free());
  const size_t value = is_fetched ? use.emit(use.table_load(id, map)) : node.op->lower(use);
  return draft.values[{id, map}] = value;
}

size_t Use::emit(Instruction instruction) const {
  constexpr size_t most_instructions = 20'000;
  if (++lowering.instructions_ > most_instructions)
    refuse_size(fmt::format("{} operations", most_instructions));
  draft.stage.code.push_back(std::move(instruction));
  return draft.stage.code.size() - 1;
}

size_t Use::argument(size_t number) const {
  const Id part = node.arguments[number];
  return lowering.value_of(draft, part, broadcast_map(map, node.shape, lowering.graph[part].shape));
}

size_t Use::position(const std::vector<int64_t>& strides) const {
  const Lengths& domain = draft.stage.domain;
  const Linear index(domain, map, strides);
  if (lowering.is_over_boxes_ && !index.strides_across().empty()) {
    if (!node.is_streamed) return emit(table_load(id, map));
    lowering.counts_across_rows_ = true;
  }
  return emit({.kind = Instruction::Kind::position, .at = index.from_first_row(domain)});
}

size_t Use::load_temporary(size_t operand) const {
  const Lengths& domain = draft.stage.domain;
  Map within = map;
  within[0] = {0, 0, 1};
  const Linear index(domain, within, row_order(node.shape));
  return emit({.kind = Instruction::Kind::load,
               .operand = operand,
               .at = Affine::over(domain, index.strides, index.offset)});
}

Instruction Use::table_load(Id table, const Map& at) const {
  const Lengths& domain = draft.stage.domain;
  const auto fetch = [&] { return lowering.add_table(lowering.supplier_.table_of(table)); };
  const Linear index(domain, at, row_order(lowering.graph[table].shape));
  size_t operand = lowering.once(fmt::format("table {}", table), fetch);
  if (const auto across = index.strides_across(); lowering.is_over_boxes_ && !across.empty()) {
    Operand shifted = lowering.program_.operands[operand];
    shifted.origin_strides = across;
    operand = lowering.once(fmt::format("table {} {}", table, across),
                            [&] { return lowering.add_operand(shifted); });
  }
  return {.kind = Instruction::Kind::load, .operand = operand, .at = index.from_first_row(domain)};
}

size_t Use::load_leaf() const {
  const Lengths& domain = draft.stage.domain;
  const Leaf& leaf = lowering.leaves_.emplace_back(Leaf{id, map, domain});
  const Lengths tile = engine::lengths_of(leaf.box_for(engine::whole_box(domain)));
  Map within = map;
  for (size_t axis = 0; axis < map.size(); ++axis) {
    const bool starts_at_end = map[axis].axis != 0 && map[axis].step < 0;
    within[axis].start = starts_at_end ? static_cast<int64_t>(tile[axis] - 1) : 0;
  }
  const Linear index(domain, within, row_order(tile));
  std::vector<Window>& windows = lowering.program_.windows;
  windows.push_back({0, nullptr, 0, {}, true});
  return emit({.kind = Instruction::Kind::load,
               .operand = lowering.add_operand(
                   {Operand::Kind::window, windows.size() - 1, node.dtype.value_or(DType::int64)}),
               .at = Affine::over(domain, index.strides, index.offset)});
}

size_t Use::load_source(std::optional<size_t> input) const {
  if (lowering.is_over_boxes_) return load_leaf();
  Program& program = lowering.program_;
  const SharedSource source = lowering.supplier_.source_of(id);
  // The others count down, so that they clash with no input.
  auto& numbers = lowering.source_numbers_;
  if (!input) input = numbers.try_emplace(id, SIZE_MAX - numbers.size()).first->second;
  const Lengths& domain = draft.stage.domain;
  Linear index(domain, map, row_order(node.shape));
  int64_t lowest = index.offset;
  int64_t highest = index.offset;
  for (size_t axis = 1; axis < domain.size(); ++axis) {
    (index.strides[axis] < 0 ? lowest : highest) +=
        index.strides[axis] * static_cast<int64_t>(domain[axis] - 1);
  }
  const auto stride = static_cast<size_t>(std::abs(index.strides[0]));
  Window wanted{*input,
                source.get(),
                index.strides[0],
                {static_cast<size_t>(lowest), static_cast<size_t>(highest - lowest + 1)},
                true};
  wanted.is_dense =
      stride * size_of(source->dtype()) <= 16 * kib || 2 * wanted.elements.count >= stride;
  // Whole rows are what other passes read too, and may have left resident.
  if (const size_t width = elements_in(node.shape, 1);
      wanted.is_dense && stride >= width && stride % width == 0) {
    const size_t first = wanted.elements.first / width * width;
    wanted.elements = {first, round_up(wanted.elements.end(), width) - first};
  }

  const auto takes_it_in = [&](const Operand& operand) {
    if (operand.kind != Operand::Kind::window) return false;
    Window& window = program.windows[operand.number];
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
  const auto found = std::ranges::find_if(program.operands, takes_it_in);
  auto operand = static_cast<size_t>(found - program.operands.begin());
  if (found == program.operands.end()) {
    program.windows.push_back(wanted);
    operand =
        lowering.add_operand({Operand::Kind::window, program.windows.size() - 1, source->dtype()});
  }
  const auto pitch =
      static_cast<int64_t>(program.windows[program.operands[operand].number].pitch());
  index.strides[0] = index.strides[0] < 0 ? -pitch : pitch;
  return emit({.kind = Instruction::Kind::load,
               .operand = operand,
               .at = Affine::over(domain, index.strides, index.offset)});
}

}  // namespace gpubatch::formula
