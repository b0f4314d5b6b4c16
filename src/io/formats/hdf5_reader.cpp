#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "core/error.hpp"
#include "io/formats/hdf5.hpp"
#include "io/formats/hdf5_dataset.hpp"
#include "io/pack.hpp"

namespace gpubatch::io {
namespace hdf5 {

GPUBATCH_PACKED(View, it.is_reversed, it.fill)

std::string pack_view(const View& view) { return pack(view); }

}  // namespace hdf5
namespace {

/// Only fetching a chunk holds the library's lock; threads decode side by side.
class Hdf5Reader final : public ChunkedReader {
 public:
  Hdf5Reader(const Opening& opening, const hdf5::View& view, hdf5::Dataset dataset)
      : ChunkedReader(opening.array.stored_dtype,
                      {opening.array.stored_shape, view.turned(dataset.chunk_extent())},
                      opening.array.chunks, opening.cache),
        name_(opening.array.name()),
        view_(view),
        codecs_(dataset.codecs()),
        big_endian_(dataset.is_big_endian().value_or(false)),
        dataset_(std::move(dataset)) {}

  ~Hdf5Reader() override {
    const auto lock = hdf5::lock();
    dataset_.reset();
  }

 private:
  void decode(size_t chunk, std::span<std::byte> to, DecodeBuffers& work) const override {
    const std::vector<Range> box = grid().box_of(chunk);
    const std::vector<size_t> written = view_.turned(dataset_->shape().axes());
    const size_t size = size_of(dtype());
    std::vector<size_t> extent(box.size());
    std::ranges::transform(box, extent.begin(), &Range::count);
    bool is_written = true;
    for (size_t axis = 0; axis < written.size(); ++axis)
      is_written &= box[axis].first < written[axis];
    if (is_written) decode_stored(chunk, view_.turned(box), to, work);

    std::vector<size_t> order(box.size());
    std::iota(order.begin(), order.end(), 0);
    put_in_row_order(to, extent, view_.turned(order), size, work);
    for (size_t axis = 0; axis < written.size(); ++axis) {
      if (written[axis] >= std::min(box[axis].end(), grid().axes()[axis])) continue;
      const size_t kept = std::max(written[axis], box[axis].first) - box[axis].first;
      fill_from(to, kept * pitches_of(extent, size)[axis],
                extent[axis] * pitches_of(extent, size)[axis]);
    }
  }

  /// Fills each run of `run_bytes`, from its byte `first` on.
  void fill_from(std::span<std::byte> chunk, size_t first, size_t run_bytes) const {
    const size_t size = size_of(dtype());
    for (size_t run = 0; run < chunk.size(); run += run_bytes) {
      copy_runs(reinterpret_cast<const std::byte*>(&view_.fill), 0, &chunk[run + first], size,
                (run_bytes - first) / size, size);
    }
  }

  void decode_stored(size_t chunk, const std::vector<Range>& box, std::span<std::byte> to,
                     DecodeBuffers& work) const try {
    auto lock = hdf5::lock();
    std::uint32_t skipped = 0;
    const size_t bytes =
        codecs_ ? dataset_->read_encoded(box, largest_encoded(to.size()), work, skipped) : 0;
    if (bytes == 0) {
      std::ranges::fill(to, std::byte{0});  // The library leaves alone what has no fill value.
      return dataset_->read_box(box, to.data());
    }
    lock.unlock();

    std::vector<Codec> codecs;
    for (size_t i = 0; i < codecs_->size(); ++i) {
      if ((skipped >> i & 1U) == 0) codecs.push_back((*codecs_)[i]);
    }
    const size_t size = size_of(dtype());
    if (decode_all(codecs, bytes, work, to, size) != to.size())
      throw DamagedData("it is too short");
    if (big_endian_) swap_bytes(to.data(), to.size() / size, size);
  } catch (const DamagedData& error) {
    throw InputError(fmt::format("{}: chunk {} is damaged: {}", name_, chunk, error.what()));
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", name_, error.what()));
  }

  std::string name_;
  hdf5::View view_;
  std::optional<std::vector<Codec>> codecs_;
  bool big_endian_;
  std::optional<hdf5::Dataset> dataset_;
};

}  // namespace

std::unique_ptr<Reader> open_hdf5(const Opening& opening) try {
  const auto lock = hdf5::lock();
  auto dataset = hdf5::open_dataset(hdf5::open_file(opening.array.path), opening.array.member);
  if (!dataset) hdf5::fail();
  return std::make_unique<Hdf5Reader>(opening, unpack<hdf5::View>(opening.array.details),
                                      hdf5::Dataset(std::move(*dataset)));
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", opening.array.name(), error.what()));
}

}  // namespace gpubatch::io
