#include "workloads/eval/reordering.hpp"

#include <exception>

#include "io/alignment.hpp"

namespace gpubatch::eval {
namespace {

using Inputs = std::vector<io::Manifest>;

/// Each follows the first one before it that has its labels in another order. Gives whether any
/// does.
bool follow(size_t leader, Inputs& inputs) {
  std::vector<io::Manifest*> in_turn{&inputs[leader]};
  bool any_moves = false;
  for (io::Manifest& later : inputs) {
    if (&later == in_turn.front()) continue;
    for (const io::Manifest* earlier : in_turn) {
      io::align_as_far_as_possible(*earlier, later);
      io::align_shared_axes(*earlier, later);
      if (later.row_order.empty() && later.column_order.empty()) continue;
      any_moves = true;
      break;
    }
    in_turn.push_back(&later);
  }
  return any_moves;
}

std::vector<const io::Manifest*> addresses_of(const Inputs& inputs) {
  std::vector<const io::Manifest*> addresses;
  for (const io::Manifest& input : inputs) addresses.push_back(&input);
  return addresses;
}

}  // namespace

void reorder_to_fit(const formula::Formula& formula, Inputs& inputs,
                    const std::function<void(formula::Builder&)>& check_outputs) {
  const auto complaint_about = [&](const Inputs& read) -> std::exception_ptr {
    try {
      formula::Graph graph;
      const formula::Context context{addresses_of(read), addresses_of(inputs)};
      formula::Builder builder(formula, context, graph);
      check_outputs(builder);
      return nullptr;
    } catch (const InputError&) {
      return std::current_exception();
    }
  };
  if (!complaint_about(inputs)) return;
  std::exception_ptr first_complaint;
  for (size_t leader = 0; leader < inputs.size(); ++leader) {
    Inputs reordered = inputs;
    if (!follow(leader, reordered) && !first_complaint) return;  // The order is not to blame.
    const std::exception_ptr complaint = complaint_about(reordered);
    if (!complaint) {
      inputs = std::move(reordered);
      return;
    }
    if (!first_complaint) first_complaint = complaint;
  }
  std::rethrow_exception(first_complaint);
}

}  // namespace gpubatch::eval
