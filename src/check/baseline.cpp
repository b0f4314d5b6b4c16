#include "check/baseline.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "batch/run/run.hpp"
#include "check/case.hpp"
#include "core/file.hpp"
#include "core/median.hpp"
#include "core/units.hpp"

namespace gpubatch::check {
namespace {

Rates median_of(const std::vector<Rates>& samples) {
  std::map<std::string, std::vector<double>> values_of;
  for (const Rates& rates : samples) {
    for (const auto& [key, rate] : rates) values_of[key].push_back(rate);
  }
  Rates medians;
  for (const auto& [key, values] : values_of) medians[key] = median(values);
  return medians;
}

/// The host that each point was sent to, or nothing.
batch::Words hosts_of(const batch::SubmittedRun& run) {
  batch::Words hosts;
  batch::read_run_json(run.folder / batch::resolved_job_file, [&](const Json& job) {
    for (size_t i = 0; i < run.points.size(); ++i) {
      const Json& resources = job.at("points").at(i).at("resources");
      const Json list = resources.contains("nodelist") ? resources["nodelist"] : Json();
      const Json host = list.is_array() && list.size() == 1 ? list[0] : list;
      hosts.push_back(host.is_string() ? host.get<std::string>() : "");
    }
  });
  return hosts;
}

}  // namespace

Baseline::Baseline(const std::filesystem::path& folder, double tolerance)
    : folder_(folder), tolerance_(tolerance) {
  if (stamp_of(folder / batch::run_file)) {
    add_run(folder);
  } else {
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
      if (stamp_of(entry.path() / batch::run_file)) add_run(entry.path());
    }
    if (error)
      throw InputError(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  }
  if (samples_.empty()) {
    throw InputError(folder.string() +
                     " holds no complete run with rates; name the folder of a run or of a check");
  }
}

void Baseline::add_run(const std::filesystem::path& folder) {
  const auto run = batch::SubmittedRun::load(folder);
  const batch::Words hosts = hosts_of(run);
  for (size_t i = 0; i < run.points.size(); ++i) {
    const auto verdict = batch::read_verdict(run.folder_of(i));
    if (!verdict || verdict->status != "complete") continue;
    Rates rates = rates_in(batch::read_record(run.folder_of(i)));
    std::erase_if(rates, [](const auto& rate) { return rate.second <= 0; });
    if (!rates.empty()) samples_[{run.name, run.points[i].label}].push_back({hosts[i], rates});
  }
}

Rates Baseline::rates_for(const Case& subject) const {
  const auto found = samples_.find({subject.job, subject.label});
  if (found == samples_.end()) return {};
  std::vector<Rates> on_own_host;
  std::vector<Rates> on_any_host;
  for (const Sample& sample : found->second) {
    if (sample.host == subject.host) on_own_host.push_back(sample.rates);
    on_any_host.push_back(sample.rates);
  }
  return median_of(on_own_host.empty() ? on_any_host : on_own_host);
}

void Baseline::compare(Cases& cases) const {
  std::map<std::string, std::vector<Rates>> repeats;
  for (const Case& each : cases) {
    if (each.passed()) repeats[each.label].push_back(each.rates);
  }
  for (Case& each : cases) {
    if (!each.passed()) continue;
    const Rates now = median_of(repeats[each.label]);
    for (const auto& [key, before] : rates_for(each)) {
      if (!each.rates.contains(key)) {
        each.fail(Verdict::wrong, key + " is in the baseline, and not in the record");
        continue;
      }
      const double ratio = now.at(key) / before;
      each.of_baseline = std::min(ratio, each.of_baseline.value_or(ratio));
      if (now.at(key) >= before - before * tolerance_) continue;
      each.fail(Verdict::slow,
                fmt::format("{} fell by {:.3g}%, from {:.4g} to {:.4g}; the tolerance is {:g}%",
                            key, 100 * (1 - ratio), before, now.at(key), 100 * tolerance_));
    }
  }
}

double parse_tolerance(std::string_view text) {
  const double share =
      text.ends_with('%') ? parse_real(text.substr(0, text.size() - 1)) / 100 : parse_real(text);
  if (share < 0 || share >= 1) {
    throw InputError(fmt::format("'{}' is not a share below one, such as 10% or 0.1", text));
  }
  return share;
}

}  // namespace gpubatch::check
