#include <array>

#include "fuzz/reading.hpp"

/// The first three lines are the metadata of an array, that of its coordinates, and for version 2
/// its attributes. The rest is the first chunk of each.
void gpubatch::fuzz::parse(std::string_view bytes) {
  std::array<std::string_view, 3> lines;
  for (std::string_view& line : lines) {
    line = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
  }
  const auto [array, coordinates, attributes] = lines;
  const bool is_version_3 = attributes.empty();
  const std::string store = is_version_3 ? "3.zarr/" : "2.zarr/";
  const std::string metadata = is_version_3 ? "/zarr.json" : "/.zarray";
  write_file(store + (is_version_3 ? "zarr.json" : ".zgroup"), R"({"node_type": "group"})");
  write_file(store + "a" + metadata, array);
  write_file(store + "a/.zattrs", attributes);
  write_file(store + (is_version_3 ? "a/c/0/0" : "a/0.0"), bytes);
  write_file(store + "x" + metadata, coordinates);
  write_file(store + (is_version_3 ? "x/c/0" : "x/0"), bytes);
  read_input(store + ":a");
}
