#include "engine/sinks/partial_sink.hpp"

namespace gpubatch::engine {

void PartialSink::save(SavedWork& work) {
  Json& subtrees = work.entry["subtrees"] = Json::array();
  partials_.tree().for_each([&](const Subtree& subtree) {
    subtrees.push_back({subtree.first, subtree.span});
    work.blocks.emplace_back(subtree.partial.get(), partials_.bytes());
  });
}

void PartialSink::restore(const Pass& /*pass*/, const Json& entry, size_t /*tasks_done*/,
                          const ReadBlock& read) {
  ThreadPool unused(1);  // what was saved is merged as far as it can be
  for (const Json& tasks : entry.at("subtrees")) {
    Subtree subtree{tasks.at(0), tasks.at(1), partials_.new_partial()};
    read({subtree.partial.get(), partials_.bytes()});
    partials_.add(std::move(subtree), unused);
  }
}

void PartialSink::finish(Outcome& outcome) {
  size_t subtrees = 0;
  partials_.tree().for_each([&](const Subtree& subtree) {
    outcome.partial = subtree.partial.get();
    ++subtrees;
  });
  ensure(subtrees == 1, "a partial is lost");
}

}  // namespace gpubatch::engine
