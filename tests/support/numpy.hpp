#pragma once

#include <string>

#include "support/folder.hpp"

namespace gpubatch::test {

bool has_numpy();

/// Runs a script that has `np`, `json` and a seeded `rng`, and expects its assertions to hold.
void run_numpy(const std::string& script, const Folder& folder);

/// The path of "train-images-idx3-ubyte.gz", say.
std::string fashion_mnist(const std::string& name);

}  // namespace gpubatch::test
