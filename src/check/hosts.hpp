#pragma once

#include "batch/words.hpp"

namespace gpubatch::check {

/// The names in a list as Slurm writes it, such as "gpu[01-64,70],rack[1-2]n[1-8]", each once.
batch::Words expand_hosts(std::string_view list);

}  // namespace gpubatch::check
