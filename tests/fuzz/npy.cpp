#include "io/formats/npy.hpp"

#include "fuzz/fuzz.hpp"
#include "io/columns.hpp"

void gpubatch::fuzz::parse(std::string_view bytes) {
  const File file = file_of(bytes);
  if (!io::is_npy(file)) return;
  io::ArrayFile array = io::describe_npy(file);
  io::pick_columns(array, bytes.ends_with('c') ? "2,0-1" : "");
  read_both_ways(array, file);
}
