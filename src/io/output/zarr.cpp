// Zarr 3, as a group with an array for each variable.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <fstream>

#include "core/error.hpp"
#include "io/output/chunk_store.hpp"

namespace gpubatch::io {
namespace {

using Document = nlohmann::ordered_json;

/// Empty unless the folder is a group or an array.
std::filesystem::path metadata_in(const std::filesystem::path& folder) {
  for (const char* name : {"zarr.json", ".zgroup", ".zarray"}) {
    if (stamp_of(folder / name)) return folder / name;
  }
  return {};
}

Document named(const char* name, Document configuration) {
  return {{"name", name}, {"configuration", std::move(configuration)}};
}

/// A count, and then each text after its length.
std::string as_vlen_utf8(std::span<const std::string> texts) {
  std::string bytes;
  const auto add_count = [&](size_t count) {
    const auto word = narrow<std::uint32_t>(count);
    bytes.append(reinterpret_cast<const char*>(&word), sizeof(word));
  };
  add_count(texts.size());
  for (const std::string& text : texts) {
    add_count(text.size());
    bytes += text;
  }
  return bytes;
}

class ZarrStore final : public ChunkStore {
 public:
  ZarrStore(const AtomicFolder& folder, const OutputDataset& dataset,
            const std::vector<ChunkPlan>& plans, ThreadPool& threads)
      : folder_(folder), dataset_(dataset), plans_(plans), threads_(threads) {}

  void write(size_t array, const Slab& slab) override {
    const std::vector<OutputVariable>& variables = dataset_.results[array];
    threads_.for_each(slab.chunks.size(), [&](size_t i, size_t) {
      const size_t chunk = slab.first_chunk + i / variables.size();
      folder_.add(
          zarr_key(variables[i % variables.size()].name, plans_[array].grid.place_of(chunk)),
          slab.chunks[i]);
    });
  }

  void finish() override {
    Document arrays = Document::object();
    for (const OutputVariable& it : dataset_.coordinates) {
      const Compression compression = it.texts.empty() ? plans_[0].compression : Compression::none;
      folder_.add(zarr_key(it.name, std::vector<size_t>(it.dimensions.size())),
                  compressed(it.texts.empty() ? it.numbers : as_vlen_utf8(it.texts),
                             size_of(it.dtype), compression));
      arrays[it.name] = metadata_of(it, dataset_.lengths_of(it), compression);
    }
    for (size_t i = 0; i < plans_.size(); ++i) {
      for (const OutputVariable& it : dataset_.results[i])
        arrays[it.name] = metadata_of(it, plans_[i].grid.chunk, plans_[i].compression);
    }
    for (const auto& array : arrays.items()) add_metadata(array.key(), array.value());
    // xarray warns of a group that has no copy of its arrays' metadata.
    add_metadata("", {{"zarr_format", 3},
                      {"node_type", "group"},
                      {"attributes", dataset_.attributes},
                      {"consolidated_metadata",
                       {{"kind", "inline"}, {"must_understand", false}, {"metadata", arrays}}}});
    folder_.sync(threads_);
  }

 private:
  void add_metadata(const std::filesystem::path& node, const Document& metadata) const {
    folder_.add(node / "zarr.json",
                metadata.dump(2, ' ', false, Document::error_handler_t::replace) + '\n');
  }

  [[nodiscard]] Document metadata_of(const OutputVariable& variable,
                                     const std::vector<size_t>& chunk,
                                     Compression compression) const {
    const bool is_text = !variable.texts.empty();
    Document codecs = Document::array({is_text ? named("vlen-utf8", Document::object())
                                               : named("bytes", {{"endian", "little"}})});
    if (compression == Compression::blosc) {
      codecs.push_back(named("blosc", {{"cname", "zstd"},
                                       {"clevel", compression_level},
                                       {"shuffle", "shuffle"},
                                       {"typesize", size_of(variable.dtype)},
                                       {"blocksize", blosc_block_bytes}}));
    }
    std::vector<std::string> names;
    for (const size_t dimension : variable.dimensions)
      names.push_back(dataset_.dimensions[dimension].name);
    const Document fill = is_text                            ? Document("")
                          : is_float(variable.dtype)         ? Document("NaN")
                          : variable.dtype == DType::boolean ? Document(false)
                                                             : Document(0);
    return {{"zarr_format", 3},
            {"node_type", "array"},
            {"shape", dataset_.lengths_of(variable)},
            {"data_type", is_text ? "string" : name_of(variable.dtype)},
            {"chunk_grid", named("regular", {{"chunk_shape", chunk}})},
            {"chunk_key_encoding", named("default", {{"separator", "/"}})},
            {"fill_value", fill},
            {"codecs", codecs},
            {"attributes", variable.attributes},
            {"dimension_names", names}};
  }

  const AtomicFolder& folder_;
  const OutputDataset& dataset_;
  const std::vector<ChunkPlan>& plans_;
  ThreadPool& threads_;
};

/// Metadata that cannot be read counts as a group's.
bool describes_array(const std::filesystem::path& metadata) {
  if (metadata.filename() != "zarr.json") return metadata.filename() == ".zarray";
  std::ifstream text(metadata);
  const Document node = Document::parse(text, nullptr, false);
  return node.contains("node_type") && node["node_type"] == "array";
}

/// The first thing in a group, at any depth, that is not Zarr's. Empty if there is none.
std::filesystem::path stranger_in(const std::filesystem::path& node) {
  constexpr std::array<std::string_view, 6> own{"zarr.json", ".zgroup",    ".zarray",
                                                ".zattrs",   ".zmetadata", ".DS_Store"};
  const std::filesystem::path metadata = metadata_in(node);
  const bool is_array = describes_array(metadata);
  for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(node)) {
    const std::string name = entry.path().filename();
    const bool is_chunk =
        is_array && name.find_first_not_of("0123456789.", name[0] == 'c' ? 1 : 0) == name.npos;
    if (metadata.empty()) return entry;
    if (is_chunk || std::ranges::count(own, name) > 0) continue;
    if (!entry.is_directory()) return entry;
    if (std::filesystem::path found = stranger_in(entry); !found.empty()) return found;
  }
  return {};
}

}  // namespace

std::string zarr_key(const std::string& array, const std::vector<size_t>& place) {
  return fmt::format("{}/c{}{}", array, place.empty() ? "" : "/", fmt::join(place, "/"));
}

std::unique_ptr<ChunkStore> zarr_store(const AtomicFolder& folder, const OutputDataset& dataset,
                                       const std::vector<ChunkPlan>& plans, ThreadPool& threads) {
  return std::make_unique<ZarrStore>(folder, dataset, plans, threads);
}

std::optional<Access> require_replaceable_store(const std::filesystem::path& path) {
  const auto refuse = [&](const std::string& why) {
    throw InputError(fmt::format("cannot write {}: {}", path.string(), why));
  };
  try {
    if (!std::filesystem::exists(path)) return std::nullopt;
    if (!std::filesystem::is_directory(path)) refuse("it exists and is not a folder");
    if (access(path.c_str(), W_OK) != 0) refuse(errno_text());
    if (const std::filesystem::path stranger = stranger_in(path); !stranger.empty()) {
      refuse(fmt::format("that would delete {}, which is no part of a Zarr store; move it away",
                         stranger.string()));
    }
  } catch (const std::filesystem::filesystem_error& error) {
    refuse(error.code().message());
  }
  return Access::of(metadata_in(path));
}

}  // namespace gpubatch::io
