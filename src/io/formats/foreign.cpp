#include "io/formats/foreign.hpp"

#include <fmt/format.h>

#include <array>

#include "core/error.hpp"

namespace gpubatch::io {
namespace {

using namespace std::string_view_literals;

struct Signature {
  size_t offset;
  std::string_view bytes;
  std::string_view what;
  /// Whether plain numbers follow a header, which --offset may pass over.
  bool has_plain_values = false;
};

constexpr std::array signatures{
    Signature{0, "PK\3\4", "a zip archive, as workbooks and PyTorch's files are", true},
    Signature{0, "\xd0\xcf\x11\xe0\xa1\xb1", "a workbook; save its sheet as CSV"},
    Signature{4, "1AY&SY", "compressed by bzip2; unpack it first"},
    Signature{0,
              "\xfd"
              "7zXZ",
              "compressed by xz; unpack it first"},
    Signature{0, "\x04\x22\x4d\x18", "compressed by LZ4; unpack it first"},
    Signature{0, "7z\xbc\xaf\x27\x1c", "a 7-Zip archive; unpack it first"},
    Signature{257, "ustar", "a tar archive; unpack it first", true},
    Signature{0, "ARROW1\0\0"sv, "an Arrow or Feather file; save it as Parquet", true},
    Signature{8, "DUCK", "a DuckDB database; export its table as Parquet"},
    Signature{0, "X\n\0\0\0\2\0"sv, "an R object; save it as Parquet or CSV"},
    Signature{0, "X\n\0\0\0\3\0"sv, "an R object; save it as Parquet or CSV"},
    Signature{0, "RDX2\n", "an R workspace; save its table as Parquet or CSV"},
    Signature{0, "RDX3\n", "an R workspace; save its table as Parquet or CSV"},
    Signature{0, "<stata_dta>", "a Stata file; save it as Parquet or CSV"},
    Signature{12, "\xc2\xea\x81\x60\xb3\x14\x11\xcf", "a SAS file; save it as Parquet or CSV"},
    Signature{0, "$FL2@(#)", "an SPSS file; save it as Parquet or CSV"},
    Signature{0, "Obj\1", "an Avro file; save it as Parquet"},
    Signature{0, "PARE", "an encrypted Parquet file"},
    Signature{0, "SQLite format 3", "an SQLite database"},
    Signature{0, "MATLAB 5.0", "an older MATLAB file; save it with -v7.3", true},
    Signature{0, "\x0e\3\x13\1", "an HDF4 file; h4toh5 converts it", true},
    Signature{0, "GRIB", "a GRIB file; convert it to NetCDF"},
    Signature{0, "GGUF", "a GGUF file; save its tensor as safetensors", true},
    Signature{0, "SIMPLE  =", "a FITS file, whose numbers are big-endian", true},
    Signature{0, "NRRD000", "an NRRD file", true},
    Signature{344, "n+1\0"sv, "a NIfTI file", true},
    Signature{128, "DICM", "a DICOM file", true},
    Signature{0, "\x89PNG", "a PNG picture"},
    Signature{0, "\xff\xd8\xff\xe0", "a JPEG picture"},
    Signature{0, "\xff\xd8\xff\xe1", "a JPEG picture"},
    Signature{0, "II*\0"sv, "a TIFF picture", true},
    Signature{0, "MM\0*"sv, "a TIFF picture", true},
    Signature{8, "WAVEfmt ", "a WAV sound", true},
    Signature{0, "%PDF-", "a PDF document"},
    Signature{0, "\x80\2\x8a\x0a\x6c\xfc\x9c\x46", "a PyTorch file; save it as safetensors", true}};

/// Protocols 4 and 5 begin with the length of a frame.
bool is_pickle(const Source& source) {
  const std::string_view head = source.head;
  const bool is_framed = (head.starts_with("\x80\4\x95") || head.starts_with("\x80\5\x95")) &&
                         head.size() > 11 && head.substr(7, 4) == "\0\0\0\0"sv;
  return is_framed || (head.starts_with('\x80') && source.is_named({".pkl", ".pickle", ".joblib"}));
}

/// Three letters begin it, and end it but for a byte.
bool is_orc(const Source& source) {
  return source.head.size() > 7 && source.head.starts_with("ORC") &&
         source.file->read_text(source.file->stamp().bytes - 4, 3) == "ORC";
}

/// Its messages begin with a mark and their length, and the last is empty.
bool is_arrow_stream(const Source& source) {
  constexpr std::string_view last = "\xff\xff\xff\xff\0\0\0\0"sv;
  const std::string_view head = source.head;
  return head.size() > 100 && head.starts_with(last.substr(0, 4)) && head[4] % 8 == 0 &&
         (head.substr(8, 4) == "\x10\0\0\0"sv || head.substr(8, 4) == "\4\0\0\0"sv) &&
         source.file->read_text(source.file->stamp().bytes - last.size(), last.size()) == last;
}

/// The length of the header, if the file is in MNIST's IDX format and holds bytes.
size_t idx_header_bytes(const Source& source) {
  const std::string_view head = source.head;
  if (!head.starts_with("\0\0\x08"sv) || head.size() < 20 || head[3] < 1 || head[3] > 4) return 0;
  const size_t header = 4 + 4 * static_cast<size_t>(head[3]);
  size_t elements = 1;
  for (size_t at = 4; at < header; at += 4) {
    size_t length = 0;
    for (const char byte : head.substr(at, 4))
      length = 256 * length + static_cast<unsigned char>(byte);
    elements *= length;
  }
  return header + elements == source.file->stamp().bytes ? header : 0;
}

}  // namespace

void refuse_foreign(const Source& source) {
  const auto refuse = [&](std::string_view what) {
    const bool wants_bytes = source.options.dtype.has_value();
    throw InputError(fmt::format("{} is {}{}", source.path, what,
                                 wants_bytes ? "; --raw reads its bytes as numbers even so" : ""));
  };
  if (source.is_named({".xls", ".xlsx", ".ods"})) refuse("a workbook; save its sheet as CSV");
  if (source.is_named({".bz2", ".xz", ".zip"})) refuse("compressed or an archive; unpack it first");
  const bool skips_header = source.options.offset > 0;
  const bool is_text = source.is_named({".csv", ".tsv", ".tab", ".txt", ".hex"}) &&
                       source.head.find('\0') == std::string::npos;
  for (const Signature& signature : signatures) {
    if (is_text || (skips_header && signature.has_plain_values)) continue;
    if (source.head.size() > signature.offset &&
        std::string_view(source.head).substr(signature.offset).starts_with(signature.bytes)) {
      refuse(signature.what);
    }
  }
  if (source.is_named({".dta"}) && source.head.find("\2\1\0"sv) == 1)
    refuse("a Stata file; save it as Parquet or CSV");
  if (!skips_header && is_arrow_stream(source)) refuse("an Arrow stream; save it as Parquet");
  if (is_orc(source)) refuse("an ORC file; save it as Parquet");
  if (source.head.starts_with("%%MatrixMarket") && source.options.text.skip_rows == 0) {
    throw InputError(source.path +
                     " is a Matrix Market file, which lists the entries of a sparse or dense "
                     "matrix; save it as an array, or give --skip-rows to read that list");
  }
  if (!skips_header && is_pickle(source)) refuse("a Python pickle; save its array with numpy.save");
  if (const size_t header = idx_header_bytes(source); header > 0 && !skips_header) {
    refuse(fmt::format("an IDX file; give --dtype uint8 --offset {} and its --shape", header));
  }
  for (const auto& [is_so_named, what] :
       {std::pair{source.is_named({".npy"}), "an .npy file"},
        std::pair{source.is_named({".npz"}), "an .npz file"},
        std::pair{source.is_named({".nc", ".nc4"}), "a NetCDF file"},
        std::pair{source.is_named({".h5", ".hdf5", ".h5ad"}), "an HDF5 file"},
        std::pair{source.is_named({".parquet"}), "a Parquet file"}}) {
    if (is_so_named) throw InputError(fmt::format("{} does not begin like {}", source.path, what));
  }
}

}  // namespace gpubatch::io
