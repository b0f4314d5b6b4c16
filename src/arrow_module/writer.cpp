#include <arrow/io/file.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include "arrow_module/module.hpp"

namespace gpubatch::io::parquet_module {
namespace {

using parquet::LogicalType;
using parquet::Repetition;
using parquet::schema::GroupNode;
using parquet::schema::NodePtr;
using parquet::schema::PrimitiveNode;

NodePtr leaf_for(const std::string& name, const Column& column) {
  const auto leaf = [&](const std::shared_ptr<const LogicalType>& logical,
                        parquet::Type::type physical, int bytes = -1) {
    return PrimitiveNode::Make(name, Repetition::REQUIRED, logical, physical, bytes);
  };
  if (column.holds == Column::Holds::texts)
    return leaf(LogicalType::String(), parquet::Type::BYTE_ARRAY);
  if (column.holds == Column::Holds::dates) {
    const auto unit =
        column.tick_nanoseconds == 1 ? LogicalType::TimeUnit::NANOS : LogicalType::TimeUnit::MICROS;
    return PrimitiveNode::Make(name, Repetition::OPTIONAL, LogicalType::Timestamp(false, unit),
                               parquet::Type::INT64);
  }
  if (column.holds == Column::Holds::long_integers)
    return leaf(LogicalType::Decimal(38, 0), parquet::Type::BYTE_ARRAY);
  if (column.dtype == DType::float16)
    return leaf(LogicalType::Float16(), parquet::Type::FIXED_LEN_BYTE_ARRAY, 2);
  return visit(column.dtype, [&]<class Stored>(Stored) {
    if constexpr (std::is_integral_v<Stored>) {
      return leaf(LogicalType::Int(8 * sizeof(Stored), std::is_signed_v<Stored>),
                  sizeof(Stored) == 8 ? parquet::Type::INT64 : parquet::Type::INT32);
    } else {
      return leaf(LogicalType::None(), sizeof(Stored) == 1   ? parquet::Type::BOOLEAN
                                       : sizeof(Stored) == 4 ? parquet::Type::FLOAT
                                                             : parquet::Type::DOUBLE);
    }
  });
}

NodePtr node_for(const Column& column) {
  if (!column.is_list()) return leaf_for(column.name, column);
  const NodePtr items =
      GroupNode::Make("list", Repetition::REPEATED, {leaf_for("element", column)});
  return GroupNode::Make(column.name, Repetition::REQUIRED, {items}, LogicalType::List());
}

class ArrowWriter final : public Writer {
 public:
  ArrowWriter(int descriptor, std::vector<Column> columns) : columns_(std::move(columns)) {
    parquet::schema::NodeVector nodes;
    for (const Column& column : columns_) nodes.push_back(node_for(column));
    PARQUET_ASSIGN_OR_THROW(file_, arrow::io::FileOutputStream::Open(duplicate(descriptor)));
    // Results are mostly floats, which neither a dictionary nor compression makes smaller.
    const auto properties =
        parquet::WriterProperties::Builder().disable_dictionary()->enable_page_checksum()->build();
    writer_ = parquet::ParquetFileWriter::Open(
        file_,
        std::static_pointer_cast<GroupNode>(GroupNode::Make("schema", Repetition::REQUIRED, nodes)),
        properties);
  }

  void begin_group() override {
    group_ = writer_->AppendRowGroup();
    next_column_ = 0;
  }

  void write_numbers(const std::byte* values, size_t rows, size_t width) override {
    const size_t count = rows * width;
    if (columns_.at(next_column_).holds == Column::Holds::dates)
      return write_dates({reinterpret_cast<const std::int64_t*>(values), count});
    visit(columns_.at(next_column_).dtype, [&]<class Stored>(Stored) {
      const auto* stored = reinterpret_cast<const Stored*>(values);
      if constexpr (std::is_same_v<Stored, Half>) {
        write<parquet::FLBAType>(count, width, [&](size_t i) {
          return parquet::FLBA(reinterpret_cast<const uint8_t*>(stored + i));
        });
      } else if constexpr (std::is_same_v<Stored, Bool>) {
        write<parquet::BooleanType>(count, width, [&](size_t i) { return stored[i].byte != 0; });
      } else if constexpr (std::is_integral_v<Stored>) {
        using Type =
            std::conditional_t<sizeof(Stored) == 8, parquet::Int64Type, parquet::Int32Type>;
        write<Type>(count, width,
                    [&](size_t i) { return static_cast<typename Type::c_type>(stored[i]); });
      } else {
        using Type =
            std::conditional_t<sizeof(Stored) == 8, parquet::DoubleType, parquet::FloatType>;
        write<Type>(count, width, [&](size_t i) { return value_of(stored[i]); });
      }
    });
  }

  void write_texts(std::span<const std::string> texts) override {
    write<parquet::ByteArrayType>(texts.size(), 1,
                                  [&](size_t i) { return parquet::ByteArray(texts[i]); });
  }

  void finish() override {
    writer_->Close();
    PARQUET_THROW_NOT_OK(file_->Close());
  }

 private:
  /// NumPy's NaT becomes a null.
  void write_dates(std::span<const std::int64_t> ticks) {
    std::vector<std::int16_t> definitions;
    std::vector<std::int64_t> present;
    for (const std::int64_t tick : ticks) {
      definitions.push_back(tick == INT64_MIN ? 0 : 1);
      if (tick != INT64_MIN) present.push_back(tick);
    }
    ++next_column_;
    static_cast<parquet::Int64Writer&>(*group_->NextColumn())
        .WriteBatch(std::ssize(ticks), definitions.data(), nullptr, present.data());
  }

  template <class Type, class ValueAt>
  void write(size_t count, size_t width, const ValueAt& value_at) {
    const bool is_list = columns_.at(next_column_++).is_list();
    auto& column = static_cast<parquet::TypedColumnWriter<Type>&>(*group_->NextColumn());
    constexpr size_t batch = 4096;
    std::array<typename Type::c_type, batch> values{};
    std::array<std::int16_t, batch> repetitions{};
    std::array<std::int16_t, batch> definitions{};
    definitions.fill(1);
    for (size_t first = 0; first < count; first += batch) {
      const size_t length = std::min(batch, count - first);
      for (size_t i = 0; i < length; ++i) {
        values[i] = value_at(first + i);
        repetitions[i] = is_list && (first + i) % width != 0 ? 1 : 0;
      }
      column.WriteBatch(static_cast<int64_t>(length), definitions.data(), repetitions.data(),
                        values.data());
    }
  }

  std::vector<Column> columns_;
  std::shared_ptr<arrow::io::FileOutputStream> file_;
  std::unique_ptr<parquet::ParquetFileWriter> writer_;
  parquet::RowGroupWriter* group_ = nullptr;
  size_t next_column_ = 0;
};

}  // namespace

std::unique_ptr<Writer> create_writer(int descriptor, const std::vector<Column>& columns) {
  return std::make_unique<ArrowWriter>(descriptor, columns);
}

}  // namespace gpubatch::io::parquet_module
