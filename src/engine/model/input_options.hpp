#pragma once

#include "core/options.hpp"
#include "io/array_file.hpp"

namespace gpubatch::engine {

OptionGroup input_options();

/// What those options say of input number `array`, of `arrays` in all.
io::RawLayout raw_layout(const Options& options, size_t array, size_t arrays);

}  // namespace gpubatch::engine
