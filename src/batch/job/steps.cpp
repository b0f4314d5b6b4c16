#include "batch/job/job_file.hpp"

#include <fmt/format.h>

#include "batch/job/resources.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

constexpr size_t most_steps = 100;
constexpr std::string_view steps_prefix = "steps.";

void require_step(const std::string& name, const Words& names, const Place& place) {
  if (is_among(name, names)) return;
  const std::string suggestion = did_you_mean(name, names);
  place.refuse(
      fmt::format("unknown step '{}'{}", name,
                  suggestion.empty() ? "; the steps are " + join(names, ", ") : suggestion));
}

YamlNode with_defaults(const YamlNode& step, const YamlNode& file) {
  if (step["steps"]) step["steps"].key_place.refuse("a step cannot have steps of its own");
  if (step["name"]) step["name"].key_place.refuse("a step's name is its key under 'steps'");
  YamlNode job = file;
  job.place = step.key_place;
  std::erase_if(job.children, [&](const YamlNode& entry) {
    return entry.key == "steps" || !suits_program(entry.key, step);
  });
  if (step["sweep"]) job.set(step["sweep"]);  // It is replaced, and not merged.
  overlay_settings(job, step, 1);
  return job;
}

/// steps.NAME.KEY=VALUE is for that step, and any other change for each step that it suits.
void apply_changes(JobFile& step, const Words& names) {
  for (const std::string& change : step.changes) {
    const Place place{"--set " + change};
    if (!change.starts_with(steps_prefix)) {
      if (change.starts_with("steps=")) place.refuse("change a step by steps.NAME.KEY=VALUE");
      if (suits_program(before(change, ".="), step.root)) apply_change(step.root, change, place);
      continue;
    }
    const std::string name = before(change.substr(steps_prefix.size()), ".=");
    require_step(name, names, place);
    const std::string rest = change.substr(steps_prefix.size() + name.size());
    if (!rest.starts_with('.')) place.refuse("change a step by steps.NAME.KEY=VALUE");
    if (name == step.step) apply_change(step.root, rest.substr(1), place);
  }
}

/// Refuses a ${steps.NAME} whose folder need not be complete when `step` starts.
void check_mentions(const YamlNode& node, const JobFile& step, const Words& names) {
  const std::string opening = fmt::format("${{{}", steps_prefix);
  for (size_t at = 0; (at = node.scalar.find(opening, at)) != std::string::npos; ++at) {
    if (at > 0 && node.scalar[at - 1] == '$') continue;
    const std::string name = before(std::string_view(node.scalar).substr(at + opening.size()), "}");
    require_step(name, names, node.place);
    if (is_among(name, step.earlier_steps)) continue;
    node.place.refuse(
        name == step.step
            ? "a step's own folder is ${GPUBATCH_RUN_DIR}"
            : fmt::format("step {0} does not wait for {1}; give it after: {1}", step.step, name));
  }
  for (const YamlNode& child : node.children) check_mentions(child, step, names);
}

/// Puts each step after those that it waits for.
class StepOrder {
 public:
  StepOrder(std::vector<JobFile> steps, Words names)
      : steps_(std::move(steps)), names_(std::move(names)) {}

  std::vector<JobFile> take() && {
    for (JobFile& step : steps_) visit(step);
    return std::move(ordered_);
  }

 private:
  void visit(JobFile& step) {
    if (std::ranges::count(ordered_, step.step, &JobFile::step) > 0) return;
    trail_.push_back(step.step);
    const YamlNode after = step.root["after"];
    step.root.erase("after");
    for (const YamlNode& item :
         after.kind == YamlNode::Kind::scalar ? std::vector{after} : after.items()) {
      require_step(item.line(), names_, item.place);
      if (const auto start = std::ranges::find(trail_, item.scalar); start != trail_.end()) {
        item.place.refuse(fmt::format("the steps wait for each other in a cycle: {} after {}",
                                      join({start, trail_.end()}, " after "), item.scalar));
      }
      JobFile& earlier = *std::ranges::find(steps_, item.scalar, &JobFile::step);
      visit(earlier);
      step.after.push_back(earlier.step);
      Words gained = earlier.earlier_steps;
      gained.push_back(earlier.step);
      std::erase_if(gained, [&](auto& name) { return is_among(name, step.earlier_steps); });
      append(step.earlier_steps, gained);
    }
    check_mentions(step.root, step, names_);
    trail_.pop_back();
    ordered_.push_back(step);
  }

  std::vector<JobFile> steps_;
  Words names_;
  Words trail_;
  std::vector<JobFile> ordered_;
};

}  // namespace

std::vector<JobFile> split_into_steps(const JobFile& file) {
  const YamlNode& written = file.root["steps"];
  if (written.entries().empty() || written.children.size() > most_steps) {
    written.refuse(fmt::format("a pipeline has from 1 to {} steps", most_steps));
  }
  Words names;
  for (const YamlNode& step : written.children) {
    if (!is_word(step.key, "_-") || step.key.front() == '-' || step.key.size() > 64) {
      step.key_place.refuse("a step's name is a folder's too: up to 64 letters, digits, _ and -");
    }
    names.push_back(step.key);
  }
  std::vector<JobFile> steps;
  for (const YamlNode& step : written.children) {
    JobFile& job = steps.emplace_back(
        JobFile{file.path, with_defaults(step, file.root), file.text, file.changes, {}, step.key});
    apply_changes(job, names);
  }
  return StepOrder(std::move(steps), std::move(names)).take();
}

}  // namespace gpubatch::batch
