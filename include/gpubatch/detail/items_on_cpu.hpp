#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "gpubatch/detail/bind.hpp"
#include "gpubatch/detail/simd.hpp"

namespace gpubatch::detail {

/// A transform, as a reduction of nothing.
template <class Body>
struct Stateless : Body {
  struct State {};

  [[nodiscard]] GPUBATCH_FN State identity() const { return {}; }
  template <class... Values>
  GPUBATCH_FN auto update(State& /*state*/, Values&&... values) const {
    return (*this)(static_cast<Values&&>(values)...);
  }
  GPUBATCH_FN void combine(State& /*state*/, const State& /*other*/) const {}
};

template <class Body>
inline constexpr bool is_stateless = false;
template <class Body>
inline constexpr bool is_stateless<Stateless<Body>> = true;

/// Updates `state`, and says whether the body accepts the item.
template <class Body, class... Values>
GPUBATCH_FN bool accepts(const Body& body, typename Body::State& state, Values&&... values) {
  using Answer = decltype(body.update(state, static_cast<Values&&>(values)...));
  if constexpr (std::is_void_v<Answer>) {
    body.update(state, static_cast<Values&&>(values)...);
    return true;
  } else {
    static_assert(
        std::is_same_v<Answer, bool> && requires { Body::complaint; },
        "a body returns nothing, or a bool if it has a static `complaint`");
    return body.update(state, static_cast<Values&&>(values)...);
  }
}

template <class State, size_t... Lane>
std::array<State, sizeof...(Lane)> copies_of(const State& state,
                                             std::index_sequence<Lane...> /*lanes*/) {
  return {(static_cast<void>(Lane), state)...};
}

/// Adds a block to its state for --verify, with none of the lanes and loops of items_on_cpu.
template <class... Arguments, class Body, size_t... I>
void items_in_order(const Body& body, const BodyLaunch& launch, const Block& block,
                    std::index_sequence<I...> /*order*/) {
  using State = typename Body::State;
  State unused = body.identity();
  State& state = std::is_empty_v<State> ? unused : *reinterpret_cast<State*>(block.state);
  const size_t first = block.items.first;
  for (size_t index = 0; index < block.items.count; ++index) {
    const bool accepted = call_opaquely([&] {
      return accepts(body, state, Bind<Arguments>::item(block.bindings[I], index, first)...);
    });
    if (accepted) continue;
    *launch.fault = first + index;
    return;
  }
}

/// Adds a block to its state. Small states take the items in turn, 16 side by side, which lets the
/// compiler use vector instructions without changing the order of anything.
template <class... Arguments, class Body, size_t... I>
void items_on_cpu(const Body& body, const BodyLaunch& launch, const Block& block,
                  std::index_sequence<I...> /*order*/) {
  using State = typename Body::State;
  constexpr size_t lanes = 16;
  constexpr bool has_lanes = !std::is_empty_v<State> && sizeof(State) <= 64;
  // All by value, so that the compiler knows that writing an output changes none of it.
  const auto take = [body, first = block.items.first, at = std::array{block.bindings[I]...}](
                        State& state, size_t index) {
    return accepts(body, state, Bind<Arguments>::item(at[I], index, first)...);
  };

  State total = body.identity();
  if constexpr (!std::is_empty_v<State>) total = *reinterpret_cast<State*>(block.state);
  const size_t count = block.items.count;
  const size_t in_lanes = has_lanes ? count - count % lanes : 0;
  const bool accepted = vectorised([&] {
    const auto own_take = take;
    State state = total;
    unsigned refused = 0;
    if constexpr (has_lanes) {
      auto states = copies_of(body.identity(), std::make_index_sequence<lanes>{});
      for (size_t i = 0; i < in_lanes; i += lanes) {
        if constexpr (requires { Body::complaint; }) {
#pragma omp simd reduction(| : refused)
          for (size_t lane = 0; lane < lanes; ++lane) {
            refused |= own_take(states[lane], i + lane) ? 0U : 1U;
          }
        } else {  // a reduction would keep the states out of registers
#pragma omp simd
          for (size_t lane = 0; lane < lanes; ++lane) own_take(states[lane], i + lane);
        }
      }
      for (size_t lane = 0; in_lanes > 0 && lane < lanes; ++lane) body.combine(state, states[lane]);
    }
    for (size_t i = in_lanes; i < count; ++i) refused |= own_take(state, i) ? 0U : 1U;
    total = state;
    return refused == 0;
  });
  if constexpr (!std::is_empty_v<State>) *reinterpret_cast<State*>(block.state) = total;
  if (accepted) return;

  size_t index = 0;
  for (State state = body.identity(); index + 1 < count && take(state, index);) ++index;
  *launch.fault = std::min(*launch.fault, block.items.first + index);
}

}  // namespace gpubatch::detail
