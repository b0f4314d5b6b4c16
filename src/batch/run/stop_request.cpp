#include "batch/run/stop_request.hpp"

#include <fstream>

#include "batch/run/run.hpp"
#include "core/atomic_file.hpp"

namespace gpubatch::batch {

void request_stop(const std::filesystem::path& folder, StopRequest request) {
  std::filesystem::create_directory(folder);
  write_file_atomically(folder / stop_file, request == StopRequest::withdrawn ? "queued\n"
                                            : request == StopRequest::cancel  ? "cancelled\n"
                                                                              : "");
}

StopRequest stop_request_in(const std::filesystem::path& folder) {
  std::ifstream file(folder / stop_file);
  if (!file) return StopRequest::none;
  std::string word;
  file >> word;
  return word == "queued"      ? StopRequest::withdrawn
         : word == "cancelled" ? StopRequest::cancel
                               : StopRequest::stop;
}

bool stop_is_requested(const std::filesystem::path& folder) {
  refresh_folder(folder);
  return stop_request_in(folder) != StopRequest::none;
}

}  // namespace gpubatch::batch
