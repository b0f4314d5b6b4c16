#include "batch/yaml/yaml.hpp"

#include "fuzz/fuzz.hpp"

void gpubatch::fuzz::parse(std::string_view bytes) { batch::parse_settings(bytes, "job.yaml"); }
