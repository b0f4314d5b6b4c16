#pragma once

#include "core/options.hpp"
#include "io/array_file.hpp"

namespace gpubatch::io {

OptionGroup input_options();

/// What those options say of input number `array`, of `arrays` in all.
ReadOptions read_options(const Options& options, size_t array, size_t arrays);
/// Whether --columns has a list for that input alone.
bool has_own_columns(const Options& options, size_t array, size_t arrays);

}  // namespace gpubatch::io
