#include "engine/checkpoint/own_code.hpp"

#include <elf.h>

#include <vector>

#include "core/file.hpp"
#include "core/hash.hpp"

namespace gpubatch::engine {
namespace {

std::uint64_t hash_of_loaded_sections(const File& program) {
  Elf64_Ehdr header{};
  program.read(0, std::as_writable_bytes(std::span(&header, 1)));
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  program.read(header.e_shoff, std::as_writable_bytes(std::span(sections)));
  Hasher hasher;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_PROGBITS || (section.sh_flags & SHF_ALLOC) == 0) continue;
    const Split blocks{{section.sh_offset, section.sh_size}, 64 * kib};
    for (size_t i = 0; i < blocks.parts(); ++i) {
      hasher.add(program.read_text(blocks[i].first, blocks[i].count));
    }
  }
  return hasher.value();
}

}  // namespace

std::uint64_t hash_of_own_code() {
  static const std::uint64_t hash = hash_of_loaded_sections(File::open("/proc/self/exe"));
  return hash;
}

}  // namespace gpubatch::engine
