#include "engine/sinks/outputs.hpp"

namespace gpubatch::engine {

const io::OutputArray* Outputs::open(const OutputSpec& spec, const std::filesystem::path& kept) {
  if (!settings_.wants(spec.option)) return nullptr;
  arrays_.erase(spec.option);
  const std::string path = named_ ? settings_.options.text(spec.option) : "";
  return &arrays_.try_emplace(spec.option, path, spec.dtype, spec.shape, spec.labels, kept)
              .first->second;
}

const io::OutputArray* Outputs::find(const std::string& option) const {
  const auto found = arrays_.find(option);
  return found == arrays_.end() ? nullptr : &found->second;
}

size_t Outputs::bytes_written() const {
  size_t bytes = 0;
  for (const auto& [option, array] : arrays_) {
    if (settings_.options.has(option)) bytes += array.bytes_written();
  }
  return bytes;
}

void Outputs::publish(ThreadPool& threads) {
  for (auto& [option, array] : arrays_) array.complete(threads);
  for (auto& [option, array] : arrays_) array.publish();
}

}  // namespace gpubatch::engine
