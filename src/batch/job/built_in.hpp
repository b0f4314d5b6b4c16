#pragma once

#include <span>
#include <string_view>

namespace gpubatch::batch {

/// A template or site profile that was compiled in, under its path in the source tree.
struct BuiltInFile {
  std::string_view path;
  std::string_view text;
};

std::span<const BuiltInFile> built_in_files();

/// The text of a file that is known to be there.
std::string_view built_in_text(std::string_view path);

}  // namespace gpubatch::batch
