#pragma once

#include "engine/model/runner.hpp"
#include "formula/lowering.hpp"
#include "formula/schedule.hpp"
#include "formula/selection.hpp"

namespace gpubatch::formula {

/// Works out the nodes of a graph: by passes where they need the inputs, and else on the host.
/// Every rank makes the same calls, and gets the same tables.
class Evaluator {
 public:
  Evaluator(engine::Runner& runner, Graph& graph);

  /// Finishes the totals under `needed`, and the writes. Those under `welcome` are done too where
  /// they can share a pass. With `more_follow`, even the last pass leaves its inputs resident.
  void finish(const std::vector<Id>& needed, const std::vector<Id>& welcome,
              const std::vector<Write>& writes, bool more_follow);
  /// Finishes those of them that need no pass.
  void finish_on_host(const std::vector<Id>& roots);
  /// A line for each pass that finish() would make. Quantiles and keys may take more than theirs.
  [[nodiscard]] std::vector<std::string> plan(const std::vector<Id>& roots,
                                              const std::vector<Write>& writes) const;

  /// Null for a total that is not finished.
  [[nodiscard]] Table finished(Id total) const {
    return done_.contains(total) ? tables_.at(total) : nullptr;
  }
  /// Of a node that is not streamed, or is a total; all totals under it are finished.
  Table table_of(Id id);

  [[nodiscard]] const Sizing& sizing() const { return sizing_; }

 private:
  /// Quantiles of the same keys, which share their counts.
  struct Search {
    std::vector<Id> selects;
    Selection selection;
    size_t bins = 0;
    size_t offset = 0;
  };
  /// A batch while its passes run.
  struct Running {
    Batch batch;
    bool on_host;
    bool keeps_inputs;
    std::vector<Search> searches{};
    std::map<Id, size_t> slots{};  ///< of each set of keys; 0 before its first pass
  };

  void run_batch(Batch batch, bool on_host, bool keeps_inputs);
  void run_pass(Running& running, const std::vector<Id>& folds);
  const std::byte* run_program(const Program& program, const Running& running);
  void take_fold(Id id, const std::byte* states);
  bool take_keys(Id id, const std::byte* set, size_t slots);
  /// Gives every rank the words that `fill` writes on rank 0.
  Table shared(size_t count, const std::function<void(Word*)>& fill);

  engine::Runner& runner_;
  Graph& graph_;
  Sizing sizing_;
  std::set<Id> done_;
  std::map<Id, Table> tables_;
  std::vector<Word> host_partial_;
};

}  // namespace gpubatch::formula
