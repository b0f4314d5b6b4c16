#include "report/source.hpp"

#include <fmt/format.h>

#include <functional>
#include <set>

#include "batch/words.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace gpubatch::report {
namespace {

struct Answer {
  std::string key;
  std::string first_value;
  size_t cases = 0;
  bool varies = false;
};

/// Lists the results in the order in which they were written.
std::vector<Answer> answers_in(const RecordSource& source) {
  std::vector<Answer> answers;
  std::map<std::string, size_t> number_of;
  for (const Case& each : source.cases) {
    for (const auto& [key, value] : each.typical().result) {
      const size_t number = number_of.try_emplace(key, answers.size()).first->second;
      if (number == answers.size()) answers.push_back({key, value});
      ++answers[number].cases;
      answers[number].varies = answers[number].varies || value != answers[number].first_value;
    }
  }
  return answers;
}

/// A workload's results that never change are mostly the size of its input.
batch::Words usual_answers(const RecordSource& source) {
  constexpr size_t most_answers = 6;
  std::vector<Answer> answers = answers_in(source);
  std::erase_if(answers, [&](const Answer& answer) {
    return source.workload != "command" && !answer.varies && answer.cases > 1;
  });
  std::stable_partition(answers.begin(), answers.end(), std::mem_fn(&Answer::varies));
  batch::Words keys;
  for (size_t i = 0; i < std::min(answers.size(), most_answers); ++i)
    keys.push_back(answers[i].key);
  return keys;
}

}  // namespace

void choose_answers(RecordSources& sources, const std::vector<std::string>& keys) {
  constexpr std::string_view prefix = "result.";
  std::set<std::string> known;
  std::set<std::string> found;
  for (RecordSource& source : sources) {
    if (keys.empty()) {
      if (source.is_sweep()) source.shown = usual_answers(source);
      continue;
    }
    std::set<std::string> own;
    for (const Answer& answer : answers_in(source)) own.insert(answer.key);
    for (const std::string& key : keys) {
      const std::string name =
          key.starts_with(prefix) && !own.contains(key) ? key.substr(prefix.size()) : key;
      if (!own.contains(name)) continue;
      found.insert(key);
      if (!batch::is_among(name, source.shown)) source.shown.push_back(name);
    }
    known.merge(own);
  }
  for (const std::string& key : keys) {
    if (found.contains(key)) continue;
    constexpr size_t most_listed = 40;
    batch::Words names(known.begin(), known.end());
    std::string hint = did_you_mean(key, names);
    if (names.size() > most_listed) names.resize(most_listed);
    if (hint.empty() && !names.empty()) hint = "; they have " + batch::join(names, ", ");
    throw InputError(fmt::format("--show: no result has a single value '{}'{}", key, hint));
  }
}

}  // namespace gpubatch::report
