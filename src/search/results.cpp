#include "search/results.hpp"

#include <fmt/format.h>

#include "search/scanner.hpp"

namespace gpubatch::search {

Option max_matches_option() {
  return {.name = "max-matches",
          .placeholder = "N",
          .help = "fail rather than list more matches",
          .default_value = "1e8",
          .affects_result = false};
}

Option pairs_option() { return {"pairs", "", "with --radius, list the near pairs within DB"}; }

Option groups_option() {
  return {"groups", "", "with --radius, label each row with the lowest index that it connects to"};
}

Results::Results(engine::Runner& runner, const Problem& problem, const Grid& grid, bool packed)
    : runner_(runner),
      problem_(problem),
      grid_(grid),
      packed_(packed),
      rows_(runner.job.inputs.front().shape().rows()),
      queries_(runner.job.inputs.back().shape().rows()),
      most_matches_(runner.job.options().count("max-matches")) {
  if (problem.k > most_matches_ / queries_) {
    throw InputError(
        fmt::format("{} queries with {} neighbours each are more than --max-matches {}; raise it, "
                    "or use --groups to find duplicates",
                    queries_, problem.k, most_matches_));
  }
}

void Results::gather(engine::Pass pass) {
  pass.cost.lane_host_bytes += search_bytes(problem_);
  pass.cost.finish_bytes =
      2 * runner_.job.placement.threads * io::MatchBlocks::length * sizeof(io::Match);
  if (problem_.mode == Mode::nearest) {
    pass.nearest = {queries_, problem_.k, [this](size_t task) { return grid_.queries_of(task); }};
    pass.cost.finish_bytes += problem_.tile_queries * problem_.k * sizeof(io::NearestTable::Entry);
  } else if (problem_.mode == Mode::groups) {  // keeps at most one pair for each row
    pass.matches = {
        .keep = [this](const io::Match& pair) { return groups().join(pair.query, pair.index); },
        .packed = packed_};
    pass.cost.finish_bytes = rows_ * sizeof(size_t);
  } else {
    pass.matches = {.most = most_matches_,
                    .complaint = fmt::format("there are more than --max-matches {} matches; "
                                             "raise it, tighten --radius, or use --groups",
                                             most_matches_),
                    .packed = packed_};
  }
  outcome_ = runner_.run(pass);
}

size_t Results::matches() const {
  return problem_.mode == Mode::nearest ? queries_ * problem_.k : outcome_.matches;
}

std::vector<const io::OutputArray*> Results::write(const std::vector<engine::ListOutput>& outputs) {
  if (problem_.mode != Mode::nearest) return runner_.write_list(outputs);
  std::vector<const io::OutputArray*> arrays;
  for (const engine::ListOutput& output : outputs) arrays.push_back(runner_.reserve(output.spec));
  if (std::ranges::all_of(arrays, std::logical_not())) return arrays;
  for_each_nearest([&](size_t first, std::span<const io::Match> block) {
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (arrays[i] == nullptr) continue;
      const size_t width = arrays[i]->shape().elements() / matches();
      arrays[i]->write({width * first, width * block.size()}, outputs[i].rows_of(block).data());
    }
  });
  return arrays;
}

void Results::for_each_nearest(const io::BlockVisitor& visit_block) const {
  io::MatchBlocks blocks(0, visit_block);
  outcome_.nearest->for_each_in_order([&](const io::Match& match) { blocks.add(match); });
  blocks.flush();
}

DisjointSets<size_t>& Results::groups() { return groups_ ? *groups_ : groups_.emplace(rows_); }

void Results::write_groups(const io::OutputArray* output) {
  // An index has the same bytes in an int64.
  if (output != nullptr)
    output->write({0, rows_}, std::as_bytes(std::span(groups().labels())).data());
  runner_.answer.result["groups"] = groups().sets();
  const size_t largest = std::move(groups()).largest();
  runner_.answer.result["largest_group"] = largest;
  if (largest > std::max<size_t>(rows_ / 10, 20)) {
    runner_.warn(
        fmt::format("the largest group has {} of the {} rows; near pairs chain, so its rows may be "
                    "far apart; tighten --radius, or look at --pairs",
                    largest, rows_));
  }
}

}  // namespace gpubatch::search
