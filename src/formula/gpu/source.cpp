#include "formula/gpu/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "formula/device/launch.hpp"
#include "formula/device_text.hpp"

namespace gpubatch::formula {
namespace {

std::string call_of(Op op, const std::string& a, const std::string& b) {
  switch (op) {
#define GPUBATCH_OPERATION_CALL(name, ...) \
  case Op::name:                           \
    return fmt::format("operations::" #name "::apply({}, {})", a, b);
#define GPUBATCH_CALL_OF_ONE(name, accuracy) \
  case Op::name:                             \
    return fmt::format("as<Word>(::" #name "(as<double>({})))", a);
#define GPUBATCH_CALL_OF_TWO(name, accuracy) \
  case Op::name: return fmt::format("as<Word>(::" #name "(as<double>({}), as<double>({})))", a, b);
    GPUBATCH_OPERATIONS(GPUBATCH_OPERATION_CALL)
    GPUBATCH_ROUNDED_OPERATIONS(GPUBATCH_OPERATION_CALL)
    GPUBATCH_FUNCTIONS(GPUBATCH_CALL_OF_ONE)
    GPUBATCH_FUNCTIONS_OF_TWO(GPUBATCH_CALL_OF_TWO)
    GPUBATCH_ERROR_FUNCTIONS(GPUBATCH_CALL_OF_ONE)
  }
  throw std::logic_error("an operation has no code");
}

std::string stored_type(DType dtype) {
  constexpr std::array names{"Bool",          "signed char",    "short",    "int",  "int64_t",
                             "unsigned char", "unsigned short", "unsigned", "Word", "Half",
                             "float",         "double",         "BFloat16"};
  return names.at(static_cast<size_t>(dtype));
}

std::string state_type(Accumulator accumulator) {
  constexpr std::array names{"Sum",    "Count",    "IntegerSum",     "Max",
                             "ArgMax", "Variance", "ProductOfReals", "ProductOfWholes"};
  return names.at(static_cast<size_t>(accumulator));
}

/// Of an element, in 64 bits or in 32.
std::string index_of(const Affine& affine, const char* suffix = "LL", const char* element = "e") {
  std::string sum = fmt::format("{}{}", affine.offset, suffix);
  if (affine.first_row_stride != 0)
    sum += fmt::format(" + {}LL * in.first_row", affine.first_row_stride);
  for (const Affine::Term& term : affine.terms) {
    if (term.stride == 0) continue;
    sum += fmt::format(" + {}{} * ({} / {}U{})", term.stride, suffix, element, term.divisor,
                       term.length == 0 ? "" : fmt::format(" % {}U", term.length));
  }
  return sum;
}

class StageWriter {
 public:
  StageWriter(const Program& program, size_t number, std::string& text)
      : program_(program), stage_(program.stages[number]), number_(number), text_(text) {}

  void write() {
    line("struct Stage{} {{", number_);
    write_constants();
    write_values();
    if (stage_.kind == Stage::Kind::fold) write_states();
    line("}};");
    const char* sweep = stage_.kind == Stage::Kind::write   ? "write"
                        : stage_.kind == Stage::Kind::tally ? "tally"
                        : stage_.kind != Stage::Kind::fold  ? "find_distinct"
                        : stage_.row_groups                 ? "fold_groups"
                                                            : "fold";
    line(
        "extern \"C\" __global__ void __launch_bounds__({}) stage_{}(const __grid_constant__ "
        "StageLaunch in) {{ {}<Stage{}>(in); }}",
        threads_per_block, number_, sweep, number_);
  }

 private:
  template <class... Arguments>
  void line(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
    fmt::format_to(std::back_inserter(text_), pattern, std::forward<Arguments>(arguments)...);
    text_ += '\n';
  }

  void write_constants() {
    line(
        "static constexpr unsigned width = {}, kept = {}, folded = {}, groups = {}, row_groups = "
        "{}, results = {};",
        stage_.width(), stage_.kept(), stage_.folded(), stage_.groups,
        stage_.row_groups.value_or(0), stage_.results.size());
    line("static constexpr bool is_total = {}, has_groups = {};", stage_.is_total(),
         stage_.row_groups.has_value());
    line("static constexpr Word place = {}, source = {}, intervals = {}, bins = {};",
         stage_.results[0].place, stage_.source, stage_.intervals, stage_.bins);
    const auto function = [&](const char* name, const Affine& affine) {
      line("static unsigned {}(unsigned e) {{ return {}; }}", name, index_of(affine, "U"));
    };
    const bool writes = stage_.kind == Stage::Kind::write;
    function("cell_of", writes ? stage_.to : stage_.number_among(false));
    if (writes)
      line("using Stored = {};", stored_type(program_.operands[stage_.results[0].place].dtype));
    if (stage_.kind != Stage::Kind::fold) return;
    function("element_of_cell", stage_.element_from(false));
    function("element_of_position", stage_.element_from(true));
    const Strands strands(stage_, program_);
    line("static constexpr bool by_warps = {};", strands.by_warps);
    line("static constexpr unsigned strands = {}, parts = {}, run = {};", strands.strands,
         strands.parts, strands.run);
  }

  /// Whether each even element and the next take the two numbers of one block of random bits.
  [[nodiscard]] bool draws_by_pairs(const Instruction& it) const {
    if (it.op != Op::uniform) return false;
    const Instruction& index = stage_.code[it.arguments[0]];
    const auto& [offset, first_row_stride, terms] = index.at;
    const bool steps_are_even = program_.step_rows % 2 == 0 && program_.task_rows % 2 == 0;
    return index.kind == Instruction::Kind::position && terms.size() == 1 && terms[0].stride == 1 &&
           offset % 2 == 0 && (first_row_stride % 2 == 0 || steps_are_even);
  }

  void write_values() {
    using Kind = Instruction::Kind;
    constexpr size_t longest_inlined = 150;
    line("static {} void values(const StageLaunch& in, unsigned even, unsigned odd, Word* out) {{",
         stage_.code.size() > longest_inlined ? "__noinline__" : "__forceinline__");
    line("const unsigned e = even + odd;");
    for (size_t i = 0; i < stage_.code.size(); ++i) {
      const Instruction& it = stage_.code[i];
      const auto argument = [&](size_t number) { return fmt::format("v{}", it.arguments[number]); };
      const auto operand = [&] {
        return fmt::format("operand<{}>(in, {})", stored_type(program_.operands[it.operand].dtype),
                           it.operand);
      };
      std::string value;
      switch (it.kind) {
        case Kind::constant: value = fmt::format("{:#x}ULL", it.word); break;
        case Kind::position: value = index_of(it.at); break;
        case Kind::load: value = fmt::format("widened({}[{}])", operand(), index_of(it.at)); break;
        case Kind::take:
          value = fmt::format("{}[int64_t({}) * {}LL + {}]", operand(), argument(0), it.word,
                              index_of(it.at));
          break;
        case Kind::search:
          value = fmt::format("position_among(operand<Word>(in, {}), {}, {})", it.operand, it.word,
                              argument(0));
          break;
        case Kind::choice:
          value = fmt::format("{} ? {} : {}", argument(0), argument(1), argument(2));
          break;
        case Kind::operation:
          value = draws_by_pairs(it)
                      ? fmt::format("as<Word>(uniform_number(Word({}) / 2, odd, {}))",
                                    index_of(stage_.code[it.arguments[0]].at, "LL", "even"),
                                    argument(1))
                      : call_of(it.op, argument(0), argument(1));
          break;
      }
      line("const Word v{} = {};", i, value);
      if (it.kind != Kind::operation || !can_fail(it.op)) continue;
      line("if ({}) fail(in, e / width, {});", value.replace(value.find("::apply"), 7, "::fails"),
           it.check);
    }
    for (size_t i = 0; i < stage_.results.size(); ++i) {
      line("out[{}] = v{}; out[{}] = v{};", 2 * i, stage_.results[i].value, 2 * i + 1,
           stage_.results[i].second);
    }
    line("}}");
  }

  void write_states() {
    const std::vector<size_t> scratch = scratch_offsets(stage_, program_);
    std::string adds;
    std::string visits;
    line("struct States {{");
    for (size_t i = 0; i < stage_.results.size(); ++i) {
      const Stage::Result& result = stage_.results[i];
      line("{} s{};", state_type(result.accumulator), i);
      adds += fmt::format("s{}.add(v[{}], v[{}]); ", i, 2 * i, 2 * i + 1);
      visits +=
          fmt::format("f(s{}, {}ULL, {}ULL, {}U); ", i, result.place, scratch[i], result.check);
    }
    line("void add(const Word* v) {{ {}}}", adds);
    line("template <class F> void for_each(F f) {{ {}}}", visits);
    line("}};");
  }

  const Program& program_;
  const Stage& stage_;
  size_t number_;
  std::string& text_;
};

}  // namespace

Strands::Strands(const Stage& stage, const Program& program)
    : cells(stage.kept() * (stage.is_total() ? 1 : program.step_rows)) {
  constexpr size_t threads_to_fill_a_gpu = 256 * kib;
  const size_t length = stage.folded() * (stage.is_total() ? program.step_rows : 1);
  const Affine::Term nearest = stage.element_from(true).terms.front();
  by_warps =
      nearest.stride == 1 && (nearest.length == 0 ? length : nearest.length) >= threads_per_warp;
  // The steps of work within rows follow --memory, and the strands must not.
  const size_t usual_cells = stage.is_total() ? cells
                             : program.order  ? stage.kept() * program.order->step_rows
                                              : ceil_div(8 * mib, length);
  strands = std::clamp<size_t>(length / 16, 1, ceil_div(threads_to_fill_a_gpu, usual_cells));
  if (by_warps) strands = round_up(strands, threads_per_warp);
  parts = by_warps ? strands / threads_per_warp : strands;
  run = length >= 4 * strands ? 4 : 1;
}

std::vector<size_t> scratch_offsets(const Stage& stage, const Program& program) {
  size_t states = 0;
  if (stage.kind == Stage::Kind::fold && stage.row_groups) {
    // What each level of windows carries over is a window's worth less than the level before.
    for (size_t left = program.step_rows * stage.folded(); states == 0 || left > 1;)
      states += (left = ceil_div(left, group_window)) * stage.kept();
  } else if (stage.kind == Stage::Kind::fold) {
    const Strands strands(stage, program);
    states = strands.parts > 1 ? strands.parts * strands.cells : 0;
  }
  std::vector<size_t> offsets{0};
  for (const Stage::Result& result : stage.results)
    offsets.push_back(offsets.back() + states * state_bytes(result.accumulator));
  return offsets;
}

std::string source_of(const Program& program) {
  std::string text = fmt::format(
      "#define GPUBATCH_FN\n#if __CUDA_ARCH__ < 700\n#define __grid_constant__\n#endif\n{}\nusing "
      "namespace gpubatch::formula;\n",
      device_text);
  for (size_t number = 0; number < program.stages.size(); ++number) {
    if (!program.stages[number].code.empty()) StageWriter(program, number, text).write();
  }
  return text;
}

}  // namespace gpubatch::formula
