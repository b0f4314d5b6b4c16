#pragma once

#include <functional>
#include <map>

#include "engine/model/box.hpp"
#include "formula/operator.hpp"
#include "formula/program.hpp"

namespace gpubatch::formula {

/// For each axis of a node, where its position comes from among the axes of a stage.
using Map = std::vector<Along>;

/// A stage while its instructions are added.
struct Draft {
  Stage stage;
  Along rows;  ///< Which rows of its node it has.
  std::map<std::pair<Id, Map>, size_t> values{};
};

/// A node that a program over boxes reads as a tile.
struct Leaf {
  Id id;
  Map map;
  Lengths domain;  ///< Of the stage that reads it.

  /// What it is read for in a box of that stage.
  [[nodiscard]] engine::Box box_for(const engine::Box& box) const;
  /// The index in a tile of it at which a step with this first row has its operand.
  [[nodiscard]] size_t index_of_row(size_t row, const engine::Box& tile) const;
};

/// Gives a program the nodes that it does not work out itself.
class Supplier {
 public:
  virtual ~Supplier() = default;

  /// Of a node that is a total, or is not streamed. Collective.
  virtual Table table_of(Id id) = 0;
  /// Of any node, in its type, or else as int64 words. It runs no pass. Collective.
  virtual SharedSource source_of(Id id) = 0;
};

/// Turns nodes that have the same rows into the stages of one program.
class Lowering {
 public:
  Lowering(const Graph& nodes, Supplier& supplier) : graph(nodes), supplier_(supplier) {}

  const Graph& graph;

  /// The pass's next output. With `row_groups`, it gets only the rows of group 0.
  void add_write(Id source, DType dtype, std::optional<Id> row_groups);
  /// Makes this a program that writes any box of a node that has these lengths, but for the first.
  void add_box(Id source, DType dtype, const Lengths& lengths);
  /// Of such a program, one for each window.
  [[nodiscard]] const std::vector<Leaf>& leaves() const { return leaves_; }
  /// Whether it needs positions within a row, which are then only right in boxes of whole rows.
  [[nodiscard]] bool counts_across_rows() const { return counts_across_rows_; }
  /// Comes before the stages of a total.
  void begin_total(const Node& total) { is_for_host_ = !total.is_streamed; }
  Program finish() &&;

  // What operators build their stages from.
  /// The number of the instruction that has the node's value.
  size_t value_of(Draft& draft, Id id, const Map& map);
  /// Likewise, of an argument of the node whose domain the stage has.
  size_t argument_of(Draft& draft, const Node& node, size_t number);
  void add_stage(Stage stage) { program_.stages.push_back(std::move(stage)); }
  /// The stage of all that give the same `alike`. These come last in the program.
  Draft& shared_draft(const std::string& alike, Draft fresh) {
    return shared_.emplace(alike, std::move(fresh)).first->second;
  }
  // Each of these four gives the number of an operand.
  size_t add_table(Table table);
  size_t add_temporary(size_t row_words);
  size_t temporary_of_groups(Id id);
  /// Calls `make` only the first time that it is given this key.
  size_t once(const std::string& key, const std::function<size_t()>& make);
  /// Gives its offset in the partial. With no accumulator, it is a set of so many slots.
  size_t add_segment(size_t count, std::optional<Accumulator> accumulator);
  /// The number by which a kernel reports the node's complaint.
  size_t check_of(const Node& node);
  /// Whether the program runs on the host, to make this node's table.
  [[nodiscard]] bool is_for(Id id) const { return id == own_; }

 private:
  friend Use;

  size_t add_operand(Operand operand);
  void add_write_over(const Lengths& lengths, Id source, DType dtype, std::optional<Id> row_groups);

  Supplier& supplier_;
  Program program_;
  bool is_for_host_ = false;  ///< Small nodes are then worked out here, and not fetched.
  std::optional<Id> own_;
  bool is_over_boxes_ = false;
  bool counts_across_rows_ = false;
  std::vector<Leaf> leaves_;
  size_t outputs_ = 0;
  size_t instructions_ = 0;
  std::map<std::string, size_t> made_;
  std::map<std::string, Draft> shared_;
  std::map<Id, size_t> source_numbers_;
};

/// A node, where a stage needs its value. Most functions give the number of an instruction.
struct Use {
  Lowering& lowering;
  Draft& draft;
  Id id;
  const Node& node;
  const Map& map;

  [[nodiscard]] size_t emit(Instruction instruction) const;
  /// The value of one of its arguments, which broadcasts.
  [[nodiscard]] size_t argument(size_t number) const;
  /// The sum of the positions along its axes, times these.
  [[nodiscard]] size_t position(const std::vector<int64_t>& strides) const;
  /// Reads the node as a source. A checkpoint knows one of the job's inputs by its number.
  [[nodiscard]] size_t load_source(std::optional<size_t> input = {}) const;
  /// The same, in a program over boxes.
  [[nodiscard]] size_t load_leaf() const;
  /// Reads the node from a temporary that has it for the step's rows.
  [[nodiscard]] size_t load_temporary(size_t operand) const;
  /// The instruction, not yet emitted, that reads any node's table.
  [[nodiscard]] Instruction table_load(Id table, const Map& at) const;
};

}  // namespace gpubatch::formula
