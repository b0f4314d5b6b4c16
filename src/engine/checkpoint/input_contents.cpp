#include "engine/checkpoint/input_contents.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

namespace gpubatch::engine {

const std::vector<io::Fingerprint>& InputContents::fingerprints() {
  if (fingerprints_.empty()) {
    for (const io::InputArray& input : job_.inputs)
      fingerprints_.push_back(io::fingerprint_of(input.manifest()));
  }
  return fingerprints_;
}

Json InputContents::to_save() {
  Json all = Json::array();
  for (const io::Fingerprint& one : fingerprints()) {
    all.push_back(
        {{"contents", one.contents}, {"paths", one.paths}, {"change_times", one.change_times}});
  }
  return all;
}

std::optional<std::string> InputContents::first_change(const Json& saved) {
  auto input = job_.inputs.begin();
  for (size_t i = 0; i < saved.size(); ++i, ++input) {
    const io::Fingerprint& now = fingerprints().at(i);
    const std::string name = input->manifest().name();
    if (saved[i].at("contents") != now.contents)
      return fmt::format("the contents of {} have changed", name);
    // A copy or a move changes these times too, so they tell nothing of files at other paths.
    if (now.is_sampled && saved[i].at("paths") == now.paths &&
        saved[i].at("change_times") != now.change_times && !job_.settings.trusts_inputs) {
      return fmt::format(
          "{} was written to, replaced or given other permissions, and is too large to compare "
          "whole; if its values are the same, give --trust-inputs",
          name);
    }
  }
  return std::nullopt;
}

}  // namespace gpubatch::engine
