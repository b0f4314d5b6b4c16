#include "engine/sinks/sink.hpp"

#include <fmt/format.h>

#include "core/atomic_file.hpp"

namespace gpubatch::engine {

std::filesystem::path scratch_folder(const Job& job) {
  return job.options().has("output") ? folder_of(job.options().text("output"))
                                     : std::filesystem::temp_directory_path();
}

File open_kept(const std::filesystem::path& path, bool resumes) {
  if (resumes && !stamp_of(path)) refuse_damaged(path);
  return resumes ? File::open_for_update(path) : File::create_anew(path);
}

void refuse_damaged(const std::string& path) {
  throw InputError(
      fmt::format("the checkpoint is damaged: {} is not as it was saved; restore it, or remove the "
                  "folder to start again",
                  path));
}

}  // namespace gpubatch::engine
