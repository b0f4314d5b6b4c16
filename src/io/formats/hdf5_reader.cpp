#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "io/formats/hdf5.hpp"
#include "io/formats/hdf5_dataset.hpp"

namespace gpubatch::io {
namespace {

/// Only fetching a chunk holds the library's lock; threads decode side by side.
class Hdf5Reader final : public ChunkedReader {
 public:
  Hdf5Reader(const Opening& opening, hdf5::Dataset dataset)
      : ChunkedReader(opening.array.stored_dtype, dataset.grid(), opening.array.chunks,
                      opening.cache),
        name_(opening.array.name()),
        codecs_(dataset.codecs()),
        big_endian_(dataset.is_big_endian().value_or(false)),
        dataset_(std::move(dataset)) {}

  ~Hdf5Reader() override {
    const auto lock = hdf5::lock();
    dataset_.reset();
  }

 private:
  void decode(size_t chunk, std::span<std::byte> to, Workbench& work) const override try {
    const std::vector<Range> box = grid().box_of(chunk);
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
  std::optional<std::vector<Codec>> codecs_;
  bool big_endian_;
  std::optional<hdf5::Dataset> dataset_;
};

}  // namespace

std::unique_ptr<Reader> open_hdf5(const Opening& opening) try {
  const auto lock = hdf5::lock();
  auto dataset = hdf5::open_dataset(hdf5::open_file(opening.array.path), opening.array.member);
  if (!dataset) hdf5::fail();
  return std::make_unique<Hdf5Reader>(opening, hdf5::Dataset(std::move(*dataset)));
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", opening.array.name(), error.what()));
}

}  // namespace gpubatch::io
