// ceiling-cpu read[-once] FILE...: the seconds that all cores take to read the files.

#include "ceiling.hpp"
#include "core/host_memory.hpp"

namespace gpubatch::bench {
namespace {

double measure_on_cpu(const Arguments& arguments) {
  if (arguments.size() < 2 || !arguments[0].starts_with("read")) {
    throw InputError("usage: read FILE... | read-once FILE...");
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
