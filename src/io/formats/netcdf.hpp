#pragma once

#include <array>

#include "core/dtype.hpp"

// The numbers in the header of a classic NetCDF file.
namespace gpubatch::io::netcdf {

inline constexpr size_t dimensions_tag = 10;
inline constexpr size_t variables_tag = 11;
inline constexpr size_t attributes_tag = 12;

inline constexpr size_t text_type = 2;
/// The types by their codes, which start at 1. Those after float64 are only in version 5.
inline constexpr std::array types{DType::int8,    DType::uint8,   DType::int16, DType::int32,
                                  DType::float32, DType::float64, DType::uint8, DType::uint16,
                                  DType::uint32,  DType::int64,   DType::uint64};

}  // namespace gpubatch::io::netcdf
