#pragma once

#include <fmt/format.h>

#include "core/error.hpp"
#include "io/format.hpp"
#include "io/formats/parquet_module.hpp"
#include "io/read/chunked_reader.hpp"

namespace gpubatch::io {

/// What of a Parquet file is the array.
struct ParquetChoice {
  std::vector<size_t> columns{};  ///< The columns of a table, or one list column.
  size_t chunk_rows = 0;
  bool rounds_integers = false;        ///< True if the user asked for float64.
  std::vector<std::string> missing{};  ///< The values that --missing names.
};

std::string pack_choice(const ParquetChoice& choice);
/// Each chunk is some rows of one column, within a row group.
ChunkGrid parquet_grid(const parquet_module::Table& table, const ParquetChoice& choice,
                       size_t width);
std::unique_ptr<Reader> open_parquet(const Opening& opening);

/// Runs calls into Arrow, and names the file if they fail.
template <class Step>
auto reading_parquet(const std::string& name, const Step& step) {
  try {
    return step();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    std::string cause = error.what();
    std::erase_if(cause, [](char letter) { return letter < ' '; });
    throw InputError(fmt::format("{} is damaged or truncated: {}", name, cause));
  }
}

}  // namespace gpubatch::io
