#include "support/saved_state.hpp"

#include <cstring>
#include <nlohmann/json.hpp>

#include "core/hash.hpp"

namespace gpubatch::test {

void edit_saved_state(const Folder& folder, const std::string& name,
                      const std::function<void(Json&)>& edit) {
  constexpr size_t length_at = 24;
  constexpr size_t word = sizeof(std::uint64_t);
  const auto bytes_of = [](std::uint64_t value) {
    return std::string(reinterpret_cast<const char*>(&value), word);
  };
  std::string file = folder.read(name);
  size_t length = 0;
  std::memcpy(&length, &file.at(length_at), word);
  Json state = Json::parse(file.substr(length_at + word, length));
  edit(state);
  file.replace(length_at, word + length, bytes_of(state.dump().size()) + state.dump());
  file.resize(file.size() - word);
  folder.write(name, file + bytes_of(hash_of(file)));
}

}  // namespace gpubatch::test
