#pragma once

#include <tuple>
#include <utility>

#include "gpubatch/detail/bind.hpp"

// Passes whose body takes whole tiles.
namespace gpubatch::detail {

/// `lead(block)` gives a tuple of what comes before the tiles: the state, or nothing.
template <class Body, class Lead, class... Arguments, size_t... I>
Request tile_request(const Body& body, Lead lead, std::index_sequence<I...> /*order*/,
                     const Arguments&... arguments) {
  Request request = request_for(body, arguments...);
  request.takes_tiles = true;
  const auto views_of = [lead](const Block& block) {
    return std::tuple_cat(lead(block),
                          std::tuple(Bind<Arguments>::tile(block.bindings[I], block.items)...));
  };
  request.on_cpu = [=](const Launch& /*launch*/, std::span<const Block> blocks) {
    std::apply([&](auto... views) { body.on_cpu(views...); }, views_of(blocks.front()));
  };
#ifdef __CUDACC__
  request.on_gpu = [=](const Launch& launch, std::span<const Block> blocks) {
    std::apply([&](auto... views) { body.on_gpu(launch.stream, views...); },
               views_of(blocks.front()));
  };
#endif
  return request;
}

template <class Body, class... Arguments>
Request tile_transform(const Body& body, const Arguments&... arguments) {
  return tile_request(
      body, [](const Block& /*block*/) { return std::tuple(); },
      std::index_sequence_for<Arguments...>{}, arguments...);
}

#ifdef __CUDACC__
template <class T>
__global__ void add_states_kernel(T* left, const T* right, size_t count) {
  for (size_t i = thread_number(); i < count; i += thread_count()) left[i] += right[i];
}
#endif

template <class Body, class T, class... Arguments>
Request tile_reduction(const Body& body, std::vector<T>& identity, const Arguments&... arguments) {
  static_assert(is_plain<T>, "a state is plain values");
  const size_t count = identity.size();
  const auto state_in = [count](std::byte* bytes) {
    return Span<T>{reinterpret_cast<T*>(bytes), count};
  };
  Request request = tile_request(
      body, [=](const Block& block) { return std::tuple(state_in(block.state)); },
      std::index_sequence_for<Arguments...>{}, arguments...);
  clear_padding(std::span(identity));
  request.identity.assign(reinterpret_cast<const char*>(identity.data()), count * sizeof(T));
  add_parameters(request.parameters, std::span<const T>(identity));

  // By name, so that a `combine` with the wrong arguments fails to compile and is not passed over.
  constexpr bool has_combine = requires { &Body::combine; }
  || requires(Span<T> a, Span<const T> b) { body.combine(a, b); };
  request.combine = [=](std::byte* left, const std::byte* right) {
    const Span<T> state = state_in(left);
    const Span<const T> other{reinterpret_cast<const T*>(right), count};
    if constexpr (has_combine) {
      body.combine(state, other);
    } else {
      for (size_t i = 0; i < count; ++i) state[i] += other[i];
    }
  };
#ifdef __CUDACC__
  if constexpr (!has_combine && std::is_arithmetic_v<T>) {
    request.combine_on_gpu = [count](const Stream& stream, std::byte* left,
                                     const std::byte* right) {
      add_states_kernel<<<blocks_for(count, 256), 256, 0, stream>>>(
          reinterpret_cast<T*>(left), reinterpret_cast<const T*>(right), count);
    };
  }
#endif
  return request;
}

}  // namespace gpubatch::detail
