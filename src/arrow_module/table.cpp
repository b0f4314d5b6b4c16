#include <arrow/extension/fixed_shape_tensor.h>
#include <arrow/io/file.h>
#include <arrow/type.h>
#include <arrow/util/config.h>
#include <arrow/util/decimal.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/file_reader.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <mutex>

#include "arrow_module/module.hpp"
#include "arrow_module/page_stream.hpp"

namespace gpubatch::io::parquet_module {
namespace {

DType integer_type(const parquet::IntLogicalType& type) {
  switch (type.bit_width()) {
    case 8: return type.is_signed() ? DType::int8 : DType::uint8;
    case 16: return type.is_signed() ? DType::int16 : DType::uint16;
    case 32: return type.is_signed() ? DType::int32 : DType::uint32;
    default: return type.is_signed() ? DType::int64 : DType::uint64;
  }
}

std::optional<DType> number_type(const parquet::ColumnDescriptor& column) {
  const parquet::LogicalType& logical = *column.logical_type();
  if (logical.is_int()) return integer_type(dynamic_cast<const parquet::IntLogicalType&>(logical));
  if (logical.is_decimal()) return DType::float64;
  if (logical.is_float16()) return DType::float16;
  if (!logical.is_none()) return std::nullopt;
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN: return DType::boolean;
    case parquet::Type::INT32: return DType::int32;
    case parquet::Type::INT64: return DType::int64;
    case parquet::Type::FLOAT: return DType::float32;
    case parquet::Type::DOUBLE: return DType::float64;
    default: return std::nullopt;
  }
}

Column column_from(const parquet::ColumnDescriptor& leaf) {
  std::vector<const parquet::schema::Node*> path;
  for (const auto* node = leaf.schema_node().get(); node->parent() != nullptr;
       node = node->parent()) {
    path.insert(path.begin(), node);
  }
  const auto dtype = number_type(leaf);
  const bool is_text =
      leaf.physical_type() == parquet::Type::BYTE_ARRAY && leaf.max_repetition_level() == 0;
  Column column{"",
                dtype     ? Column::Holds::numbers
                : is_text ? Column::Holds::texts
                          : Column::Holds::other,
                dtype.value_or(DType::uint8), 0, leaf.max_definition_level()};
  std::int16_t level = 0;
  for (size_t i = 0; i < path.size() && !column.is_list(); ++i) {
    if (!path[i]->is_required()) ++level;
    if (path[i]->is_repeated()) column.item_level = level;
    // A list goes by its own name, and not by those of the nodes within it.
    const bool is_inside_list =
        i > 0 && path[i]->is_repeated() && path[i - 1]->logical_type()->is_list();
    if (!is_inside_list) column.name += (i > 0 ? "." : "") + path[i]->name();
    const bool holds_records =
        path[i]->is_repeated() && path[i]->is_group() &&
        (i + 2 < path.size() ||
         static_cast<const parquet::schema::GroupNode*>(path[i])->field_count() > 1);
    if (holds_records) column.holds = Column::Holds::other;
  }
  if (leaf.max_repetition_level() > 1) column.holds = Column::Holds::other;
  return column;
}

std::int64_t nanoseconds_in(arrow::TimeUnit::type unit) {
  constexpr std::array<std::int64_t, 4> nanoseconds{1'000'000'000, 1'000'000, 1000, 1};
  return nanoseconds.at(static_cast<size_t>(unit));
}

/// Parquet has no type for durations or periods. Only Arrow's own schema tells them from integers.
void note_times(const parquet::ColumnDescriptor& leaf, const arrow::Field& field, Column& column) {
  if (leaf.physical_type() != parquet::Type::INT64 && leaf.physical_type() != parquet::Type::INT32)
    return;
  const arrow::DataType& type = *field.type();
  if (const auto* duration = dynamic_cast<const arrow::DurationType*>(&type)) {
    if (column.holds == Column::Holds::numbers) column.holds = Column::Holds::durations;
    column.tick_nanoseconds = nanoseconds_in(duration->unit());
    return;
  }
  if (const auto* stamp = dynamic_cast<const arrow::TimestampType*>(&type)) {
    column.tick_nanoseconds = nanoseconds_in(stamp->unit());
    column.is_utc = !stamp->timezone().empty();
  } else if (type.id() == arrow::Type::DATE32) {
    column.tick_nanoseconds = 86'400 * nanoseconds_in(arrow::TimeUnit::SECOND);
  } else if (!field.metadata() ||
             field.metadata()->Get("ARROW:extension:name").ValueOr("") != "pandas.period") {
    return;
  }
  column.holds = Column::Holds::dates;
  column.dtype = leaf.physical_type() == parquet::Type::INT64 ? DType::int64 : DType::int32;
}

/// The values of such a tensor are not stored in the order in which Arrow gives them.
bool is_in_permuted_tensor(const parquet::arrow::SchemaManifest& fields,
                           const parquet::arrow::SchemaField& leaf) {
  const parquet::arrow::SchemaField* list = fields.GetParent(&leaf);
  if (list == nullptr) return false;
  const auto* tensor =
      dynamic_cast<const arrow::extension::FixedShapeTensorType*>(list->field->type().get());
  return tensor != nullptr && !std::ranges::is_sorted(tensor->permutation());
}

/// Whether float64 lacks this whole number.
bool is_rounded(const arrow::Decimal256& number, double nearest) {
  return std::abs(nearest) >= 0x1p53 &&
         number.ToIntegerString() + ".000000" != std::to_string(nearest);
}

double decimal_value(const arrow::Decimal256& number, int scale) {
  // By way of its digits, so that it is rounded once, as the same number in text is.
  return std::strtod((number.ToIntegerString() + 'e' + std::to_string(-scale)).c_str(), nullptr);
}

/// Parquet stores every short integer in 32 bits.
template <class Wide, class Narrow>
void narrow_each(const Wide* from, size_t count, Narrow* to) {
  for (size_t i = 0; i < count; ++i) to[i] = static_cast<Narrow>(from[i]);
}

template <class Type>
class TypedCursor final : public Cursor {
 public:
  using Physical = typename Type::c_type;

  TypedCursor(std::shared_ptr<parquet::ColumnReader> reader, const Column& column, size_t skipped)
      : owner_(std::move(reader)),
        reader_(static_cast<parquet::TypedColumnReader<Type>&>(*owner_)),
        column_(column) {
    while (skipped > 0) skipped -= read_physical(std::min<size_t>(skipped, 8192));
  }

  const Entries& read(size_t most) override {
    read_physical(most);
    entries_.values.resize(std::max(entries_.values.size(), entries_.present * sizeof(double)));
    convert(reinterpret_cast<const Physical*>(physical_.data()), entries_.present);
    return entries_;
  }

 private:
  size_t read_physical(size_t most) {
    entries_.definitions.resize(most);
    entries_.repetitions.resize(most);
    physical_.resize(std::max(physical_.size(), most * sizeof(Physical)));
    int64_t present = 0;
    entries_.count = static_cast<size_t>(reader_.ReadBatch(
        static_cast<int64_t>(most), entries_.definitions.data(), entries_.repetitions.data(),
        reinterpret_cast<Physical*>(physical_.data()), &present));
    entries_.present = static_cast<size_t>(present);
    if (entries_.count == 0) throw parquet::ParquetException("a column ends too soon");
    return entries_.count;
  }

  [[nodiscard]] std::string_view bytes_of(const Physical& value) const {
    if constexpr (std::is_same_v<Physical, parquet::ByteArray>) {
      return {reinterpret_cast<const char*>(value.ptr), value.len};
    } else {
      return {reinterpret_cast<const char*>(value.ptr),
              static_cast<size_t>(reader_.descr()->type_length())};
    }
  }

  [[nodiscard]] arrow::Decimal256 unscaled(const Physical& value) const {
    if constexpr (std::is_arithmetic_v<Physical>) {
      return static_cast<int64_t>(value);
    } else {
      const std::string_view bytes = bytes_of(value);
      PARQUET_ASSIGN_OR_THROW(auto number, arrow::Decimal256::FromBigEndian(
                                               reinterpret_cast<const uint8_t*>(bytes.data()),
                                               static_cast<int32_t>(bytes.size())));
      return number;
    }
  }

  void convert(const Physical* from, size_t count) {
    std::byte* to = entries_.values.data();
    if (reader_.descr()->logical_type()->is_decimal()) {
      for (size_t i = 0; i < count; ++i) {
        const arrow::Decimal256 digits = unscaled(from[i]);
        const int scale = reader_.descr()->type_scale();
        const double value = reinterpret_cast<double*>(to)[i] = decimal_value(digits, scale);
        entries_.has_rounded_integers |= scale == 0 && is_rounded(digits, value);
      }
    } else if constexpr (!std::is_arithmetic_v<Physical>) {
      entries_.texts.clear();
      for (size_t i = 0; i < count; ++i) {
        if (column_.holds == Column::Holds::texts) entries_.texts.emplace_back(bytes_of(from[i]));
        if (column_.dtype == DType::float16) std::memcpy(to + 2 * i, from[i].ptr, 2);
      }
    } else if (column_.dtype == DType::int8 || column_.dtype == DType::uint8) {
      narrow_each(from, count, reinterpret_cast<std::uint8_t*>(to));
    } else if (column_.dtype == DType::int16 || column_.dtype == DType::uint16) {
      narrow_each(from, count, reinterpret_cast<std::uint16_t*>(to));
    } else {
      entries_.values.swap(physical_);
    }
  }

  std::shared_ptr<parquet::ColumnReader> owner_;
  parquet::TypedColumnReader<Type>& reader_;
  const Column& column_;
  std::vector<std::byte> physical_;
  Entries entries_;
};

class ArrowTable final : public Table {
 public:
  explicit ArrowTable(int descriptor) : descriptor_(descriptor), properties_(page_pool()) {
    PARQUET_ASSIGN_OR_THROW(const auto file,
                            arrow::io::ReadableFile::Open(duplicate(descriptor), page_pool()));
    PARQUET_ASSIGN_OR_THROW(const int64_t bytes, file->GetSize());
    file_bytes_ = static_cast<size_t>(bytes);
    properties_.set_page_checksum_verification(true);
    metadata_ = parquet::ParquetFileReader::Open(file, properties_)->metadata();
    // Where Arrow has no type for some column, the others can still be read by Parquet's types.
    parquet::arrow::SchemaManifest fields;
    const bool has_fields =
        parquet::arrow::SchemaManifest::Make(metadata_->schema(), metadata_->key_value_metadata(),
                                             parquet::ArrowReaderProperties(), &fields)
            .ok();
    for (int i = 0; i < metadata_->num_columns(); ++i) {
      const parquet::ColumnDescriptor& leaf = *metadata_->schema()->Column(i);
      Column& column = columns.emplace_back(column_from(leaf));
      if (!has_fields) continue;
      const parquet::arrow::SchemaField& field = *fields.column_index_to_field.at(i);
      note_times(leaf, *field.field, column);
      const auto* categories =
          dynamic_cast<const arrow::DictionaryType*>(field.field->type().get());
      column.is_ordered = categories != nullptr && categories->ordered();
      if (is_in_permuted_tensor(fields, field)) column.holds = Column::Holds::other;
    }
    for (int i = 0; i < metadata_->num_row_groups(); ++i) {
      group_rows.push_back(static_cast<size_t>(metadata_->RowGroup(i)->num_rows()));
    }
    if (const auto& pairs = metadata_->key_value_metadata())
      pandas_metadata = pairs->Get("pandas").ValueOr("");
  }

  [[nodiscard]] size_t entries_in(size_t group, size_t column) const override {
    return static_cast<size_t>(chunk_of(group, column)->num_values());
  }

  [[nodiscard]] std::optional<size_t> nulls_in(size_t group, size_t column) const override {
    if (columns[column].value_level == 0) return 0;
    const auto statistics = chunk_of(group, column)->statistics();
    if (!statistics || !statistics->HasNullCount()) return std::nullopt;
    return static_cast<size_t>(statistics->null_count());
  }

  [[nodiscard]] size_t most_entries_in_a_page(size_t group, size_t column) const override {
    size_t most = 0;
    for (const Page& page : pages_of(group, column)) most = std::max(most, page.entries.count);
    return most;
  }

  [[nodiscard]] std::unique_ptr<Cursor> cursor(size_t group, size_t column,
                                               size_t first_entry) const override {
    const size_t start = start_of(group, column);
    Page page{start, {0, 0}};
    Range dictionary;
    if (first_entry > 0) {
      const std::vector<Page>& pages = pages_of(group, column);
      const auto found = std::ranges::upper_bound(pages, first_entry, {},
                                                  [](const Page& it) { return it.entries.end(); });
      if (found == pages.end()) throw parquet::ParquetException("a column ends too soon");
      page = *found;
      dictionary = {start, pages.front().offset - start};
    }
    const auto stream = std::make_shared<PageStream>(descriptor_, dictionary,
                                                     Range{page.offset, file_bytes_ - page.offset});
    const parquet::ColumnDescriptor* leaf = metadata_->schema()->Column(static_cast<int>(column));
    auto reader = parquet::ColumnReader::Make(
        leaf, page_reader(stream, group, column, entries_in(group, column) - page.entries.first),
        page_pool());
    const auto make = [&]<class Type>(Type) -> std::unique_ptr<Cursor> {
      return std::make_unique<TypedCursor<Type>>(std::move(reader), columns[column],
                                                 first_entry - page.entries.first);
    };
    switch (leaf->physical_type()) {
      case parquet::Type::BOOLEAN: return make(parquet::BooleanType{});
      case parquet::Type::INT32: return make(parquet::Int32Type{});
      case parquet::Type::INT64: return make(parquet::Int64Type{});
      case parquet::Type::FLOAT: return make(parquet::FloatType{});
      case parquet::Type::DOUBLE: return make(parquet::DoubleType{});
      case parquet::Type::BYTE_ARRAY: return make(parquet::ByteArrayType{});
      case parquet::Type::FIXED_LEN_BYTE_ARRAY: return make(parquet::FLBAType{});
      default: throw parquet::ParquetException("a column is of an unknown type");
    }
  }

 private:
  struct Page {
    size_t offset;
    Range entries;
  };
  struct PageList {
    std::mutex mutex;
    std::vector<Page> pages;
  };

  [[nodiscard]] std::unique_ptr<parquet::ColumnChunkMetaData> chunk_of(size_t group,
                                                                       size_t column) const {
    return metadata_->RowGroup(static_cast<int>(group))->ColumnChunk(static_cast<int>(column));
  }

  [[nodiscard]] size_t start_of(size_t group, size_t column) const {
    const auto chunk = chunk_of(group, column);
    int64_t start = chunk->data_page_offset();
    if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0)
      start = std::min(start, chunk->dictionary_page_offset());
    if (static_cast<size_t>(start) > file_bytes_ || !chunk->file_path().empty()) {
      throw parquet::ParquetException("a column lies outside the file");
    }
    return static_cast<size_t>(start);
  }

  [[nodiscard]] std::unique_ptr<parquet::PageReader> page_reader(
      const std::shared_ptr<PageStream>& stream, size_t group, size_t column,
      size_t entries) const {
    const bool always_compressed = metadata_->writer_version().VersionLt(
        parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
    return parquet::PageReader::Open(stream, static_cast<int64_t>(entries),
                                     chunk_of(group, column)->compression(), properties_,
#if ARROW_VERSION_MAJOR >= 25
                                     *metadata_->schema()->Column(static_cast<int>(column)),
#endif
                                     always_compressed);
  }

  /// Found on first use, from their headers alone.
  [[nodiscard]] const std::vector<Page>& pages_of(size_t group, size_t column) const {
    std::unique_lock lock(mutex_);
    PageList& list = page_lists_[{group, column}];
    lock.unlock();
    const std::lock_guard finding(list.mutex);
    if (!list.pages.empty()) return list.pages;

    const size_t start = start_of(group, column);
    const auto stream =
        std::make_shared<PageStream>(descriptor_, Range{}, Range{start, file_bytes_ - start});
    const auto reader = page_reader(stream, group, column, entries_in(group, column));
    std::vector<Page> pages;
    reader->set_data_page_filter([&](const parquet::DataPageStats& page) {
      pages.push_back(
          {stream->header_offset(),
           {pages.empty() ? 0 : pages.back().entries.end(), static_cast<size_t>(page.num_values)}});
      stream->expect_skip();
      return true;
    });
    while (reader->NextPage()) {
    }
    return list.pages = std::move(pages);
  }

  int descriptor_;
  size_t file_bytes_ = 0;
  parquet::ReaderProperties properties_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  mutable std::mutex mutex_;
  mutable std::map<std::pair<size_t, size_t>, PageList> page_lists_;
};

}  // namespace

std::unique_ptr<Table> open_table(int descriptor) {
  return std::make_unique<ArrowTable>(descriptor);
}

}  // namespace gpubatch::io::parquet_module
