#include "batch/job/job.hpp"

namespace gpubatch::batch {
namespace {

void fill_packs(const Job& job, const std::vector<size_t>& points, size_t number,
                JobLayout& layout) {
  std::vector<size_t>* pack = nullptr;
  for (const size_t point : points) {
    const bool fits = pack != nullptr && pack->size() < job.pack->points_per_job &&
                      job.points[pack->front()].request == job.points[point].request;
    if (!fits) pack = &layout.packs[number++];
    pack->push_back(point);
  }
}

/// Only within an array can a scheduler hold jobs back, so arrays share `max_parallel`.
size_t parallel_share(const Job& job, const JobLayout& layout, size_t arrays) {
  if (job.max_parallel == 0 || !job.site.traits.has_queue()) return job.max_parallel;
  size_t widest = 1;
  for (const auto& pack : layout.packs) {
    widest = std::max(widest, job.at_once(job.points[pack.second.front()].resources));
  }
  return job.max_parallel / widest / arrays;
}

/// The size of the blocks of numbers that no array reaches across. Where Slurm needs several, it is
/// a power of ten, so that a number is the digits of its block and then those of its index.
size_t array_block(const Job& job, size_t point, size_t numbers) {
  if (!job.site.arrays) return 1;
  // Slurm allows this by default, and it bounds the lines of a script.
  constexpr size_t usual_size = 1000;
  size_t size = job.site.least_limit(job.points[point].resources, &Limits::array_size);
  if (size == 0) size = usual_size;
  if (!job.site.traits.limits_index || numbers <= size) return size;
  size_t power = 1;
  while (power * 10 <= size) power *= 10;
  return power;
}

}  // namespace

JobLayout lay_out(const Job& job, const std::vector<size_t>& points, size_t first_pack) {
  JobLayout layout;
  if (job.pack) fill_packs(job, points, first_pack, layout);
  std::vector<size_t> numbers = job.pack ? std::vector<size_t>{} : points;
  for (const auto& pack : layout.packs) numbers.push_back(pack.first);

  // PBS takes no list of indices, so a gap starts another array.
  size_t request = 0;
  size_t arrays_without_gaps = 0;
  size_t former_block = SIZE_MAX;
  for (const size_t number : numbers) {
    const size_t point = job.pack ? layout.packs[number].front() : number;
    const size_t size = array_block(job, point, numbers.back() + 1);
    const size_t block = number / size * size;
    const bool is_alike = block == former_block && job.points[point].request == request;
    if (!is_alike) ++arrays_without_gaps;
    if (!is_alike || layout.parts.back().last() + 1 != number) {
      layout.parts.push_back(
          {number, 0, job.site.traits.limits_index ? block : 0, std::to_string(size).size() - 1});
    }
    ++layout.parts.back().count;
    request = job.points[point].request;
    former_block = block;
  }
  layout.max_parallel = parallel_share(job, layout, arrays_without_gaps);
  const bool has_one_request = job.points.back().request == 0 && job.site.arrays;
  if (job.max_parallel > 0 && job.site.traits.has_queue() && arrays_without_gaps > 1 &&
      (layout.max_parallel == 0 || !has_one_request)) {
    job.file.root["max_parallel"].refuse(
        "can hold back only one job array, and this sweep is several jobs");
  }
  return layout;
}

}  // namespace gpubatch::batch
