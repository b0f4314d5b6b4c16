#include "engine/workload.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace gpubatch::engine {

Split Context::tasks_of(size_t count, size_t item_bytes) const {
  // Kernels count within a thread's share of a task in 32 bits.
  constexpr size_t largest_chunk = 64 * gib;
  const size_t items = std::min(chunk_bytes.value_or(32 * mib), largest_chunk) / item_bytes;
  return {{0, count}, std::clamp<size_t>(items, 1, count)};
}

Split Context::steps_of(Range task, size_t item_bytes, size_t fewest_items) const {
  if (backend == Backend::gpu) return {task, task.count};
  return {task, std::max(fewest_items, 512 * kib / item_bytes)};
}

Task Context::elementwise(Range elements, size_t item_bytes, Slice output) const {
  const auto same_of_each = [&](Range part) {
    Step step{};
    std::fill_n(step.begin(), inputs.size(), Slice::of_elements(part));
    return step;
  };
  return task_from(steps_of(elements, item_bytes), same_of_each, output);
}

Option output_option(const std::string& what) {
  return {"output", "FILE", "write " + what + " to an .npy, .csv or .bin file"};
}

void require_fit(bool fit, const io::InputArray& a, const io::InputArray& b,
                 const std::string& rule) {
  if (!fit) throw InputError(a.description() + " and " + b.description() + " do not fit: " + rule);
}

Task Workload::task(size_t /*number*/) const { return {{Step{}}}; }

void Workload::merge(std::byte* /*left*/, const std::byte* /*right*/,
                     ThreadPool& /*threads*/) const {
  throw std::logic_error("this workload has no partials");
}

std::string Workload::explain_fault(size_t /*index*/) const {
  throw std::logic_error("this workload has no faults");
}

Json Workload::inspect(const Inspection& /*inspection*/) const {
  throw std::logic_error("this workload inspects nothing");
}

Json Workload::finish(const Results& results) const {
  return {{"shape", results.outputs.specs().front().shape.axes()}};
}

std::optional<std::string> Workload::complaint(const Json& /*result*/) const {
  return std::nullopt;
}

}  // namespace gpubatch::engine
