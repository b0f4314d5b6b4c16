#pragma once

#include <string>
#include <vector>

#include "io/array_file.hpp"

namespace gpubatch::io {

/// What a file holds, or the files of a glob together.
struct Inventory {
  struct Variable {
    std::string name;
    std::string type{};         // "float32" or "text". Empty if it could not be described.
    std::string stored_type{};  // Empty unless unpacking changes the type.
    Shape shape{};
    Labels labels{};
    std::vector<size_t> chunk{};  // Of the first file, if its writer chose one.
    std::string note{};           // Why a job could not read it, or could not join its files.
  };

  size_t files = 0;
  bool is_table = false;  // If so, the variables are its columns.
  std::vector<Variable> variables{};
};

/// Reads metadata and coordinates, and counts the rows of text. Throws InputError.
Inventory inventory_of(const std::string& pattern, ReadOptions options);

}  // namespace gpubatch::io
