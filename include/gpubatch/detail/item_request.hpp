#pragma once

#include <cstring>
#include <utility>

#include "gpubatch/detail/items_on_cpu.hpp"
#ifdef __CUDACC__
#include "gpubatch/detail/items_on_gpu.cuh"
#endif

// Passes whose body takes one element or one row at a time.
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

template <class Body, class... Arguments>
Request item_request(const Body& body, const Arguments&... arguments) {
  using State = typename Body::State;
  using Order = std::index_sequence_for<Arguments...>;
  static_assert(is_plain<State>, "a State is plain values");
  static_assert(sizeof(State) <= 4096, "a State over 4 KiB needs reduce_tiles");
  static_assert(sizeof(Body) <= 1024, "a body holds at most 1 KiB; pass arrays by Run::share");

  Request request = request_for(body, arguments...);
  if constexpr (!std::is_empty_v<State>) {
    State identity = body.identity();
    clear_padding(std::span(&identity, 1));
    request.identity.assign(reinterpret_cast<const char*>(&identity), sizeof(State));
    request.combine = [body](std::byte* left, const std::byte* right) {
      body.combine(*reinterpret_cast<State*>(left), *reinterpret_cast<const State*>(right));
    };
  }
  request.on_cpu = [body](const Launch& launch, std::span<const Block> blocks) {
    items_on_cpu<Arguments...>(body, launch, blocks.front(), Order{});
  };
#ifdef __CUDACC__
  request.blocks_per_launch = Batch<sizeof...(Arguments)>::capacity;
  request.on_gpu = [body](const Launch& launch, std::span<const Block> blocks) {
    items_on_gpu<Arguments...>(body, launch, blocks);
  };
#endif
  return request;
}

}  // namespace gpubatch::detail
