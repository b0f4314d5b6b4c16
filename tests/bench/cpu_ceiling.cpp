// ceiling-cpu read[-once] FILE...: the seconds that all cores take to read the files.
// ceiling-cpu write FILE BYTES WRITERS: the same for a new file, with each writer on a part, and a
// sync.

#include "ceiling.hpp"
#include "core/access.hpp"
#include "core/host_memory.hpp"
#include "core/thread_pool.hpp"
#include "core/units.hpp"

namespace gpubatch::bench {
namespace {

double time_writing(const std::string& path, size_t bytes, size_t writers) {
  constexpr size_t piece_bytes = 4 * mib;
  const std::string piece(piece_bytes, 'x');
  const File file = create_anew(path);
  file.reserve(bytes);
  return best_of(1, [&] {
    ThreadPool(writers).for_each(writers, [&](size_t writer, size_t) {
      const Split pieces{even_share({0, bytes}, writers, writer), piece_bytes};
      for (size_t i = 0; i < pieces.parts(); ++i) {
        file.write_text(pieces[i].first, std::string_view(piece).substr(0, pieces[i].count));
        file.start_sync(pieces[i].first, pieces[i].count);
      }
    });
    file.sync();
  });
}

double measure_on_cpu(const Arguments& arguments) {
  if (arguments.size() == 4 && arguments[0] == "write")
    return time_writing(arguments[1], parse_count(arguments[2]), parse_count(arguments[3]));
  if (arguments.size() < 2 || !arguments[0].starts_with("read")) {
    throw InputError("usage: read FILE... | read-once FILE... | write FILE BYTES WRITERS");
  }
  constexpr size_t piece_bytes = 512 * kib;
  const size_t threads = std::thread::hardware_concurrency();
  // Page-aligned, or some processors copy several times slower.
  const HostBuffer buffers(threads * piece_bytes);
  return best_of(passes_of(arguments[0]), [&] {
    share_pieces({arguments.begin() + 1, arguments.end()}, threads, piece_bytes,
                 [&](size_t thread, const File& file, Range bytes) {
                   file.read(bytes.first, {buffers.data() + thread * piece_bytes, bytes.count});
                 });
  });
}

}  // namespace
}  // namespace gpubatch::bench

int main(int argc, char** argv) {
  return gpubatch::bench::ceiling_main(argc, argv, gpubatch::bench::measure_on_cpu);
}
