#include "engine/sinks/outputs.hpp"

#include "engine/sinks/sink.hpp"

namespace gpubatch::engine {

io::OutputArray* Outputs::open(const OutputSpec& spec, const std::filesystem::path& kept,
                               bool resumes) {
  if (!settings_.wants(spec.option)) return nullptr;
  arrays_.erase(spec.option);
  if (resumes && !stamp_of(kept)) refuse_damaged(kept);
  auto destination = named_ ? settings_.destination_of(spec.option, kept) : io::Destination{};
  destination.resumes = resumes;
  return &arrays_
              .try_emplace(spec.option, destination, spec.dtype, spec.shape, spec.labels,
                           spec.fields)
              .first->second;
}

const io::OutputArray* Outputs::find(const std::string& option) const {
  const auto found = arrays_.find(option);
  return found == arrays_.end() ? nullptr : &found->second;
}

size_t Outputs::bytes_written() const {
  size_t bytes = 0;
  for (const auto& [option, array] : arrays_) {
    if (settings_.options.has(option)) bytes += array.elements().bytes_written();
  }
  return bytes;
}

std::vector<std::string> Outputs::publish(ThreadPool& threads) {
  std::vector<std::string> warnings;
  for (auto& [option, array] : arrays_) {
    for (std::string& warning : array.complete(threads)) warnings.push_back(std::move(warning));
  }
  for (auto& [option, array] : arrays_) array.publish();
  return warnings;
}

}  // namespace gpubatch::engine
