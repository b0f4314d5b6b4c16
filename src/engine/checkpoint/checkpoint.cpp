#include "engine/checkpoint/checkpoint.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <thread>

#include "core/file_lock.hpp"
#include "core/stopwatch.hpp"
#include "core/version.hpp"
#include "engine/checkpoint/format_1.hpp"
#include "engine/checkpoint/identity.hpp"
#include "engine/sinks/array_sink.hpp"
#include "engine/sinks/match_sink.hpp"
#include "engine/sinks/nearest_sink.hpp"

namespace gpubatch::engine {
namespace {

constexpr const char* lock_name = "gpubatch.lock";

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

void refuse_to_resume(const std::filesystem::path& folder, const std::string& why) {
  throw InputError(fmt::format("cannot resume from {}: {}; to start again, remove that folder",
                               folder.string(), why));
}

void keep_saved_types(const Settings& settings, std::vector<io::Manifest>& inputs) {
  const auto is_narrow = [](const io::Manifest& input) {
    return input.may_widen && input.dtype != DType::float64;
  };
  const std::filesystem::path path = settings.checkpoint / Checkpoint::state_name;
  if (settings.checkpoint.empty() || settings.workload.find_inputs ||
      std::ranges::none_of(inputs, is_narrow) || !stamp_of(path))
    return;
  const Json identity = Json::parse(StateFile(path).text()).at("identity");
  auto input = inputs.begin();
  for (size_t i = 0; i < settings.workload.inputs.size(); ++i) {
    const Workload::Input& declared = settings.workload.inputs[i];
    if (declared.optional && !settings.options.has(declared.name)) continue;
    if (is_narrow(*input) && was_float64(identity, i)) input->dtype = DType::float64;
    ++input;
  }
}

Checkpoint::Checkpoint(std::filesystem::path folder, Json identity)
    : folder_(std::move(folder)), identity_(std::move(identity)), lock_(lock_folder(folder_)) {
  if (!std::filesystem::exists(state_path())) {
    remove_results();
    return;
  }
  Json state = Json::parse(saved_.emplace(state_path()).text());
  if (saved_->format() == 1) state = from_format_1(state);
  if (const auto change = first_change(state.at("identity"), identity_)) {
    refuse_to_resume(folder_, *change);
  }
  saved_steps_ = std::move(state.at("steps"));
}

Checkpoint::~Checkpoint() {
  std::error_code unknown;
  if (!std::filesystem::exists(state_path(), unknown) && !unknown) remove_results();
}

void Checkpoint::remove_results() const {
  // With no state they mean nothing, so failing to remove them loses nothing.
  std::error_code ignored;
  for (std::filesystem::directory_iterator file(folder_, ignored), end; file != end;
       file.increment(ignored)) {
    const std::string name = file->path().filename();
    if (is_kept_array(name) || name == MatchSink::kept_name || name == NearestSink::kept_name)
      std::filesystem::remove(*file, ignored);
  }
}

void Checkpoint::save(const std::vector<SavedWork>& steps) {
  Json state{{"written_by", version}, {"identity", identity_}, {"steps", Json::array()}};
  std::vector<std::span<const std::byte>> blocks;
  for (const SavedWork& step : steps) {
    state["steps"].push_back(step.entry);
    blocks.insert(blocks.end(), step.blocks.begin(), step.blocks.end());
  }
  StateFile::write(state_path(), state.dump(), blocks);
}

void Checkpoint::discard() {
  std::filesystem::remove(state_path());
  sync_folder(folder_);
}

}  // namespace gpubatch::engine
