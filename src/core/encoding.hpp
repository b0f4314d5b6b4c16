#pragma once

#include <string>
#include <string_view>

#include "core/file.hpp"

namespace gpubatch {

bool is_utf8(std::string_view text);

/// Throws an InputError that names --encoding, unless the text is UTF-8. `what` says where it is
/// from, as in "a.csv: the key".
void require_utf8(std::string_view text, std::string_view what);

/// UTF-8 that can only be looked at: control characters, changes of writing direction and stray
/// bytes are written as \xNN.
std::string printable(std::string_view text);

/// Converts from any encoding that iconv knows, and throws InputError for others. What does not
/// decode becomes the byte 0xff, which is never UTF-8, so only text that is used need fail.
std::string to_utf8(std::string_view bytes, const std::string& encoding);
/// The same for a whole file, into one with no name in the temporary folder.
File to_utf8(const File& file, const std::string& encoding);

}  // namespace gpubatch
