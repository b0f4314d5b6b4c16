#include "batch/scheduler/qsub_successor.hpp"

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

bool is_for_the_first_job(std::string_view line) {
  return line.starts_with("#PBS -J ") || line.starts_with("#PBS -t ") ||
         line.starts_with("#PBS -W depend=");
}

/// A script that leaves its log to the scheduler, or has none, keeps that line as it is.
std::string with_own_log(std::string line, const std::filesystem::path& folder,
                         const std::string& index, const std::string& log_name) {
  line = replaced(line, "^array_index^", index);
  const size_t start = line.rfind('/') + 1;
  if (!line.substr(start).starts_with("scheduler.")) return line;
  // The log of a Torque array lies above its elements' folders.
  const std::string own = folder.filename().string() + '/';
  const bool is_inside = line.substr(0, start).ends_with('/' + own);
  return line.replace(start, line.rfind(".log") + 4 - start, (is_inside ? "" : own) + log_name);
}

}  // namespace

std::string qsub_dependency(const std::string& condition, const Words& ids, bool is_torque) {
  if (ids.empty()) return "";
  if (!is_torque) return condition + ':' + join(ids, ":");
  Words conditions;
  for (const std::string& id : ids) {
    conditions.push_back(condition);
    conditions.back() += (contains(id, "[]") ? "array:" : ":") + id;
  }
  return join(conditions, ",");
}

std::string successor_script(std::string_view script, const std::filesystem::path& folder,
                             const std::string& index, const std::string& log_name) {
  const std::string sets_folder = "export GPUBATCH_RUN_DIR=";
  Words lines;
  // The user's own lines all come after the one that names the folder, and stay as they are.
  bool past_folder = false;
  for (const std::string_view line : split(script, '\n')) {
    if (!past_folder && is_for_the_first_job(line)) continue;
    std::string& kept = lines.emplace_back(line);
    if (past_folder) continue;
    if (line.starts_with("#PBS -o ")) kept = with_own_log(kept, folder, index, log_name);
    if (line.starts_with("point=$")) kept = "point=" + shell_word(index);
    past_folder = line.starts_with(sets_folder);
    if (past_folder) kept = sets_folder + shell_word(folder.string());
  }
  if (!past_folder) throw Error("the job's script does not set GPUBATCH_RUN_DIR");
  return join(lines, "\n");
}

}  // namespace gpubatch::batch
