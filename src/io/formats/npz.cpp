// A zip archive of .npy files. Zip libraries only stream a member; its offset, from the archive's
// directory, lets all threads and ranks read one that is not compressed.

#include <zlib.h>

#include <algorithm>
#include <map>

#include "core/thread_pool.hpp"
#include "io/formats/byte_cursor.hpp"
#include "io/formats/members.hpp"
#include "io/formats/npy.hpp"

namespace gpubatch::io {
namespace {

struct ZipMember {
  std::string name;
  bool is_encrypted;
  size_t method;
  size_t crc;
  size_t packed_bytes;
  size_t bytes;
  size_t header_offset;
};

/// The number of members, and where the directory begins.
std::pair<size_t, size_t> find_zip_directory(const SourceFile& source) {
  const size_t size = source.file->stamp().bytes;
  const size_t tail_offset = size - std::min(size, 65 * kib);
  const std::string tail = source.file->read_text(tail_offset, size);
  const size_t found = tail.rfind("PK\5\6");
  ByteCursor end(source, found == std::string::npos ? size : tail_offset + found);
  constexpr size_t locator_bytes = 20;
  end.skip(10);
  if (found < locator_bytes || tail.substr(found - locator_bytes, 4) != "PK\6\7") {
    const size_t members = end.little_endian(2);
    end.skip(4);
    return {members, end.little_endian(4)};
  }
  ByteCursor end64(source, ByteCursor(source, tail_offset + found - 12).little_endian(8));
  if (end64.take(4) != "PK\6\6") end64.refuse();
  end64.skip(28);
  const size_t members = end64.little_endian(8);
  end64.skip(8);
  return {members, end64.little_endian(8)};
}

ZipMember read_zip_member(ByteCursor& cursor) {
  if (cursor.take(4) != "PK\1\2") cursor.refuse();
  ZipMember member{};
  cursor.skip(4);
  member.is_encrypted = cursor.little_endian(2) % 2 == 1;
  member.method = cursor.little_endian(2);
  cursor.skip(4);
  for (size_t* field : {&member.crc, &member.packed_bytes, &member.bytes})
    *field = cursor.little_endian(4);
  const size_t name_bytes = cursor.little_endian(2);
  const size_t extra_bytes = cursor.little_endian(2);
  const size_t comment_bytes = cursor.little_endian(2);
  cursor.skip(8);
  member.header_offset = cursor.little_endian(4);
  member.name = cursor.take(name_bytes);
  const size_t extras_end = cursor.offset() + extra_bytes;
  while (cursor.offset() + 4 <= extras_end) {
    const bool is_zip64 = cursor.little_endian(2) == 1;
    const size_t length = cursor.little_endian(2);
    const size_t end = cursor.offset() + length;
    for (size_t* field : {&member.bytes, &member.packed_bytes, &member.header_offset}) {
      if (is_zip64 && *field == UINT32_MAX) *field = cursor.little_endian(8);
    }
    cursor.skip(end - cursor.offset());
  }
  cursor.skip(extras_end - cursor.offset() + comment_bytes);
  return member;
}

Range bytes_of_member(const SourceFile& source, const ZipMember& member) {
  ByteCursor header(source, member.header_offset);
  if (header.take(4) != "PK\3\4") header.refuse();
  header.skip(22);
  const size_t name_bytes = header.little_endian(2);
  header.skip(header.little_endian(2) + name_bytes);
  const Range bytes{header.offset(), member.packed_bytes};
  header.skip(bytes.count);
  return bytes;
}

void require_crc(const SourceFile& source, Range bytes, size_t expected) {
  const Split parts{bytes, 16 * mib};
  std::vector<uLong> crcs(parts.parts());
  ThreadPool(std::min(source.options.threads, crcs.size()))
      .for_each(crcs.size(), [&](size_t i, size_t) {
        const Split blocks{parts[i], 128 * kib};
        std::vector<std::byte> block(blocks[0].count);
        for (size_t j = 0; j < blocks.parts(); ++j) {
          source.file->read(blocks[j].first, std::span(block).first(blocks[j].count));
          crcs[i] = crc32_z(crcs[i], reinterpret_cast<const Bytef*>(block.data()), blocks[j].count);
        }
      });
  uLong crc = 0;
  for (size_t i = 0; i < crcs.size(); ++i)
    crc = crc32_combine(crc, crcs[i], static_cast<z_off_t>(parts[i].count));
  if (crc != expected) source.refuse("it is damaged: its checksum is wrong");
}

ArrayFile describe_npz(const SourceFile& archive) {
  const auto [count, directory] = find_zip_directory(archive);
  ByteCursor cursor(archive, directory);
  std::map<std::string, ZipMember> members;
  std::vector<std::string> names;
  for (size_t i = 0; i < count; ++i) {
    const ZipMember member = read_zip_member(cursor);
    if (!member.name.ends_with(".npy")) continue;
    // A member that was written again hides the earlier one, as it does from NumPy.
    const std::string name = member.name.substr(0, member.name.size() - 4);
    if (members.insert_or_assign(name, member).second) names.push_back(name);
  }
  if (archive.member.empty() && are_sparse_parts(names)) refuse_sparse(archive);
  const std::string name = choose_member(archive, names, names);
  const ZipMember& member = members.at(name);
  const SourceFile source = with_member(archive, name);
  if (name == "data" && are_sparse_parts(names)) require_sparse_values_wanted(source);
  if (member.is_encrypted || (member.method != 0 && member.method != Z_DEFLATED)) {
    source.refuse("it is encrypted, or compressed in a way that NumPy does not write");
  }

  const Range bytes = bytes_of_member(source, member);
  ArrayFile array;
  if (member.method == Z_DEFLATED) {
    const Wrapping wrapping{Wrapping::Kind::deflate, bytes, member.bytes,
                            static_cast<std::uint32_t>(member.crc)};
    array = describe_wrapped_npy(source, unwrap_head(*source.file, wrapping, longest_npy_header),
                                 wrapping);
  } else {
    array = describe_npy(
        source, source.file->read_text(bytes.first, std::min(bytes.count, longest_npy_header)),
        bytes);
    require_crc(source, bytes, member.crc);
  }
  return array;
}

bool is_npz(const SourceFile& source) {
  return source.head.starts_with("PK") &&
         (source.is_named({".npz"}) ||
          (source.head.starts_with("PK\3\4") && source.head.find(".npy", 30) < 300));
}

}  // namespace

const Format npz_format{
    .name = "npz", .recognises = is_npz, .describe = describe_npz, .is_container = true};

}  // namespace gpubatch::io
