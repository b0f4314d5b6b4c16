#include "cli/target.hpp"

#include <fmt/format.h>

#include "batch/run/watch.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::cli {
namespace {

using batch::State;

std::int64_t last_submission(const std::string& folder) {
  std::int64_t newest = 0;
  for (const std::filesystem::path run : batch::runs_of(folder)) {
    const FileStamp job = stamp_of(run / batch::resolved_job_file).value_or(FileStamp{});
    newest = std::max(newest, job.modified_nanoseconds);
  }
  return newest;
}

}  // namespace

Target::Target(const std::filesystem::path& path)
    : folder(path), pipeline(batch::Pipeline::load(path)) {
  auto plain = path.lexically_normal();
  if (plain == ".") plain = std::filesystem::current_path();
  if (!plain.has_filename()) plain = plain.parent_path();
  const std::string name = plain.filename();
  const std::string digits =
      name.starts_with(batch::point_prefix) ? name.substr(batch::point_prefix.size()) : "";
  const auto above = plain.has_parent_path() ? plain.parent_path() : ".";
  if (digits.empty() || !std::ranges::all_of(digits, batch::is_digit) ||
      batch::is_submitted(path) || !stamp_of(above / batch::run_file)) {
    for (const std::string& run : batch::runs_of(path))
      runs.push_back(batch::SubmittedRun::load(run));
    return;
  }
  const batch::SubmittedRun& run = runs.emplace_back(batch::SubmittedRun::load(above));
  point = parse_count(digits);
  if (!run.is_sweep) throw InputError(above.string() + " is no sweep; name it as a whole");
  if (*point >= run.points.size()) {
    throw InputError(fmt::format("{} has points 0 to {}", above.string(), run.points.size() - 1));
  }
}

std::vector<batch::RunStatus> Target::statuses(batch::StatusQuery& query) const {
  std::vector<batch::RunStatus> found;
  found.reserve(runs.size());
  for (const batch::SubmittedRun& run : runs) found.push_back(query.status_of(run));
  return found;
}

std::vector<batch::RunStatus> Target::statuses() const {
  batch::StatusQuery query(runs);
  return statuses(query);
}

std::vector<batch::RunStatus> Target::wait() const {
  if (!pipeline) return {batch::wait_for(runs.front().folder, point)};
  // One look serves all the steps that have ended by then.
  std::vector<batch::RunStatus> found;
  std::optional<batch::StatusQuery> query;
  for (const batch::SubmittedRun& old : runs) {
    if (!query)
      query.emplace(std::span(runs).subspan(found.size()),
                    batch::StatusQuery::Reach::complete_jobs);
    batch::RunStatus& status =
        found.emplace_back(query->survey(batch::SubmittedRun::load(old.folder)));
    if (!status.active() && status.doubt.empty() &&
        std::ranges::none_of(status.points, &batch::PointStatus::record_may_follow)) {
      continue;
    }
    status = batch::wait_for(old.folder);
    query.reset();
  }
  return found;
}

batch::PointStatus Target::deciding(const std::vector<batch::RunStatus>& found) const {
  if (point) return found.front().points[*point];
  std::vector<batch::PointStatus> steps;
  std::ranges::transform(found, std::back_inserter(steps), &batch::RunStatus::deciding);
  // The steps after one that has stopped are cancelled, which says less.
  return *std::ranges::min_element(steps, {}, [](const batch::PointStatus& step) {
    return std::pair(step.state == State::cancelled ? State::stopped : step.state,
                     step.state == State::cancelled);
  });
}

Range Target::points_of(const batch::SubmittedRun& run) const {
  return point ? Range{*point, 1} : Range{0, run.points.size()};
}

std::string with_last_found(const std::string& operand) {
  const std::string word = "last";
  if (batch::before(operand, "/") != word || std::filesystem::exists(word)) return operand;
  batch::Words candidates = batch::list_runs(batch::runs_folder);
  for (const std::string& here : batch::list_runs(".")) candidates.push_back(here.substr(2));
  if (candidates.empty())
    throw InputError("last: there is no run in runs/ or in the current folder");
  std::pair<std::int64_t, std::string> newest;
  for (const std::string& run : candidates) newest = std::max(newest, {last_submission(run), run});
  return newest.second + operand.substr(word.size());
}

batch::Words with_last_found(batch::Words operands) {
  for (std::string& operand : operands) operand = with_last_found(operand);
  return operands;
}

}  // namespace gpubatch::cli
