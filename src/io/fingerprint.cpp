#include "io/fingerprint.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/hash.hpp"
#include "io/format.hpp"

namespace gpubatch::io {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_reads = 4096;
constexpr size_t read_bytes = 64 * kib;

/// The file itself, or those under a folder in the order of their names.
std::vector<std::string> files_at(const fs::path& place) {
  if (!fs::is_directory(place)) return {place};
  std::vector<std::string> files;
  for (const fs::directory_entry& entry :
       fs::recursive_directory_iterator(place, fs::directory_options::follow_directory_symlink)) {
    if (entry.is_regular_file()) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

template <class Visit>
void for_each_file(const Manifest& input, const Visit& visit_file) {
  for (size_t shard = 0; shard < input.shards.size(); ++shard) {
    for (const fs::path& place : places_of(input.file(shard))) {
      for (const std::string& file : files_at(place)) visit_file(place, file);
    }
  }
}

}  // namespace

Fingerprint fingerprint_of(const Manifest& input) {
  Hasher contents;
  Hasher paths;
  Hasher change_times;
  std::vector<std::string> files;
  std::vector<size_t> starts{0};  // Of each file, as if all were one.
  for_each_file(input, [&](const fs::path& place, const std::string& file) {
    struct stat status {};
    if (stat(file.c_str(), &status) != 0)
      throw InputError(fmt::format("cannot read {}: {}", file, errno_text()));
    contents.add(fmt::format("{} {} {}\n", file.substr(place.string().size()), status.st_size,
                             status.st_mtim.tv_sec));
    paths.add(fs::absolute(file).lexically_normal().string());
    change_times.add(fmt::format("{}.{}\n", status.st_ctim.tv_sec, status.st_ctim.tv_nsec));
    files.push_back(file);
    starts.push_back(starts.back() + static_cast<size_t>(status.st_size));
  });

  const size_t bytes = starts.back();
  const bool is_sampled = bytes > most_reads * read_bytes || files.size() > most_reads;
  for (size_t i = 0; !is_sampled && i < files.size(); ++i) {
    const File file = File::open(files[i]);
    for (size_t offset = 0; offset < starts[i + 1] - starts[i]; offset += mib)
      contents.add(file.read_text(offset, mib));
  }
  for (size_t i = 0; is_sampled && bytes > 0 && i < most_reads; ++i) {
    const auto offset = static_cast<size_t>(Uint128{bytes} * i / most_reads);
    const auto file =
        static_cast<size_t>(std::ranges::upper_bound(starts, offset) - starts.begin()) - 1;
    contents.add(File::open(files[file]).read_text(offset - starts[file], read_bytes));
  }
  return {contents.value(), is_sampled, paths.value(), change_times.value()};
}

}  // namespace gpubatch::io
