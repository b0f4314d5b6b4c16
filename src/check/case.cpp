#include "check/case.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <array>

#include "core/expectation.hpp"
#include "report/record.hpp"

namespace gpubatch::check {
namespace {

/// Null if it is not there.
Json part_of(const Json& record, const char* pointer) {
  const Json::json_pointer place(pointer);
  return record.contains(place) ? record[place] : Json();
}

void describe(Case& subject, const Json& record) {
  if (const Json backend = part_of(record, "/ranks/0/backend"); backend.is_string()) {
    subject.ranks = fmt::format("{} {}", record["ranks"].size(), backend.get<std::string>());
  }
  if (const Json seconds = part_of(record, "/seconds/total"); seconds.is_number()) {
    subject.seconds = seconds.get<double>();
  }
  subject.rates = rates_in(record);
}

/// Within one host, a message's speed says nothing about the network.
bool spans_hosts(const Json& record) {
  const Json ranks = part_of(record, "/ranks");
  return std::any_of(ranks.begin(), ranks.end(), [&](const Json& rank) {
    return part_of(rank, "/host") != part_of(ranks.front(), "/host");
  });
}

/// Chooses the verdict on a point that is not complete.
Verdict verdict_on(const batch::PointStatus& status, const Json& record) {
  if (status.state == batch::State::cancelled) return Verdict::cancelled;
  // A workload says so when its own check does not hold. A command's status could mean anything.
  const bool found_itself_wrong =
      status.exit_status == static_cast<int>(ExitStatus::check_failed) && record.contains("ranks");
  return found_itself_wrong ? Verdict::wrong : Verdict::failed;
}

}  // namespace

void judge(Case& subject, const batch::PointStatus& status, const batch::YamlNode& expect) {
  using batch::State;
  const Json record = batch::read_record(subject.folder);
  describe(subject, record);

  if (record.contains("missed")) {
    for (const Json& miss : record["missed"]) subject.fail(Verdict::wrong, miss);
    return;
  }
  // A job that says how it should end is not held to success.
  const bool ended_by_itself = status.state == State::failed || status.state == State::stopped;
  const bool may_fail = expect["status"] || expect["exit_status"];
  if (status.state != State::complete && !(ended_by_itself && may_fail)) {
    const std::string state = name_of(status.state);
    return subject.fail(verdict_on(status, record),
                        status.reason.empty() ? "the job's state is " + state : status.reason);
  }
  if (record.is_null()) return subject.fail(Verdict::failed, "the job left no record");
  for (const std::string& miss : misses_of(to_json(expect), record))
    subject.fail(Verdict::wrong, miss);
}

Rates rates_in(const Json& record) {
  // The record's own rates time only the moment in which each rank is identified.
  if (report::lists_devices(record)) {
    Rates trials = report::slowest_trial_rates(record);
    if (!spans_hosts(record)) trials.erase("gb_per_second.mpi");
    return trials;
  }
  const Json found = part_of(record, record.contains("rates") ? "/rates" : "/result/rates");
  Rates rates;
  if (!found.is_object()) return rates;
  for (const auto& rate : found.items()) {
    if (rate.value().is_number()) rates[rate.key()] = rate.value().get<double>();
  }
  return rates;
}

std::string name_of(Verdict verdict) {
  constexpr std::array names{"pass", "wrong", "slow", "failed", "refused", "timeout", "cancelled"};
  return names.at(static_cast<size_t>(verdict));
}

void Case::fail(Verdict how, std::string problem) {
  if (passed()) verdict = how;
  problems.push_back(std::move(problem));
}

}  // namespace gpubatch::check
