#pragma once

#include <string>

#include "core/file.hpp"

// A claim is the name of an abstract socket, which nothing connects to. It holds on one host, needs
// no folder that all users share, and passes to the program that this process becomes.

namespace gpubatch::batch {

/// Nothing if another process holds the name. The claim ends when the file is closed.
std::optional<File> try_claim(const std::string& name);

/// The same, until the program has ended.
bool claim(const std::string& name);

}  // namespace gpubatch::batch
