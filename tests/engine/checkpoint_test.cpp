#include "engine/checkpoint/checkpoint_timer.hpp"
#include "engine/checkpoint/state_file.hpp"
#include "io/output/running_checksum.hpp"
#include "support/errors.hpp"
#include "support/folder.hpp"

namespace gpubatch::engine {
namespace {

TEST(StateFile, Format1StillOpens) {
  const std::string stored(
      "gpubatch state\n\0"
      "\1\0\0\0\0\0\0\0"
      "\2\0\0\0\0\0\0\0"
      "{}"
      "xyz"
      "\x2b\x12\x57\x03\x10\x87\x37\xb9",
      45);
  const test::Folder folder;
  folder.write("state", stored);
  StateFile state(folder / "state");
  std::string block(3, ' ');
  state.read_next(std::as_writable_bytes(std::span(block)));
  EXPECT_EQ(state.text() + block, "{}xyz");
  StateFile::write(folder / "again", "{}", {std::as_bytes(std::span(block))});
  EXPECT_EQ(state.format(), 1U);
  EXPECT_EQ(StateFile(folder / "again").format(), 3U);

  for (size_t i = 0; i < stored.size(); ++i) {
    std::string flipped = stored;
    flipped[i] ^= 4;
    folder.write("state", flipped);
    EXPECT_REFUSED(StateFile(folder / "state"), "damaged") << i;
    folder.write("state", stored.substr(0, i));
    EXPECT_REFUSED(StateFile(folder / "state"), "damaged") << i;
  }
}

TEST(RunningChecksum, KeepsItsValueHoweverElementsArrive) {
  const std::vector<std::uint32_t> values{5, 0, 0, 7};
  const auto* bytes = reinterpret_cast<const std::byte*>(values.data());
  io::RunningChecksum checksum;
  checksum.add({3, 1}, 4, bytes + 12);
  checksum.add({0, 3}, 4, bytes);
  EXPECT_EQ(checksum.value(), 0xe9cc6f5f8072c597U);
}

TEST(CheckpointTimer, LeavesRoomToSaveBeforeTheLimit) {
  CheckpointTimer timer(600, 3600);
  EXPECT_FALSE(timer.save_is_due(590, 5));
  EXPECT_TRUE(timer.save_is_due(596, 5));
  EXPECT_FALSE(timer.must_stop(3500, 1));
  timer.note_save(596, 656);
  EXPECT_FALSE(timer.save_is_due(1200, 5));
  EXPECT_TRUE(timer.must_stop(3500, 1)) << "a save takes a minute";
  EXPECT_EQ(timer.longest_round(3470), 5);
}

}  // namespace
}  // namespace gpubatch::engine
