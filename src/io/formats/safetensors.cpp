#include "io/formats/safetensors.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <utility>

#include "core/error.hpp"
#include "io/formats/byte_cursor.hpp"
#include "io/formats/json_metadata.hpp"
#include "io/formats/members.hpp"
#include "io/formats/plain.hpp"

namespace gpubatch::io {
namespace {

std::string tensor_type(DType dtype) {
  if (dtype == DType::boolean) return "BOOL";
  if (dtype == DType::bfloat16) return "BF16";
  return fmt::format("{:c}{}", std::toupper(kind_of(dtype)), 8 * size_of(dtype));
}

bool is_safetensors(const SourceFile& source) {
  using namespace std::string_view_literals;
  if (source.options.dtype && source.options.offset > 0) return false;
  return source.is_named({".safetensors"}) ||
         (source.head.size() > 10 && source.head.substr(4, 6) == "\0\0\0\0{\""sv &&
          source.head.find("\"data_offsets\"") != std::string::npos) ||
         (source.head.size() > 8 && source.head.substr(8).starts_with("{\"__metadata__\""));
}

Shape shape_of_tensor(const SourceFile& source, const nlohmann::json& tensor) try {
  return Shape(counts_in(tensor.at("shape")));
} catch (const InputError& error) {
  source.refuse(error.what());
}

ArrayFile describe_safetensors(const SourceFile& file) try {
  ByteCursor cursor(file, 0);
  const size_t header_bytes = cursor.little_endian(8);
  if (header_bytes > cursor.left()) cursor.refuse();
  require_metadata_within_limit(file, header_bytes);
  const nlohmann::json header = parse_metadata(cursor.take(header_bytes));
  std::vector<std::string> names;
  std::vector<std::pair<size_t, size_t>> spans;
  for (const auto& entry : header.items()) {
    if (entry.key() == "__metadata__") continue;
    names.push_back(entry.key());
    const std::vector<size_t> offsets = counts_in(entry.value().at("data_offsets"));
    spans.emplace_back(offsets.at(0), offsets.at(1));
  }
  // The format's own library refuses these too. A name that comes twice leaves such a gap.
  std::ranges::sort(spans);
  size_t end = 0;
  for (const auto& [first, last] : spans) {
    if (first != std::exchange(end, last))
      file.refuse("it is damaged: its tensors overlap or leave a gap");
  }
  if (end != cursor.left()) {
    file.refuse(
        fmt::format("it has {} bytes of values, but its header needs {}", cursor.left(), end));
  }
  const std::string name = choose_member(file, names, names);
  const SourceFile source = with_member(file, name);
  const nlohmann::json& tensor = header.at(name);
  const auto type = tensor.at("dtype").get<std::string>();
  const auto dtype = std::ranges::find(all_dtypes(), type, tensor_type);
  if (dtype == all_dtypes().end())
    source.refuse(fmt::format("it holds {}, which is not a type of gpubatch", type));
  const Shape shape = shape_of_tensor(source, tensor);
  const std::vector<size_t> offsets = counts_in(tensor.at("data_offsets"));
  if (offsets[0] > offsets[1] || offsets[1] - offsets[0] != shape.elements() * size_of(*dtype))
    cursor.refuse();
  return plain_array(source, *dtype, shape, {cursor.offset() + offsets[0]});
} catch (const nlohmann::json::exception&) {
  file.refuse("its safetensors header is damaged");
} catch (const std::out_of_range&) {
  file.refuse("its safetensors header is damaged");
}

}  // namespace

std::string safetensors_header(const std::string& name, DType dtype, const Shape& shape) {
  const nlohmann::json tensor{{"dtype", tensor_type(dtype)},
                              {"shape", shape.axes()},
                              {"data_offsets", {0, shape.elements() * size_of(dtype)}}};
  std::string text =
      nlohmann::json{{name, tensor}}.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const size_t length = round_up(text.size(), 8);
  text.resize(length, ' ');
  return std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + text;
}

const Format safetensors_format{.name = "safetensors",
                                .recognises = is_safetensors,
                                .describe = describe_safetensors,
                                .is_container = true};

}  // namespace gpubatch::io
