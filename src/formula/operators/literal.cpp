#include <utility>

#include "formula/lowering.hpp"

namespace gpubatch::formula {
namespace {

/// Words that are known when the formula is built. With no axes, it is a constant.
class Literal final : public Operator {
 public:
  Literal(std::vector<Word> words, bool is_constant)
      : words_(std::make_shared<const std::vector<Word>>(std::move(words))),
        is_constant_(is_constant) {}

  [[nodiscard]] std::string parameters() const override {
    return (is_constant_ ? "constant " : "table ") +
           std::string(reinterpret_cast<const char*>(words_->data()),
                       words_->size() * sizeof(Word));
  }
  void work_out(const Graph& /*graph*/, Node& node) const override { node.is_streamed = false; }
  [[nodiscard]] bool goes_by_row(const Graph&, const Node& node, size_t rows) const override {
    return !node.shape.empty() && node.shape[0] == rows;
  }
  [[nodiscard]] size_t lower(const Use& use) const override {
    return use.emit(is_constant_ ? Instruction{.kind = Instruction::Kind::constant, .word = *word()}
                                 : use.table_load(use.id, use.map));
  }
  [[nodiscard]] bool is_free() const override { return is_constant_; }
  [[nodiscard]] Table literal() const override { return words_; }
  [[nodiscard]] std::optional<Word> word() const {
    return is_constant_ ? std::optional(words_->front()) : std::nullopt;
  }

 private:
  Table words_;
  bool is_constant_;
};

}  // namespace

Id Graph::constant(Word word) { return add({std::make_shared<Literal>(std::vector{word}, true)}); }

Id Graph::table(std::vector<Word> words, Lengths shape, bool is_provisional) {
  return add({.op = std::make_shared<Literal>(std::move(words), false),
              .shape = std::move(shape),
              .is_provisional = is_provisional});
}

std::optional<Word> Graph::word_of(Id id) const {
  const auto* literal = nodes_[id].as<Literal>();
  return literal == nullptr ? std::nullopt : literal->word();
}

}  // namespace gpubatch::formula
