#pragma once

#include "io/formats/parquet_module.hpp"

namespace gpubatch::io::parquet_module {

std::unique_ptr<Table> open_table(int descriptor);
std::unique_ptr<Writer> create_writer(int descriptor, const std::vector<Column>& columns);

/// A copy for Arrow, which closes what it is given.
int duplicate(int descriptor);

}  // namespace gpubatch::io::parquet_module
