#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <utility>

#include "core/encoding.hpp"
#include "core/error.hpp"
#include "io/formats/zarr.hpp"
#include "io/pack.hpp"
#include "io/read/chunked_reader.hpp"

namespace gpubatch::io {

GPUBATCH_PACKED(Filter, it.kind, it.decoded, it.encoded, it.scale, it.offset)

}  // namespace gpubatch::io

namespace gpubatch::io::zarr {

GPUBATCH_PACKED(Storage, it.key_prefix, it.key_separator, it.chunk, it.order, it.filters,
                it.big_endian, it.codecs, it.shuffled_bytes, it.fill, it.shard, it.index_is_first,
                it.index_has_crc)

namespace {

/// Finds the bytes of an array's chunks.
class ChunkFiles {
 public:
  ChunkFiles(std::filesystem::path folder, Storage how)
      : storage(std::move(how)), folder_(std::move(folder)) {}

  /// Undoes the codecs of the chunk at that place on the grid. Gives its size, unless it is absent.
  /// Only texts need not fill `to`.
  std::optional<size_t> read(std::vector<size_t> place, std::span<std::byte> to, bool are_texts,
                             DecodeBuffers& work) const {
    size_t in_shard = 0;
    for (size_t axis = 0; axis < storage.shard.size(); ++axis) {
      in_shard = in_shard * storage.shard[axis] + place[axis] % storage.shard[axis];
      place[axis] /= storage.shard[axis];
    }
    const std::filesystem::path path = path_of(place);
    try {
      const File file = File::open(path);
      const auto bytes =
          storage.shard.empty() ? Range{0, file.stamp().bytes} : find_in_shard(file, in_shard);
      if (!bytes) return std::nullopt;
      if (bytes->count > largest_encoded(bytes_after(storage.filters.size(), to.size())))
        throw DamagedData("it is too long");
      file.read(bytes->first, work.buffer(0, bytes->count));
      if (are_texts)
        return decode_all(storage.codecs, bytes->count, work, to, storage.shuffled_bytes);
      decode_numbers(bytes->count, to, work);
      return to.size();
    } catch (const DamagedData& error) {
      throw InputError(fmt::format("{} is damaged or truncated: {}", path.string(), error.what()));
    } catch (const InputError& error) {
      // A link to nothing is a chunk that was lost, or never fetched.
      if (std::error_code ignored;
          error.blame.missing && !std::filesystem::is_symlink(path, ignored))
        return std::nullopt;
      throw InputError(error.what());
    }
  }

  const Storage storage;

 private:
  /// The size of a chunk that has been through so many of the filters.
  [[nodiscard]] size_t bytes_after(size_t filters, size_t bytes) const {
    if (filters == 0) return bytes;
    return bytes / size_of(storage.filters[0].decoded) *
           size_of(storage.filters[filters - 1].encoded);
  }

  void decode_numbers(size_t encoded_bytes, std::span<std::byte> to, DecodeBuffers& work) const {
    DecodeBuffers filtered;
    const auto room_after = [&](size_t filters) {
      return filters == 0 ? to : filtered.buffer(filters % 2, bytes_after(filters, to.size()));
    };
    std::span<std::byte> numbers = room_after(storage.filters.size());
    if (decode_all(storage.codecs, encoded_bytes, work, numbers, storage.shuffled_bytes) !=
        numbers.size())
      throw DamagedData("it is too short");
    const size_t count = Shape(storage.chunk).elements();
    if (storage.big_endian) swap_bytes(numbers.data(), count, numbers.size() / count);
    for (size_t i = storage.filters.size(); i-- > 0;) {
      const std::span<std::byte> undone = room_after(i);
      undo(storage.filters[i], std::exchange(numbers, undone), undone);
    }
  }

  [[nodiscard]] std::filesystem::path path_of(const std::vector<size_t>& place) const {
    std::string key = storage.key_prefix;
    if (storage.chunk.empty()) return folder_ / (key.empty() ? "0" : key);
    for (const size_t index : place) {
      if (!key.empty()) key += storage.key_separator;
      key += std::to_string(index);
    }
    return folder_ / key;
  }

  [[nodiscard]] std::optional<Range> find_in_shard(const File& file, size_t number) const {
    const size_t size = file.stamp().bytes;
    const size_t index_bytes =
        Shape(storage.shard).elements() * sizeof(Range) + (storage.index_has_crc ? 4 : 0);
    if (size < index_bytes) throw DamagedData("it has no room for its index");
    const size_t index = storage.index_is_first ? 0 : size - index_bytes;
    if (storage.index_has_crc && !was_checked(file.name())) {
      std::vector<std::byte> bytes(index_bytes);
      std::vector<std::byte> checked(index_bytes);
      file.read(index, bytes);
      decode(Codec::crc32c, bytes, checked, 1);
      const std::lock_guard lock(mutex_);
      if (checked_.size() > 1000) checked_.clear();
      checked_.insert(file.name());
    }
    Range bytes;
    file.read(index + number * sizeof(Range), std::as_writable_bytes(std::span(&bytes, 1)));
    if (bytes == Range{SIZE_MAX, SIZE_MAX}) return std::nullopt;
    if (bytes.first > size || bytes.count > size - bytes.first)
      throw DamagedData("a chunk lies past its end");
    return bytes;
  }

  [[nodiscard]] bool was_checked(const std::string& shard) const {
    const std::lock_guard lock(mutex_);
    return checked_.contains(shard);
  }

  std::filesystem::path folder_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> checked_;  ///< The shards whose index has been verified.
};

class ZarrReader final : public ChunkedReader {
 public:
  ZarrReader(const ArrayFile& array, const Storage& storage, ChunkCache& cache)
      : ChunkedReader(array.stored_dtype, {array.stored_shape, storage.chunk}, array.chunks, cache),
        files_(array.path + '/' + array.member, storage) {}

 private:
  void decode(size_t chunk, std::span<std::byte> to, DecodeBuffers& work) const override {
    const Storage& storage = files_.storage;
    const size_t size = size_of(dtype());
    std::vector<size_t> place;
    for (const Range span : grid().box_of(chunk)) place.push_back(span.first / span.count);
    if (!files_.read(place, to, false, work)) {
      return copy_runs(reinterpret_cast<const std::byte*>(&storage.fill), 0, to.data(), size,
                       to.size() / size, size);
    }
    put_in_row_order(to, storage.chunk, storage.order, size, work);
  }

  ChunkFiles files_;
};

/// A count, and then each text after its length.
std::vector<std::string> counted_texts(std::string_view bytes) {
  const auto take = [&](size_t count) {
    const std::string_view taken = bytes.substr(0, count);
    bytes.remove_prefix(taken.size());
    return taken;
  };
  const auto take_count = [&] {
    std::uint32_t count = 0;
    take(4).copy(reinterpret_cast<char*>(&count), 4);
    return count;
  };
  std::vector<std::string> texts;
  for (size_t left = take_count(); left > 0 && !bytes.empty(); --left)
    texts.emplace_back(take(take_count()));
  return texts;
}

}  // namespace

std::string pack_storage(const Storage& storage) { return pack(storage); }

std::unique_ptr<Reader> open(const Opening& opening) {
  return std::make_unique<ZarrReader>(opening.array, unpack<Storage>(opening.array.details),
                                      opening.cache);
}

std::vector<std::string> read_texts(const std::filesystem::path& folder, const Metadata& vector) {
  const ChunkFiles files(folder, vector.storage);
  const Split chunks{{0, vector.shape.rows()}, Shape(vector.storage.chunk).rows()};
  Buffer buffer;
  const std::span room = buffer.hold(256 * mib);  // of which only what is used takes memory
  DecodeBuffers work;
  std::vector<std::string> texts;
  for (size_t i = 0; i < chunks.parts(); ++i, texts.resize(chunks[i - 1].end())) {
    const std::string_view bytes(reinterpret_cast<const char*>(room.data()),
                                 files.read({i}, room, true, work).value_or(0));
    if (vector.holds == Metadata::Holds::utf8)
      std::ranges::move(counted_texts(bytes), std::back_inserter(texts));
    if (vector.holds == Metadata::Holds::padded_bytes && vector.text_bytes > 0)
      std::ranges::move(fixed_width_texts(bytes, vector.text_bytes), std::back_inserter(texts));
    for (size_t at = 0; vector.holds == Metadata::Holds::utf32 && at < bytes.size() &&
                        texts.size() < chunks[i].end();
         at += vector.text_bytes) {
      const std::string text = to_utf8(bytes.substr(at, vector.text_bytes), "UTF-32LE");
      texts.push_back(text.substr(0, text.find('\0')));
    }
  }
  return texts;
}

}  // namespace gpubatch::io::zarr
