// The formats whose input is one file, and needs no options. The build gives their extensions.

#include "core/text.hpp"
#include "fuzz/reading.hpp"

void gpubatch::fuzz::parse(std::string_view bytes) {
  for (const std::string_view extension : split(FUZZ_EXTENSIONS, ' ')) {
    const std::string name = "input." + std::string(extension);
    write_file(name, bytes);
    read_input(name, {.text_is_hex = extension == "hex"});
    read_input(name, {.columns = "2,0-1", .missing = {"1"}});
    read_input(name + ":a");
  }
}
