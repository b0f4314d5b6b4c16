#include "engine/checkpoint/checkpoint.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "core/file_lock.hpp"
#include "core/stopwatch.hpp"
#include "core/version.hpp"
#include "engine/checkpoint/identity.hpp"

namespace gpubatch::engine {
namespace {

constexpr const char* lock_name = "gpubatch.lock";
constexpr const char* output_name = "gpubatch.output";

File lock_folder(const std::filesystem::path& folder) {
  check_checkpoint_folder(folder);
  std::filesystem::create_directory(folder);
  File lock = File::open_for_update(folder / lock_name);
  // The ranks of a job that was just killed may take a moment to go.
  constexpr double patience_seconds = 3;
  for (const Stopwatch waiting;;) {
    const Lock outcome = try_lock(lock);
    if (outcome == Lock::taken) return lock;
    if (outcome == Lock::unsupported) {
      throw InputError(
          fmt::format("cannot lock {}; put --checkpoint on a file system with locks", lock.name()));
    }
    if (waiting.seconds() > patience_seconds) {
      throw InputError(fmt::format("another job is using the checkpoint in {}", folder.string()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace

void check_checkpoint_folder(const std::filesystem::path& folder) {
  std::error_code absent;
  if (std::filesystem::is_directory(folder, absent)) return require_writable(folder / lock_name);
  if (std::filesystem::exists(folder, absent))
    throw InputError("--checkpoint: " + folder.string() + " is not a folder");
  require_writable(folder.has_filename() ? folder : folder.parent_path());
}

std::filesystem::path kept_output(const std::filesystem::path& folder, const Plan& plan) {
  return folder.empty() || plan.yield != Yield::slice ? "" : folder / output_name;
}

Checkpoint::Checkpoint(std::filesystem::path folder, const Blueprint& blueprint,
                       const Json& identity)
    : folder_(std::move(folder)),
      blueprint_(blueprint),
      identity_(identity.dump()),
      lock_(lock_folder(folder_)) {
  if (!std::filesystem::exists(state_path())) {
    remove_results();
    return;
  }
  const Json state = Json::parse(saved_.emplace(state_path()).text());
  if (const auto change = first_change(state.at("identity"), identity)) {
    throw InputError(fmt::format("cannot resume from {}: {}; to start again, remove that folder",
                                 folder_.string(), *change));
  }
}

Checkpoint::~Checkpoint() {
  std::error_code unknown;
  if (!std::filesystem::exists(state_path(), unknown) && !unknown) remove_results();
}

void Checkpoint::remove_results() const {
  // With no state they mean nothing, so failing to remove them loses nothing.
  std::error_code ignored;
  std::filesystem::remove(folder_ / output_name, ignored);
  std::filesystem::remove(matches_path(), ignored);
}

size_t Checkpoint::restore(Pipeline& pipeline, const io::OutputArray* output,
                           io::MatchList* matches) {
  output_ = blueprint_.plan.yield == Yield::slice ? output : nullptr;
  matches_ = matches;
  if (!saved_) return 0;

  const Json state = Json::parse(saved_->text());
  const auto tasks_done = state.at("tasks_done").get<size_t>();
  for (const Json& tasks : state.at("subtrees")) {
    Subtree subtree{tasks.at(0), tasks.at(1), pipeline.new_partial()};
    saved_->read_next({subtree.partial.get(), blueprint_.plan.partial_bytes});
    pipeline.add_partial(std::move(subtree));
  }
  if (output_ != nullptr) {
    for (size_t task = 0; task < tasks_done; ++task) {
      const Slice slice = blueprint_.workload->task(task).output;
      for_each_run({slice, {0, slice.size()}}, output_->dtype(),
                   [&](Range elements, size_t) { output_->recount(elements); });
    }
    if (state.value("output_checksum", Json()) != output_->checksum())
      refuse_damaged(folder_ / output_name);
  }
  if (matches_ != nullptr && !matches_->resume(state.at("matches"), state.at("matches_checksum"))) {
    refuse_damaged(matches_path());
  }
  saved_.reset();
  return tasks_done;
}

void Checkpoint::save(size_t tasks_done, const MergeTree& partials) {
  const gpu::TraceRange trace("checkpoint");
  Json state{{"written_by", version},
             {"identity", Json::parse(identity_)},
             {"tasks_done", tasks_done},
             {"subtrees", Json::array()}};
  std::vector<std::span<const std::byte>> blocks;
  partials.for_each([&](const Subtree& subtree) {
    state["subtrees"].push_back({subtree.first, subtree.span});
    blocks.emplace_back(subtree.partial.get(), blueprint_.plan.partial_bytes);
  });
  if (output_ != nullptr) {
    output_->sync();
    state["output_checksum"] = output_->checksum();
  }
  if (matches_ != nullptr) {
    matches_->sync();
    state["matches"] = matches_->size();
    state["matches_checksum"] = matches_->checksum();
  }
  StateFile::write(state_path(), state.dump(), blocks);
}

void Checkpoint::discard() {
  std::filesystem::remove(state_path());
  sync_folder(folder_);
}

}  // namespace gpubatch::engine
