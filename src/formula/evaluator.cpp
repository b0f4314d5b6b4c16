#include "formula/evaluator.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/text.hpp"
#include "formula/pass.hpp"

namespace gpubatch::formula {
namespace {

/// A set of keys that fills up is made again, so many times larger.
constexpr size_t slot_growth = 64;
constexpr size_t fewest_slots = 4 * kib;
constexpr size_t most_slots = 16 * mib;

/// Where a pass costs far more than a larger set does, it starts with that.
size_t first_slots(const Cut& cut, size_t counters) {
  constexpr size_t larger = fewest_slots * slot_growth;
  return std::min(cut.task_rows, counters) >= 16 * larger ? larger : fewest_slots;
}

std::vector<Id> nodes_of(const Write& write) {
  return write.mask ? std::vector{write.node, *write.mask} : std::vector{write.node};
}

Batch batch_of_one(const Graph& graph, Id total) { return {cut_for(graph, total, {}), {total}}; }

/// Calls `run` for each batch in turn, which must add its totals to `done`.
void for_each_batch(const Graph& graph, const Sizing& sizing, const std::set<Id>& done,
                    std::vector<Id> needed, const std::vector<Id>& welcome,
                    const std::vector<Write>& writes,
                    const std::function<void(Batch, bool on_host, bool is_last)>& run) {
  std::vector<const Write*> unwritten;
  for (const Write& write : writes) {
    unwritten.push_back(&write);
    for (const Id id : nodes_of(write)) needed.push_back(id);
  }
  std::vector<Id> all = needed;
  all.insert(all.end(), welcome.begin(), welcome.end());
  while (!unwritten.empty() || !totals_under(graph, needed, done, false).empty()) {
    const std::vector<Id> ready = totals_under(graph, needed, done, true);
    if (const auto small =
            std::ranges::find(ready, false, [&](Id id) { return graph[id].is_streamed; });
        small != ready.end()) {
      run(batch_of_one(graph, *small), true, false);
      continue;
    }
    std::vector<const Write*> writable;
    std::ranges::copy_if(unwritten, std::back_inserter(writable), [&](const Write* it) {
      return totals_under(graph, nodes_of(*it), done, false).empty();
    });
    std::vector<Id> candidates = totals_under(graph, all, done, true);
    std::erase_if(candidates, [&](Id id) {
      return !graph[id].is_streamed || (graph[id].is_provisional && !welcome.empty());
    });
    Batch batch = next_batch(graph, candidates, writable, sizing);
    std::erase_if(unwritten,
                  [&](const Write* it) { return std::ranges::count(batch.writes, it) > 0; });
    const bool is_last =
        unwritten.empty() && totals_under(graph, all, done, false).size() <= batch.totals.size();
    run(std::move(batch), false, is_last);
  }
}

}  // namespace

Evaluator::Evaluator(engine::Runner& runner, Graph& graph)
    : runner_(runner),
      graph_(graph),
      sizing_{runner.job.settings.chunk_bytes, runner.job.settings.memory} {}

void Evaluator::finish(const std::vector<Id>& needed, const std::vector<Id>& welcome,
                       const std::vector<Write>& writes, bool more_follow) {
  for_each_batch(graph_, sizing_, done_, needed, welcome, writes,
                 [&](Batch batch, bool on_host, bool is_last) {
                   run_batch(std::move(batch), on_host, more_follow || !is_last);
                 });
}

void Evaluator::finish_on_host(const std::vector<Id>& roots) {
  while (true) {
    const std::vector<Id> ready = totals_under(graph_, roots, done_, true);
    const auto small = std::ranges::find_if(
        ready, [&](Id id) { return !graph_[id].is_streamed && !graph_[id].is_provisional; });
    if (small == ready.end()) return;
    run_batch(batch_of_one(graph_, *small), true, false);
  }
}

std::vector<std::string> Evaluator::plan(const std::vector<Id>& roots,
                                         const std::vector<Write>& writes) const {
  std::vector<std::string> lines;
  std::set<Id> done = done_;
  for_each_batch(
      graph_, sizing_, done, roots, {}, writes, [&](const Batch& batch, bool on_host, bool) {
        std::vector<std::string> deeds;
        for (const Id id : batch.totals) {
          done.insert(id);
          const std::string deed =
              graph_[id].purpose +
              (graph_[id].kind == Node::Kind::select ? " (counting, in a few passes)" : "");
          if (std::ranges::count(deeds, deed) == 0) deeds.push_back(deed);
        }
        for (const Write* write : batch.writes)
          deeds.push_back(fmt::format("write {}", name_of(write->spec.dtype)));
        if (!on_host)
          lines.push_back(
              fmt::format("{}, over {}", fmt::join(deeds, ", "), counted(batch.cut.rows, "row")));
      });
  return lines;
}

Table Evaluator::shared(size_t count, const std::function<void(Word*)>& fill) {
  std::vector<Word> words(count);
  runner_.from_root(std::as_writable_bytes(std::span(words)), [&] { fill(words.data()); });
  return std::make_shared<const std::vector<Word>>(std::move(words));
}

// On rank 0 alone, since hosts of different kinds may round a function differently.
Table Evaluator::table_of(Id id) {
  const Node& node = graph_[id];
  if (node.table) return node.table;
  if (tables_.contains(id) || node.is_total()) return tables_.at(id);
  Lowering lowering(graph_, [this](Id part) { return table_of(part); });
  lowering.add_write(id, DType::int64, std::nullopt);
  Program program = std::move(lowering).finish();
  const Cut cut = cut_for(graph_, id, {});
  program.step_rows = cpu_step_rows(cut);
  program.task_rows = cut.rows;
  return tables_[id] = shared(elements_in(node.shape),
                              [&](Word* words) { run_on_host(program, cut.rows, nullptr, words); });
}

void Evaluator::run_batch(Batch batch, bool on_host, bool keeps_inputs) {
  Running running{std::move(batch), on_host, keeps_inputs};
  std::vector<Id> folds;
  std::map<std::tuple<std::vector<Id>, std::vector<bool>>, std::vector<Id>> selects;
  for (const Id id : running.batch.totals) {
    const Node& node = graph_[id];
    if (node.kind == Node::Kind::fold) folds.push_back(id);
    if (node.kind == Node::Kind::distinct) running.slots[id] = 0;
    if (node.kind == Node::Kind::select) selects[{node.arguments, node.reduced}].push_back(id);
  }
  for (auto& [alike, ids] : selects) {
    std::ranges::sort(ids, {},
                      [&](Id id) { return std::pair(graph_[id].quantile().fraction, id); });
    std::vector<Quantile> quantiles;
    for (const Id id : ids) quantiles.push_back(graph_[id].quantile());
    running.searches.push_back({ids, {quantiles, elements_in(graph_[ids[0]].shape)}});
  }
  running.keeps_inputs |= folds.size() < running.batch.totals.size();
  run_pass(running, folds);
  running.batch.writes.clear();
  while (!running.slots.empty()) run_pass(running, {});
  if (running.searches.empty()) return;

  // As a loop, so that a checkpoint holds the intervals and not the counts of every pass.
  const auto state = [&] {
    std::string bytes;
    for (const Search& search : running.searches) bytes += search.selection.state();
    return bytes;
  };
  detail::Loop loop = on_host ? detail::Loop{.state = state()} : runner_.begin_loop(state());
  std::string_view saved = loop.state;
  for (Search& search : running.searches) {
    search.selection.restore(saved.substr(0, search.selection.state_bytes()));
    saved.remove_prefix(search.selection.state_bytes());
  }
  while (!std::ranges::all_of(running.searches,
                              [](const Search& it) { return it.selection.is_done(); })) {
    run_pass(running, {});
    if (!on_host) runner_.end_iteration(loop = {loop.iterations + 1, true, state()});
  }
  if (!on_host) runner_.end_loop();
  for (const Search& search : running.searches) {
    for (size_t i = 0; i < search.selects.size(); ++i)
      tables_[search.selects[i]] = search.selection.result(i);
    done_.insert(search.selects.begin(), search.selects.end());
  }
}

void Evaluator::run_pass(Running& running, const std::vector<Id>& folds) {
  Batch& batch = running.batch;
  const bool on_gpu = !running.on_host && runner_.job.backend == engine::Backend::gpu;
  const size_t elements = batch.cut.rows * batch.cut.width;
  size_t counters = std::min(sizing_.counters(), std::max(elements / 8, 4 * kib));
  // Nearly every key counts in the first pass, so on a GPU its counters are to fit in shared
  // memory.
  size_t first_counters = on_gpu ? 8 * kib : counters;
  // A mask's rows have been counted by task, so its tasks must stay as they are.
  const bool is_fixed =
      std::ranges::any_of(batch.writes, [](const Write* write) { return write->mask.has_value(); });
  if (!running.on_host && !runner_.is_plain() && !is_fixed) {
    const std::vector<size_t> size =
        runner_.task_size({batch.cut.step_rows, batch.cut.task_rows, counters, first_counters});
    std::tie(batch.cut.step_rows, batch.cut.task_rows, counters, first_counters) =
        std::tie(size[0], size[1], size[2], size[3]);
  }

  Lowering lowering(graph_, [this](Id id) { return table_of(id); });
  std::map<Id, size_t> offsets;
  for (const Id id : folds) offsets[id] = lowering.add_fold(id);
  for (auto& [id, slots] : running.slots) {
    if (slots == 0) slots = first_slots(batch.cut, counters);
    offsets[id] = lowering.add_distinct(id, slots);
  }
  for (Search& search : running.searches) {
    if (search.selection.is_done()) continue;
    const bool is_first =
        search.selection.intervals() == 1 && elements_in(graph_[search.selects[0]].shape) <= 8;
    search.bins = search.selection.bins_for(is_first ? first_counters : counters);
    search.offset = lowering.add_tally(search.selects[0], search.selection.plan(search.bins),
                                       search.selection.intervals(), search.bins);
  }
  for (const Write* write : batch.writes) {
    const auto dropped =
        write->mask ? std::optional(graph_.apply(Op::bitwise_xor, *write->mask, graph_.whole(1)))
                    : std::nullopt;
    lowering.add_write(write->node, write->spec.dtype, dropped);
  }
  Program program = std::move(lowering).finish();
  program.step_rows = on_gpu ? batch.cut.step_rows : cpu_step_rows(batch.cut);
  program.task_rows = batch.cut.task_rows;
  const std::byte* partial = run_program(program, running);

  const auto at = [&](size_t offset) { return partial == nullptr ? nullptr : partial + offset; };
  for (const Id id : folds) take_fold(id, at(offsets[id]));
  for (auto set = running.slots.begin(); set != running.slots.end();) {
    const bool has_all = take_keys(set->first, at(offsets[set->first]), set->second);
    if (!has_all && set->second == most_slots)
      throw InputError("by= has more keys than the limit of about 12 million",
                       {.option = "formula"});
    set->second *= slot_growth;
    set = has_all ? running.slots.erase(set) : std::next(set);
  }
  for (Search& search : running.searches) {
    Selection& selection = search.selection;
    if (selection.is_done()) continue;
    std::string state(selection.state_bytes(), '\0');
    runner_.from_root(std::as_writable_bytes(std::span(state)), [&] {
      selection.narrow(reinterpret_cast<const Word*>(at(search.offset)), search.bins);
      selection.state().copy(state.data(), state.size());
    });
    selection.restore(state);
  }
}

const std::byte* Evaluator::run_program(const Program& program, const Running& running) {
  if (!running.on_host) {
    engine::Pass pass = pass_for(program, running.batch, runner_.job);
    pass.keeps_inputs = running.keeps_inputs;
    return runner_.run(pass).partial;
  }
  host_partial_.assign(program.partial_bytes / sizeof(Word), 0);
  auto* partial = reinterpret_cast<std::byte*>(host_partial_.data());
  runner_.from_root({}, [&] { run_on_host(program, running.batch.cut.rows, partial, nullptr); });
  return partial;
}

void Evaluator::take_fold(Id id, const std::byte* states) {
  const Node& node = graph_[id];
  const size_t cells = elements_in(node.shape);
  tables_[id] = shared(cells, [&](Word* words) {
    visit_state(node.accumulator, [&]<class State>(State) {
      for (size_t i = 0; i < cells; ++i) {
        const State& state = reinterpret_cast<const State*>(states)[i];
        if (state.fails()) throw InputError(node.complaint);
        words[i] = state.result();
      }
    });
  });
  done_.insert(id);
}

bool Evaluator::take_keys(Id id, const std::byte* set, size_t slots) {
  const auto* marked = reinterpret_cast<const Word*>(set);
  const Table summary = shared(2, [&](Word* words) {
    words[0] = marked[slots];
    words[1] = slots - static_cast<size_t>(std::count(marked, marked + slots, 0));
  });
  if ((*summary)[0] != 0) return false;
  const size_t count = (*summary)[1];
  tables_[id] = shared(count + 1, [&](Word* keys) {
    std::sort(keys, std::remove_copy(marked, marked + slots, keys, 0));
    for (size_t i = 0; i < count; ++i) keys[i] ^= top_bit;
    keys[count] = marked[slots + 1];
  });
  done_.insert(id);
  return true;
}

}  // namespace gpubatch::formula
