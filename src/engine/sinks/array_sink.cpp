#include "engine/sinks/array_sink.hpp"

#include "core/text.hpp"

namespace gpubatch::engine {
namespace {

constexpr std::string_view kept_main_name = "gpubatch.output";
constexpr std::string_view kept_prefix = "gpubatch.output-";

}  // namespace

std::string format_of(const Settings& settings, const std::string& option) {
  if (!settings.options.has(option)) return settings.wants(option) ? "only checked" : "not given";
  const io::Destination destination = settings.destination_of(option);
  const std::string extension = to_lower(destination.path.extension().string());
  return destination.dtype ? extension + " of " + std::string(name_of(*destination.dtype))
                           : extension;
}

std::filesystem::path kept_array(const Settings& settings, const std::string& option) {
  if (settings.checkpoint.empty()) return {};
  if (option == "output") return settings.checkpoint / kept_main_name;
  return settings.checkpoint / (std::string(kept_prefix) + option);
}

bool is_kept_array(std::string_view name) {
  return name == kept_main_name ||
         (name.starts_with(kept_prefix) && name.find('.', kept_prefix.size()) == name.npos);
}

ArraySink::ArraySink(const Job& job, const Pass& pass, size_t number, Outputs& outputs,
                     bool resumes)
    : number_(number),
      option_(pass.arrays[number].option),
      format_(format_of(job.settings, option_)),
      kept_(kept_array(job.settings, option_)),
      array_(outputs.open(pass.arrays[number], kept_, resumes)) {}

void ArraySink::accept(const Piece& piece, std::span<const std::byte> from) const {
  ensure(array_ != nullptr, "a slice comes for an output that nobody wants");
  for_each_run(piece, array_->dtype(),
               [&](Range elements, size_t offset) { array_->write(elements, &from[offset]); });
}

void ArraySink::save(SavedWork& work) {
  Json& entry = work.entry["arrays"][option_] = {{"format", format_}};
  if (array_ == nullptr) return;
  array_->sync();
  entry["checksum"] = array_->checksum();
}

void ArraySink::restore(const Pass& pass, const Json& entry, size_t tasks_done,
                        const ReadBlock& /*read*/) {
  if (array_ == nullptr) return;
  if (!array_->has_full_size()) refuse_damaged(kept_);
  for (size_t task = 0; task < tasks_done; ++task) {
    const Slice slice = pass.task(task).outputs[number_];
    for_each_run({slice, {0, slice.size()}}, array_->dtype(),
                 [&](Range elements, size_t) { array_->recount(elements); });
  }
  if (entry.at("arrays").at(option_).at("checksum") != array_->checksum()) refuse_damaged(kept_);
}

}  // namespace gpubatch::engine
