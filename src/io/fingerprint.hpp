#pragma once

#include <cstdint>

#include "io/manifest.hpp"

namespace gpubatch::io {

/// Hashes of all the files that an input is read from. Checkpoints store them, so what each covers
/// must never change.
struct Fingerprint {
  /// Of their sizes, their modification times in whole seconds, and their bytes. A copy shares it.
  std::uint64_t contents = 0;
  bool is_sampled = false;  ///< There were too many bytes or files to read them all.
  std::uint64_t paths = 0;
  /// Of their times of last status change, which every write moves and no program can set.
  std::uint64_t change_times = 0;
};

/// Reads up to 256 MiB, from up to 4096 files.
Fingerprint fingerprint_of(const Manifest& input);

}  // namespace gpubatch::io
