// read-array INPUT... [OPTION]...: reads one input as a job would, but starts in a millisecond. It
// writes the elements to `elements.bin`, and prints what else is known as JSON.

#include <nlohmann/json.hpp>
#include <random>

#include "core/json.hpp"
#include "core/thread_pool.hpp"
#include "core/units.hpp"
#include "io/calendar.hpp"
#include "io/input_array.hpp"
#include "io/input_options.hpp"
#include "io/keys.hpp"

namespace gpubatch {
namespace {

constexpr size_t threads = 3;

/// In pieces that begin anywhere, from several threads.
std::string read_in_pieces(const io::InputArray& input) {
  std::string bytes(input.bytes(), '\0');
  const size_t count = input.shape().elements();
  const Split pieces{{0, count}, count / 37 + 1};
  ThreadPool(threads).for_each(pieces.parts(), [&](size_t i, size_t) {
    input.read(pieces[i],
               reinterpret_cast<std::byte*>(&bytes[pieces[i].first * size_of(input.dtype())]));
  });
  return bytes;
}

void require_same_in_tiles(const io::InputArray& input, std::string_view bytes) {
  std::mt19937_64 random(1);
  const size_t size = size_of(input.dtype());
  const auto part_of = [&](size_t length) {
    const size_t first = random() % length;
    return Range{first, 1 + random() % (length - first)};
  };
  for (int trial = 0; trial < 4; ++trial) {
    const Range rows = part_of(input.shape().rows());
    const Range columns = part_of(input.shape().columns());
    const size_t run = columns.count * size;
    std::string tile(rows.count * run, '\0');
    input.read_tile(rows, columns, reinterpret_cast<std::byte*>(tile.data()));
    for (size_t i = 0; i < rows.count; ++i) {
      const size_t first = (rows.first + i) * input.shape().columns() + columns.first;
      ensure(tile.substr(i * run, run) == bytes.substr(first * size, run), "a tile differs");
    }
  }
}

Json describe_axes(const io::InputArray& input) {
  Json axes = Json::array();
  for (const io::Axis& axis : io::axes_of(input.labels(), input.shape())) {
    Json values = axis.texts;
    for (size_t i = 0; !axis.numbers.empty() && i < axis.length; ++i)
      values.push_back(static_cast<double>(axis.number(i)));
    axes.push_back(Json::array({axis.name, values}));
  }
  return axes;
}

/// Of the rows, as far as they have any.
Json describe_dates(const io::InputArray& input) {
  Json dates = Json::array();
  for (const io::Axis& time : input.row_axes()) {
    const auto scale = io::time_scale(time.attributes);
    for (size_t i = 0; scale && time.has_coordinates() && i < time.length; ++i) {
      if (const auto date = io::date_at(time, *scale, i))
        dates.push_back(
            Json::array({date->year, date->month, date->day, date->day_of_year, date->hour}));
    }
  }
  return dates;
}

void read_array(const std::vector<std::string>& arguments) {
  const Options options(
      arguments, {io::input_options(), {"", {{"keys", "", ""}, {"cache", "SIZE", "", "512M"}}}});
  const io::ReadOptions told = io::read_options(options, 0, 1);
  const io::InputArray input(options.has("keys")
                                 ? io::describe_numbers_or_keys(options.operands(), told, true)
                                 : io::describe_files(options.operands(), told));
  input.cache().limit_to(options.parsed("cache", parse_size), threads);
  const std::string bytes = read_in_pieces(input);
  const size_t decoded = input.cache().decoded();
  require_same_in_tiles(input, bytes);
  File::open_for_update("elements.bin").write_text(0, bytes);
  print_result(to_text({{"dtype", name_of(input.dtype())},
                        {"shape", input.shape().axes()},
                        {"names", input.names()},
                        {"axes", describe_axes(input)},
                        {"dates", describe_dates(input)},
                        {"keys", input.labels().keys},
                        {"warnings", input.manifest().warnings},
                        {"decoded", decoded}}));
}

}  // namespace
}  // namespace gpubatch

int main(int argc, char** argv) {
  try {
    gpubatch::read_array({argv + 1, argv + argc});
    return 0;
  } catch (...) {
    const gpubatch::Error error = gpubatch::to_error(std::current_exception());
    gpubatch::print_message(error.what());
    return static_cast<int>(error.status());
  }
}
