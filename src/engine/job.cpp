#include "engine/job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/stop_signal.hpp"
#include "engine/checkpoint/identity.hpp"
#include "engine/placement/inspection.hpp"
#include "engine/placement/launch.hpp"
#include "engine/placement/seat_rules.hpp"
#include "engine/plan/distribution.hpp"
#include "engine/plan/inputs.hpp"
#include "engine/record/record.hpp"
#include "mpi/agreement.hpp"

namespace gpubatch::engine {
namespace {

std::string backend_reason(const Settings& settings, const Seat& seat) {
  if (settings.backend) return fmt::format("--device {}", name_of(*settings.backend));
  return seat.gpu ? "the GPU, because every rank has one" : "the CPU, because " + seat.why_no_gpu;
}

}  // namespace

Job::Job(const Request& request, const mpi::Communicator& ranks, Json& record,
         Stopwatch since_start)
    : request_(request),
      ranks_(ranks),
      record_(record),
      clock_(since_start),
      timetable_(request.settings.save_seconds, request.settings.time_limit) {}

void Job::run(Placement& placement) {
  {
    const gpu::TraceRange trace("set-up");
    inputs_ = share_inputs(request_.definition, request_.options, ranks_);
    distribution_ = choose_distribution(inputs_, request_.settings, ranks_);
    seats_ = placement.settle(ranks_);
    mpi::together(ranks_, [&] { plan(); });
    mpi::on_root(ranks_, [&] { open_outputs(); });
    mpi::together(ranks_, [&] { start_pipeline(); });
    tally_.tasks_done = tally_.tasks_resumed = ranks_.broadcast(tally_.tasks_resumed);
  }
  record_["seconds"]["setup"] = clock_.seconds();
  stream();
  Json inspections;
  if (blueprint_->plan.inspects) {
    const Seat& seat = seats_[ranks_.rank()];
    inspections = inspect_ranks(*blueprint_->workload, ranks_, seat,
                                seat.gpu ? means_.gpu_bytes : means_.host_bytes);
  }
  mpi::on_root(ranks_, [&] { finish(inspections); });
}

void Job::warn(const std::string& warning) const {
  if (!ranks_.is_root()) return;
  record_["warnings"].push_back(warning);
  if (!request_.settings.quiet) {
    print_message(fmt::format("{}: warning: {}\n", request_.program(), warning));
  }
}

Means Job::measure_means() const {
  const Seat& own = seats_[ranks_.rank()];
  const auto sharers = [&](const auto& shares) {
    return static_cast<size_t>(std::count_if(seats_.begin(), seats_.end(), [&](const Seat& other) {
      return other.host_leader == own.host_leader && shares(other);
    }));
  };
  Means means{own.threads, available_host_memory() / sharers([](const Seat&) { return true; })};
  if (own.gpu) {
    // A tenth is left for what CUDA and its libraries allocate later.
    means.gpu_bytes = gpu::free_memory() / 10 * 9 /
                      sharers([&](const Seat& other) { return other.gpu->uuid == own.gpu->uuid; });
  }
  return means;
}

void Job::plan() {
  const Settings& settings = request_.settings;
  std::vector<std::string> warnings = judge_seats(seats_, settings);
  const Backend backend = seats_.front().gpu ? Backend::gpu : Backend::cpu;
  context_.emplace(
      Context{request_.options, inputs_, backend, ranks_.size(), settings.chunk_bytes});
  blueprint_.emplace(request_.definition, *context_);
  means_ = measure_means();
  budget_ = make_budget(*blueprint_, settings, means_);
  if (!ranks_.is_root()) return;

  check_destinations(*blueprint_, request_.options,
                     kept_output(settings.checkpoint, blueprint_->plan));
  checks_.emplace(*blueprint_, request_.options, settings);
  if (settings.block_size && (backend == Backend::cpu || !blueprint_->plan.uses_block_size)) {
    warnings.push_back(fmt::format("--block-size has no effect {}",
                                   backend == Backend::cpu ? "on the CPU" : "on cuBLAS's kernels"));
  }
  if (const auto slow = slow_layout_in(inputs_)) warnings.push_back(*slow);
  for (const std::string& warning : warnings) warn(warning);

  record_plan(record_, *blueprint_, budget_);
  record_["plan"]["backend_reason"] = backend_reason(settings, seats_.front());
  record_["plan"]["distribute"] = name_of(distribution_);
  for (const Seat& seat : seats_) {
    record_["ranks"].push_back(describe(seat));
    record_["ranks"].back().update({{"tasks", 0}, {"seconds", 0.0}});
  }
}

void Job::open_outputs() {
  const Options& options = request_.options;
  const Settings& settings = request_.settings;
  if (!settings.checkpoint.empty()) {
    checkpoint_.emplace(settings.checkpoint, *blueprint_,
                        identity_of(request_.definition, options, *blueprint_, seats_));
  }
  outputs_.emplace(blueprint_->plan.outputs, options, checks_->any(),
                   kept_output(settings.checkpoint, blueprint_->plan));
  if (blueprint_->plan.yield == Yield::matches) {
    matches_.emplace(options.has("output") ? folder_of(options.text("output"))
                                           : std::filesystem::temp_directory_path(),
                     budget_.sort_bytes, blueprint_->plan.match_limit,
                     checkpoint_ ? checkpoint_->matches_path() : "");
  }
}

void Job::start_pipeline() {
  Store* store = &files_.emplace(inputs_, outputs_ ? outputs_->find() : nullptr,
                                 matches_ ? &*matches_ : nullptr);
  if (!ranks_.is_root()) {
    store = &remote_files_.emplace(ranks_, distribution_ == Distribution::read ? store : nullptr,
                                   budget_.piece_bytes);
  }
  const auto& gpu = seats_[ranks_.rank()].gpu;
  pipeline_.emplace(
      *blueprint_, budget_,
      gpu ? make_gpu_lanes(*blueprint_, budget_, gpu->index, request_.settings.threads_per_block())
          : make_cpu_lanes(*blueprint_, budget_),
      *store);
  if (checkpoint_) {
    tally_.tasks_resumed =
        checkpoint_->restore(*pipeline_, outputs_->find(), matches_ ? &*matches_ : nullptr);
  }
}

void Job::stream() {
  const Plan& plan = blueprint_->plan;
  std::optional<StoreServer> server;
  if (ranks_.is_root() &&
      (distribution_ == Distribution::scatter || plan.yield != Yield::partial)) {
    server.emplace(ranks_, *files_, budget_);
  }

  auto style = Progress::Style::silent;
  if (ranks_.is_root() && !request_.settings.quiet) {
    style = stderr_is_terminal() ? Progress::Style::bar : Progress::Style::log;
  }
  const auto bytes = static_cast<double>(blueprint_->streamed_bytes());
  Progress progress(style, request_.program(), bytes > 0 ? bytes : plan.operations,
                    bytes > 0 ? "B" : "op",
                    static_cast<double>(tally_.tasks_resumed) / static_cast<double>(plan.tasks));
  Rounds rounds(ranks_, *blueprint_, request_.settings.round_seconds, *pipeline_, tally_);
  try {
    while (rounds.remaining() > 0) {
      rounds.run_one(timetable_.longest_round(clock_.seconds()), progress);
      if (request_.settings.checkpoint.empty()) continue;
      const bool signalled = ranks_.minimum(stop_was_signalled() ? 0 : 1) == 0;
      mpi::on_root(ranks_, [&] { save_or_stop(rounds, signalled); });
    }
  } catch (const mpi::AgreedError&) {
    record_rounds(record_, ranks_, *blueprint_, tally_, pipeline_->kernel_seconds());
    throw;
  }
  record_rounds(record_, ranks_, *blueprint_, tally_, pipeline_->kernel_seconds());
}

void Job::save_or_stop(const Rounds& rounds, bool signalled) {
  const double now = clock_.seconds();
  const bool stopping = signalled || timetable_.must_stop(now, rounds.next_seconds(0));
  if (!stopping && !timetable_.save_is_due(now, rounds.next_seconds(timetable_.longest_round(now))))
    return;

  require_unchanged(inputs_);
  pipeline_->download_partials();
  checkpoint_->save(tally_.tasks_done, pipeline_->partials());
  timetable_.note_save(now, clock_.seconds());
  tally_.save_seconds += clock_.seconds() - now;
  // With every task done and saved, there is nothing to lose by trying to finish.
  if (stopping && rounds.remaining() > 0) {
    throw Error(
        fmt::format("stopped by {} with {} of {} tasks saved in {}; run it again to continue",
                    signalled ? "SIGUSR1" : "--time-limit", tally_.tasks_done,
                    blueprint_->plan.tasks, request_.settings.checkpoint.string()),
        ExitStatus::stopped);
  }
}

void Job::finish(const Json& inspections) {
  const gpu::TraceRange trace("write");
  Stopwatch phase;
  require_unchanged(inputs_);
  const std::vector<Subtree> root = pipeline_->partials().take_all();
  ensure(root.size() == (blueprint_->plan.yield == Yield::partial ? 1 : 0), "a partial is lost");

  ThreadPool threads(seats_.front().threads);
  const Results results{root.empty() ? nullptr : root.front().partial.get(),
                        matches_ ? &*matches_ : nullptr,
                        *outputs_,
                        seats_,
                        inspections,
                        threads};
  record_["result"] = blueprint_->workload->finish(results);
  outputs_->publish(threads);
  record_outputs(record_, outputs_->specs(), request_.options);
  record_["seconds"]["write"] = phase.lap();
  record_["ranks"][0]["peak_host_bytes"] = peak_host_memory();

  auto complaint = blueprint_->workload->complaint(record_["result"]);
  if (const auto mismatch = checks_->run(results, record_); !complaint) complaint = mismatch;
  if (checkpoint_) checkpoint_->discard();
  if (complaint) throw Error(*complaint, ExitStatus::check_failed);
  record_["status"] = "complete";
}

}  // namespace gpubatch::engine
