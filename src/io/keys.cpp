#include "io/keys.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>

#include "core/encoding.hpp"
#include "core/thread_pool.hpp"
#include "io/columns.hpp"
#include "io/format.hpp"
#include "io/read/chunk_cache.hpp"
#include "io/text/cells.hpp"
#include "io/text/number.hpp"
#include "io/text/plain_number.hpp"

namespace gpubatch::io {
namespace {

constexpr size_t most_keys = size_t{1} << 24;

/// The ways to write a cell, as bits, so that a column has a set of them.
struct Cells {
  static constexpr unsigned missing = 1;
  static constexpr unsigned flag = 2;          // True
  static constexpr unsigned integer = 4;       // 7
  static constexpr unsigned long_integer = 8;  // One that int64 holds, and float64 may not.
  static constexpr unsigned decimal = 16;      // 7.0, or R's 1e+05
  static constexpr unsigned code = 32;  // 007, +7 or 7E2, whose spelling a number would lose.
  static constexpr unsigned word = 64;
};

unsigned spelling_of(std::string_view cell, const TextFormat& format) {
  cell = without_blanks(cell);
  std::int64_t whole = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), whole);
  if (error == std::errc::result_out_of_range) return Cells::word;
  const std::string_view digits = cell.substr(cell.starts_with('-') ? 1 : 0);
  const bool is_padded = digits.size() > 1 && digits[0] == '0' && end > digits.begin() + 1;
  const bool is_long = std::abs(static_cast<double>(whole)) >= first_inexact_integer;
  if (is_missing(cell, format)) return Cells::missing;
  if (end == cell.end())
    return is_padded ? (is_long ? Cells::word : Cells::code)
                     : (is_long ? Cells::long_integer : Cells::integer);
  if (truth_in(cell)) return Cells::flag;
  const auto number = number_in(cell, cell.find('.') == std::string_view::npos ? ',' : '.');
  if (!number) return Cells::word;
  if (std::isnan(*number)) return Cells::missing;
  const bool is_decimal = cell.find_first_of(".,") != std::string_view::npos ||
                          cell.find("e+") != std::string_view::npos ||
                          cell.find("e-") != std::string_view::npos || digits == "inf";
  if (!is_decimal) return Cells::code;
  return is_padded ? Cells::word : Cells::decimal;
}

/// Gives `take` the cells of the array's one column in blocks, from several threads, until it
/// returns false.
void read_cells(const Manifest& manifest, size_t threads,
                const std::function<bool(const ArrayFile&, std::vector<std::string>)>& take) {
  std::atomic<bool> is_done = false;
  for (size_t shard = 0; shard < manifest.shards.size() && !is_done; ++shard) {
    const ArrayFile file = manifest.file(shard);
    if (file.shape.elements() == 0) continue;
    if (file.holds < Content::bare_text && file.format != delimited_format.name)
      throw InputError(file.name() + " holds numbers, but other files of that array hold text");
    const Split blocks{{0, file.shape.rows()}, 256 * kib};
    ChunkCache cache;
    const auto reader = open_stored(file, cache);
    ThreadPool(std::min(threads, blocks.parts())).for_each(blocks.parts(), [&](size_t i, size_t) {
      if (!is_done && !take(file, reader->read_texts(blocks[i], stored_columns(file)[0])))
        is_done = true;
    });
  }
}

/// The spellings in a column, as far as the first that is among `enough`.
unsigned spellings_in(const Manifest& manifest, const ReadOptions& options, unsigned enough) {
  const TextFormat format{.missing = options.missing};
  std::atomic<unsigned> found = 0;
  read_cells(manifest, options.threads, [&](const ArrayFile&, const auto& cells) {
    unsigned spellings = 0;
    for (const std::string& cell : cells) spellings |= spelling_of(cell, format);
    return ((found |= spellings) & enough) == 0;
  });
  return found;
}

std::set<std::string> distinct_cells(const Manifest& manifest, size_t threads) {
  std::set<std::string> all;
  std::mutex mutex;
  read_cells(manifest, threads, [&](const ArrayFile& file, const auto& cells) {
    std::set<std::string> distinct(cells.begin(), cells.end());
    const std::string what = file.path + ": the key";
    for (const std::string& key : distinct) require_utf8(key, what);
    const std::lock_guard lock(mutex);
    all.merge(distinct);
    if (all.size() > most_keys) {
      throw InputError(
          fmt::format("{} is over the limit of {} different keys", file.path, most_keys));
    }
    return true;
  });
  return all;
}

/// Among bare words, only what programs write for a missing value is one: None, Na and Null are
/// names too. So is NA among capitals such as EU and US.
void erase_missing_words(std::set<std::string>& keys) {
  constexpr std::array marks{"N/A",  "n/a",  "#N/A", "#NA", "#NV",
                             "<NA>", "NULL", "null", "NaN", "nan"};
  for (const char* mark : marks) keys.erase(mark);
  const auto has_only_capitals = [](const std::string& key) {
    return key.size() != 1 &&
           key.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ") == std::string::npos;
  };
  if (!std::ranges::all_of(keys, has_only_capitals)) keys.erase("NA");
}

void find_keys(Manifest& manifest, const ReadOptions& options, Content holds) {
  std::set<std::string> keys = distinct_cells(manifest, options.threads);
  const size_t count = keys.size();
  const TextFormat format{.missing = options.missing};
  unsigned spellings = 0;
  for (const std::string& key : keys) spellings |= spelling_of(key, format);
  for (const std::string& mark : options.missing) keys.erase(mark);
  if (holds != Content::text) {
    erase_missing_words(keys);
    if ((spellings & Cells::word) == 0)
      std::erase_if(
          keys, [&](const std::string& key) { return spelling_of(key, format) == Cells::missing; });
  }
  if (keys.size() < count) keys.emplace();
  manifest.dtype = DType::int32;
  manifest.may_widen = false;
  manifest.labels.keys.assign(keys.begin(), keys.end());
  manifest.labels.keys_are_numbers =
      holds < Content::bare_text &&
      (spellings & ~(Cells::missing | Cells::integer | Cells::code)) == 0;
  manifest.labels.are_flags = false;
}

Content held_by(const Manifest& manifest) {
  Content holds = Content::numbers;
  for (size_t shard = 0; shard < manifest.shards.size(); ++shard)
    holds = std::max(holds, manifest.file(shard).holds);
  return holds;
}

}  // namespace

Manifest describe_numbers_or_keys(const std::vector<std::string>& patterns, ReadOptions options,
                                  bool is_key) {
  options.allows_text = true;
  Manifest manifest = describe_files(patterns, options);
  if (manifest.shape.elements() == 0 || (!manifest.has_text && !manifest.may_widen))
    return manifest;
  const Content holds = held_by(manifest);
  if (holds >= Content::bare_text) {
    find_keys(manifest, options, holds);
    return manifest;
  }
  if (manifest.file_columns > 1 && is_key && holds == Content::codes) {
    throw InputError(manifest.name() +
                     " has codes such as 007, which in a table of numbers would be the same key as "
                     "7; give the key as a column of its own, as in by=k k=FILE:NAME");
  }
  const auto is_text = [&](size_t shard) {
    return manifest.file(shard).format == delimited_format.name;
  };
  if (manifest.file_columns > 1 || !(is_key || manifest.labels.are_flags)) return manifest;
  for (size_t shard = 0; shard < manifest.shards.size(); ++shard) {
    if (!is_text(shard)) return manifest;
  }

  // The first rows cannot show that no later cell is of another kind.
  const unsigned enough = is_key ? Cells::code | Cells::word : ~(Cells::missing | Cells::flag);
  const unsigned spellings = spellings_in(manifest, options, enough);
  manifest.labels.are_flags = (spellings & ~Cells::missing) == Cells::flag;
  if (!is_key) {
    if ((spellings & ~Cells::missing) == Cells::word)
      find_keys(manifest, options, Content::bare_text);
    return manifest;
  }
  const bool has_long = (spellings & Cells::long_integer) != 0;
  if ((spellings & enough) != 0 ||
      (has_long && (spellings & ~(Cells::integer | Cells::long_integer)) != 0)) {
    find_keys(manifest, options, holds);
  } else if (has_long || spellings == Cells::flag) {
    options.dtype = has_long ? DType::int64 : DType::boolean;
    return describe_files(patterns, options);
  }
  return manifest;
}

}  // namespace gpubatch::io
