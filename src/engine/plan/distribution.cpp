#include "engine/plan/distribution.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/environment.hpp"
#include "engine/plan/inputs.hpp"
#include "mpi/agreement.hpp"

namespace gpubatch {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileStamp, bytes, modified_nanoseconds)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Range, first, count)

static void to_json(nlohmann::json& json, const Shape& shape) { json = shape.axes(); }
static void from_json(const nlohmann::json& json, Shape& shape) {
  shape = Shape(json.get<std::vector<size_t>>());
}

namespace io {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TextFormat, encoding, newline, delimiter, decimal, decimal_given,
                                   rounds_integers, starts_with_text, cells, marked_rows,
                                   marked_offsets)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ArrayFile, path, stamp, dtype, shape, offset, big_endian,
                                   fortran_order, hex_line_bytes, raw, storage, stored_shape,
                                   picked, names, text, dataset)
}  // namespace io
}  // namespace gpubatch

namespace gpubatch::engine {

Inputs share_inputs(const Settings& settings, const mpi::Communicator& ranks) {
  // CBOR rather than JSON text, because a path need not be UTF-8.
  std::string manifest;
  mpi::on_root(ranks, [&] {
    auto arrays = nlohmann::json::array();
    for (const auto& input : find_inputs(settings)) arrays.push_back(input.files());
    nlohmann::json::to_cbor(arrays, manifest);
  });
  Inputs inputs;
  for (const auto& files : nlohmann::json::from_cbor(ranks.broadcast(std::move(manifest)))) {
    inputs.emplace_back(files.get<std::vector<io::ArrayFile>>());
  }
  return inputs;
}

Distribution choose_distribution(const Inputs& inputs, const Settings& settings,
                                 const mpi::Communicator& ranks) {
  if (settings.distribution == Distribution::scatter) return Distribution::scatter;
  const io::ArrayFile* unseen = nullptr;
  mpi::together(ranks, [&] {
    for (const io::InputArray& input : inputs) {
      if (unseen == nullptr && !ranks.is_root()) unseen = input.first_changed_file();
    }
    if (unseen != nullptr && settings.distribution) {
      throw InputError(fmt::format(
          "rank {} on {} does not see the {} that rank 0 does; use --distribute scatter",
          ranks.rank(), host_name(), unseen->path));
    }
  });
  return ranks.minimum(unseen == nullptr ? 1 : 0) == 1 ? Distribution::read : Distribution::scatter;
}

}  // namespace gpubatch::engine
