// A workload for testing intermediates. It copies its input through several, cut in different ways,
// and writes its last row, then its rows backwards, then the input itself.

#include <algorithm>
#include <tuple>

#include "engine/command/workload.hpp"
#include "io/views.hpp"

namespace gpubatch::chain {
namespace {

using engine::Slice;

/// Strips are the columns of the same elements, with the lengths of the axes swapped.
enum class Cut { rows, columns, strips };

void copy_slice(const engine::Work& work) {
  const engine::Operand& input = work.inputs[0];
  const size_t bytes = input.size() * size_of(input.dtype);
  if (work.launcher.stream != nullptr)
    return work.launcher.stream->copy(work.outputs[0].data, input.data, bytes);
  std::copy_n(input.data, bytes, work.outputs[0].data);
}

void copy(engine::Runner& runner, const io::Source& from, const engine::OutputSpec& to, Cut cut) {
  const size_t width = cut == Cut::strips ? from.shape().rows() : from.shape().columns();
  const Range rows{0, from.shape().elements() / width};
  const size_t items = cut == Cut::rows ? rows.count : width;
  const Split tasks = runner.tasks_of(items, runner.usual_task_items(items, from.bytes() / items));
  const auto task = [&](size_t number) {
    const Slice slice = cut == Cut::rows ? Slice::of_rows(tasks[number], width)
                                         : Slice::of_tile(rows, tasks[number], width);
    return engine::Task{{engine::Step{{slice}}}, {slice}};
  };
  runner.run({.tasks = tasks.parts(),
              .task = task,
              .sources = {&from},
              .kernel = [](const engine::KernelSetup&) { return engine::kernel_from(copy_slice); },
              .arrays = {to}});
}

std::shared_ptr<const io::Source> stored(engine::Runner& runner, const io::Source& from, Cut cut) {
  const auto kept = runner.intermediate(from.dtype(), from.shape());
  copy(runner, from, kept->spec(), cut);
  return kept;
}

void run(engine::Runner& runner, const engine::CommandLine& command, engine::Answer& answer) {
  const io::Source& x = runner.job.inputs[0];
  const size_t rows = x.shape().rows();
  const size_t width = x.shape().columns();
  std::shared_ptr<const io::Source> kept = io::borrowed(x);
  for (const Cut cut : {Cut::rows, Cut::strips, Cut::columns, Cut::columns})
    kept = stored(runner, *kept, cut);

  double diagonal = 0;
  engine::iterate(runner, std::tie(diagonal), command.options.count("iterations"), [&](size_t i) {
    const auto again = stored(runner, *kept, Cut::rows);
    runner.from_root(std::as_writable_bytes(std::span(&diagonal, 1)), [&] {
      diagonal += static_cast<double>(ArrayValues(*again)[(rows - 1 - i) * width + i]);
    });
    return true;
  });
  answer.result["diagonal"] = diagonal;

  const auto last = runner.intermediate(x.dtype(), x.shape().with_rows(1));
  if (const io::OutputArray* array = runner.reserve(last->spec())) {
    std::vector<std::byte> row(last->bytes());
    kept->read_tile({rows - 1, 1}, {0, width}, row.data());
    array->write({0, width}, row.data());
  }
  const auto backwards = std::make_shared<io::Selection>(
      kept, std::vector{io::Positions(io::Positions::Run{rows - 1, rows, -1}),
                        io::Positions::all(width)});
  const io::Concatenation all({last, backwards, io::borrowed(x)}, 0);
  copy(runner, all, {all.dtype(), all.shape()}, Cut::rows);
}

}  // namespace
}  // namespace gpubatch::chain

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program({.name = "chain",
                              .purpose = "Tests intermediates.",
                              .version = 1,
                              .inputs = {{"in", "a matrix"}},
                              .options = {engine::output_option("the rows"),
                                          {"iterations", "N", "of a loop that copies", "2"}},
                              .results = {{"diagonal", "a sum of elements that the loop reads"}},
                              .run = chain::run},
                             argc, argv);
}
