#pragma once

#include <functional>

#include "formula/program.hpp"

namespace gpubatch::formula {

/// Turns nodes that have the same rows into the stages of one program.
class Lowering {
 public:
  /// `table_of` gives a node that is total, or small enough for the host.
  Lowering(const Graph& graph, std::function<Table(Id)> table_of)
      : graph_(graph), table_of_(std::move(table_of)) {}

  // Each of these three gives where its states are in the partial.
  size_t add_fold(Id fold);
  size_t add_tally(Id select, Table intervals, size_t per_cell, size_t bins);
  size_t add_distinct(Id distinct, size_t slots);
  /// The pass's next output. With `row_groups`, it gets only the rows of group 0.
  void add_write(Id source, DType dtype, std::optional<Id> row_groups);

  Program finish() &&;

 private:
  using Map = std::vector<Along>;
  struct Draft {
    Stage stage;
    Along rows;  ///< which rows of its node it has
    std::map<std::pair<Id, Map>, size_t> values{};
  };

  [[nodiscard]] static Draft draft(Stage::Kind kind, const Node& node, Along rows = {0, 0, 1});
  size_t argument_of(Draft& draft, const Node& node, size_t number);
  void give_groups(Draft& draft, const Node& node);
  size_t value_of(Draft& draft, Id id, const Map& map);
  Instruction instruction_for(Draft& draft, Id id, const Map& map);
  Instruction load_input(const Draft& draft, const Node& input, const Map& map);
  Instruction load_table(const Draft& draft, Id id, const Map& map);
  size_t work_within_rows(Id id, Along rows);
  size_t keys_within_rows(const Node& select, Along rows);
  size_t temporary_of_groups(Id id);

  size_t add_operand(Operand operand);
  size_t add_temporary(size_t row_words);
  size_t add_segment(size_t count, std::optional<Accumulator> accumulator);
  size_t check_of(const Node& node);

  const Graph& graph_;
  std::function<Table(Id)> table_of_;
  Program program_;
  bool is_for_host_ = false;  ///< so small nodes are worked out here, and not fetched
  std::optional<Id> own_;     ///< the node that it is for, if so
  size_t outputs_ = 0;
  size_t instructions_ = 0;
  std::map<Id, size_t> tables_, groups_;  ///< their operands
  std::map<std::pair<Id, Along>, size_t> row_results_;
  std::map<std::tuple<Id, std::vector<bool>, Along>, size_t> row_keys_;
  std::map<std::string, Draft> folds_;  ///< those that reduce alike share a stage
};

}  // namespace gpubatch::formula
