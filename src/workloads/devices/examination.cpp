#include "workloads/devices/examination.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <future>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "core/units.hpp"
#include "workloads/devices/health_figures.hpp"
#include "workloads/devices/ring.hpp"
#include "workloads/devices/trials.hpp"

namespace gpubatch::devices {
namespace {

constexpr size_t least_memory = mib;
/// The CPU may be a login node's, which others are using.
constexpr size_t usual_cpu_memory = 64 * mib;
constexpr size_t largest_message = 16 * mib;
constexpr double injected_slowness = 1000;

/// Each rank checks what the one before it sends.
void try_messages(const mpi::Communicator& ranks, size_t bytes, bool spoil, Findings& findings) {
  constexpr size_t messages = 6;
  const size_t rank = ranks.rank();
  std::vector<Word> sent(bytes / sizeof(Word));
  std::vector<Word> received(sent.size());
  for (size_t message = 0; message < messages; ++message) {
    for (size_t i = 0; i < sent.size(); ++i) sent[i] = pattern(i + rank, message);
    const double seconds = pass_along_ring(ranks, std::as_bytes(std::span(sent)),
                                           std::as_writable_bytes(std::span(received)));
    findings.samples(Rate::mpi).push_back(static_cast<double>(bytes) / seconds);
    if (spoil) received.back() ^= 1U;
    for (size_t i = 0; i < received.size(); ++i) {
      if (received[i] != pattern(i + (rank + ranks.size() - 1) % ranks.size(), message))
        ++findings.errors(Trial::mpi);
    }
  }
}

Json figures_of(const Orders& orders, Findings& findings, double slowness) {
  Json figures{{"passes", findings.passes}, {"tested_bytes", findings.tested_bytes}};
  for (size_t i = 0; i < trial_names.size(); ++i) {
    if (orders.skips(Trial{i})) {
      figures["skipped"].push_back(trial_names.at(i));
    } else {
      figures["errors"][trial_names.at(i)] = findings.errors(Trial{i});
    }
  }
  for (size_t i = 0; i < rate_keys.size(); ++i) {
    const RateKey& key = rate_keys.at(i);
    std::vector<double>& samples = findings.samples(Rate{i});
    if (samples.empty()) continue;
    std::sort(samples.begin(), samples.end());
    const double rate = key.shares_a_bus ? samples.back() : samples[samples.size() / 2];
    figures[key.group][key.name] = parse_real(fmt::format("{:.4g}", rate / key.unit / slowness));
  }
  return figures;
}

}  // namespace

Examination::Examination(const engine::Job& job, const Options& options) : ranks_(job.ranks) {
  seconds_ = options.has("duration") ? options.parsed("duration", parse_duration) : 10;
  block_size_ = job.settings.threads_per_block();
  stated_memory_ = job.settings.memory;
  if (stated_memory_.value_or(least_memory) < least_memory) {
    throw InputError("--test needs a --memory of at least " + format_size(least_memory));
  }
  if (!options.has("inject")) return;

  options.parsed("inject", [&](const std::string& text) {
    const auto parts = split(text, ':');
    std::vector<std::string> faults(trial_names.begin(), trial_names.end());
    faults.insert(faults.end(), health_faults.begin(), health_faults.end());
    faults.insert(faults.end(), {"crash", "slow"});
    fault_ = parts.front();
    if (parts.size() > 2 || std::count(faults.begin(), faults.end(), fault_) == 0) {
      throw InputError(fmt::format("'{}' is not FAULT or FAULT:RANK, with a FAULT of {}", text,
                                   fmt::join(faults, ", ")));
    }
    if (parts.size() == 2) faulty_rank_ = parse_count(parts.back());
    if (options.has("dry-run") && !options.has("expect-ranks")) return;  // the ranks are unknown
    const size_t needed =
        std::max<size_t>(faulty_rank_, fault_ == "mpi" || fault_ == "slow" ? 1 : 0);
    if (needed >= ranks_) {
      throw InputError(fmt::format("'{}' needs more than {}", text, counted(ranks_, "rank")));
    }
  });
}

Orders Examination::orders_for(const engine::Placement& placement) const {
  const size_t wanted = stated_memory_.value_or(placement.gpu ? SIZE_MAX : usual_cpu_memory);
  const size_t bytes = std::max(
      std::min(wanted, placement.gpu ? placement.gpu_bytes : placement.host_bytes), least_memory);
  Orders orders{seconds_, bytes / least_memory * least_memory, placement.threads, block_size_};
  for (size_t i = 0; i < trial_names.size(); ++i) {
    if (injects(trial_names.at(i), placement)) orders.spoiled = Trial{i};
  }
  if (placement.gpu) orders.skipped = trials_beyond(parse_real(placement.gpu->compute_capability));
  return orders;
}

Json Examination::run(const engine::Placement& placement, const mpi::Communicator& ranks) const {
  const Orders orders = orders_for(placement);
  Findings findings;
  if (ranks_ > 1) {
    const size_t bytes =
        std::min(largest_message, std::bit_floor(stated_memory_.value_or(SIZE_MAX) / 2));
    try_messages(ranks, bytes, orders.spoiled == Trial::mpi, findings);
  }

  std::packaged_task<gpu::Health(std::stop_token)> watch([&](const std::stop_token& stop) {
    return placement.gpu ? gpu::watch_health(placement.gpu->pci_address, stop) : gpu::Health{};
  });
  std::future<gpu::Health> watched = watch.get_future();
  std::jthread watcher(std::move(watch));
  const Stopwatch clock;
  std::string failure;
  try {
    if (injects("crash", placement)) throw Error("the crash that --inject asked for");
    if constexpr (gpu::compiled_in) {
      if (placement.gpu) try_gpu(orders, findings);
    }
    if (!placement.gpu) try_cpu(orders, findings);
  } catch (const Error& error) {
    failure = error.what();
  }
  Json figures = figures_of(orders, findings, injects("slow", placement) ? injected_slowness : 1);
  if (!failure.empty()) figures["failure"] = failure;
  figures["seconds"] = std::round(clock.seconds() * 10) / 10;

  // Straight after the trials, which the counts then include, and before an idle link slows down.
  watcher.request_stop();
  gpu::Health health;
  try {
    health = watched.get();
  } catch (const Error& error) {
    figures["no_nvml"] = error.what();
  }
  if (injects(fault_, placement)) plant(fault_, health);
  figures.update(figures_of(health));
  return figures;
}

}  // namespace gpubatch::devices
