#pragma once

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "core/error.hpp"
#include "core/file.hpp"
#include "core/stopwatch.hpp"

// The ceilings use none of the engine, so that they show what it costs.
namespace gpubatch::bench {

using Arguments = std::vector<std::string>;

inline double best_of(int runs, const std::function<void()>& run) {
  double best = 1e30;
  for (int i = 0; i < runs; ++i) {
    const Stopwatch clock;
    run();
    best = std::min(best, clock.seconds());
  }
  return best;
}

/// "read" is the best of several passes, and "read-once" the one that a cold cache allows.
inline int passes_of(const std::string& mode) { return mode == "read-once" ? 1 : 4; }

/// Threads take the pieces of the files in turn, and call `read(thread, file, bytes)`.
inline void share_pieces(const Arguments& paths, size_t threads, size_t piece_bytes,
                         const std::function<void(size_t, const File&, Range)>& read) {
  for (const std::string& path : paths) {
    const File file = File::open(path);
    const Split pieces{{0, file.stamp().bytes}, piece_bytes};
    std::atomic<size_t> next = 0;
    std::vector<std::jthread> readers;
    for (size_t thread = 0; thread < threads; ++thread) {
      readers.emplace_back([&, thread] {
        for (size_t i = next++; i < pieces.parts(); i = next++) read(thread, file, pieces[i]);
      });
    }
  }
}

/// Prints the seconds that `measure` returns.
inline int ceiling_main(int argc, char** argv, double (*measure)(const Arguments&)) {
  try {
    print_result(std::to_string(measure({argv + 1, argv + argc}) * 1e6) + "e-6\n");
    return 0;
  } catch (const std::exception& error) {
    print_message(std::string(error.what()) + '\n');
    return 1;
  }
}

}  // namespace gpubatch::bench
