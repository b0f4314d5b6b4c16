#include "engine/exchange/shared_arrays.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "mpi/agreement.hpp"

namespace gpubatch::engine {
namespace {

/// How a rank on rank 0's host reaches a file that may have no name.
struct OpenFile {
  pid_t process = 0;
  int descriptor = -1;
  dev_t device = 0;
  ino_t inode = 0;

  static OpenFile of(const File& file) {
    struct stat status {};
    if (fstat(file.descriptor(), &status) != 0) return {};
    return {getpid(), file.descriptor(), status.st_dev, status.st_ino};
  }

  /// Empty where that process is not to be seen, as from another container.
  [[nodiscard]] std::string path() const {
    const std::string path = fmt::format("/proc/{}/fd/{}", process, descriptor);
    struct stat status {};
    const bool is_same =
        stat(path.c_str(), &status) == 0 && status.st_dev == device && status.st_ino == inode;
    return is_same ? path : "";
  }
};

void restore(const io::ElementFile& saved, const Slice& slice, Intermediate& intermediate) {
  const size_t size = size_of(intermediate.dtype());
  const Split pieces{{0, slice.size()}, 256 * kib / size};
  std::vector<std::byte> block(pieces[0].count * size);
  for (size_t i = 0; i < pieces.parts(); ++i) {
    for_each_run({slice, pieces[i]}, intermediate.dtype(),
                 [&](Range elements, size_t offset) { saved.read(elements, &block[offset]); });
    intermediate.write_piece({slice, pieces[i]}, block.data());
  }
}

}  // namespace

SharedArrays::SharedArrays(const mpi::Communicator& ranks, const Job& job,
                           const std::vector<OutputSpec>& specs,
                           const std::vector<io::OutputArray*>& arrays, Store& behind,
                           size_t& bytes_written)
    : ranks_(ranks),
      job_(job),
      behind_(behind),
      bytes_written_(bytes_written),
      is_distant_(job.placement.host_leader != 0),
      shares_(specs.size()) {
  for (size_t i = 0; i < shares_.size(); ++i) {
    io::OutputArray* array = arrays.at(i);
    if (specs[i].intermediate != nullptr ? !ranks.any(array != nullptr)
                                         : !job.settings.wants(specs[i].option))
      continue;
    shares_[i].is_wanted = true;
    shares_[i].is_named = job.settings.has_file(specs[i].option);
    if (array != nullptr) shares_[i].elements = &array->elements();
    if (ranks.size() > 1) open(shares_[i], array);
  }
}

void SharedArrays::open(Share& share, io::OutputArray* array) {
  struct Invitation {
    OpenFile file;
    io::ElementFile::ElementLayout layout;
    bool stands = false;
  } invitation;
  std::string name;
  if (array != nullptr) {
    const File& file = share.elements->file();
    invitation = {OpenFile::of(file), share.elements->layout(),
                  job_.settings.distribution != Distribution::scatter};
    name = file.name();
  }
  ranks_.broadcast_bytes(std::as_writable_bytes(std::span(&invitation, 1)));
  if (!invitation.stands) return;
  name = ranks_.broadcast(name);
  const auto try_path = [&](const std::string& path) {
    File file(::open(path.c_str(), O_RDWR | O_CLOEXEC), name);
    if (file.descriptor() < 0) return;
    share.elements = &share.own.emplace(share.file.emplace(std::move(file)), invitation.layout);
  };
  if (array == nullptr && !is_distant_) try_path(invitation.file.path());
  if (!ranks_.any(is_distant_)) return;

  page_bytes_ = ~ranks_.minimum(~static_cast<size_t>(getpagesize()));
  const auto offer = [&](const std::filesystem::path& lent) {
    const std::string path = ranks_.broadcast(lent.empty() ? "" : absolute(lent).string());
    const io::ElementFile::ElementLayout& layout = invitation.layout;
    if (share.elements == nullptr && layout.offset % size_of(layout.dtype) == 0) try_path(path);
    share.has_distant_writers = ranks_.any(is_distant_ && share.own);
  };
  if (array != nullptr) return array->lend_name(offer);
  offer({});
}

void SharedArrays::write(size_t array, const Piece& piece, std::span<const std::byte> from) {
  Share& share = shares_.at(array);
  if (!share.is_wanted) return;
  // The rows of a tile would be little more than the ends of pages.
  const bool is_tile = piece.slice.stride != piece.slice.columns;
  if (!share.own || (is_distant_ && is_tile)) return behind_.write(array, piece, from);
  for_each_run(piece, share.own->layout().dtype, [&](Range elements, size_t offset) {
    if (is_distant_) return write_whole_pages(array, elements, from.subspan(offset));
    share.own->write(elements, &from[offset]);
  });
}

/// An NFS client writes back whole pages, so two hosts must never share one. The ragged ends go
/// through rank 0.
void SharedArrays::write_whole_pages(size_t array, Range elements,
                                     std::span<const std::byte> from) {
  io::ElementFile& file = *shares_[array].elements;
  const size_t size = size_of(file.layout().dtype);
  const size_t page = page_bytes_ / size;
  const size_t header = file.layout().offset / size;
  const Range own = shares_[array].claimed.value_or(elements);
  const auto nearest_to = [&](size_t place) {
    return std::clamp(place, header + elements.first, header + elements.end()) - header -
           elements.first;
  };
  const size_t head = nearest_to(round_up(header + own.first, page));
  const size_t body = std::max(head, nearest_to((header + own.end()) / page * page)) - head;
  if (body > 0) file.write({elements.first + head, body}, &from[head * size]);
  for (const Range end : {Range{0, head}, Range{head + body, elements.count - head - body}}) {
    if (end.count == 0) continue;
    behind_.write(array,
                  {Slice::of_elements({elements.first + end.first, end.count}), {0, end.count}},
                  from.subspan(end.first * size, end.count * size));
  }
}

void SharedArrays::recount(const Pass& pass, size_t tasks) {
  for (size_t i = 0; i < shares_.size(); ++i) {
    if (!shares_[i].is_wanted) continue;
    io::ElementFile* file = shares_[i].elements;
    const std::vector<char> has_file = ranks_.all_gather_values<char>(file != nullptr ? 1 : 0);
    const auto readers_below = [&](size_t rank) {
      return static_cast<size_t>(std::ranges::count(std::span(has_file).first(rank), 1));
    };
    mpi::together(ranks_, [&] {
      if (file == nullptr) return;
      const Range own =
          even_share({0, tasks}, readers_below(ranks_.size()), readers_below(ranks_.rank()));
      ThreadPool(job_.placement.threads).for_each(own.count, [&](size_t task, size_t) {
        const Slice slice = pass.task(own.first + task).outputs[i];
        for_each_run({slice, {0, slice.size()}}, file->layout().dtype,
                     [&](Range elements, size_t) { file->recount(elements); });
        if (Intermediate* kept = pass.arrays[i].intermediate) restore(*file, slice, *kept);
      });
    });
  }
  settle();
}

void SharedArrays::settle() {
  for (size_t i = 0; i < shares_.size() && ranks_.size() > 1; ++i) {
    Share& share = shares_[i];
    if (!share.is_wanted) continue;
    // On rank 0's host, its own sync covers everyone's writes.
    mpi::together(ranks_, [&] {
      if (is_distant_ && share.file) share.file->sync();
    });
    const auto counts =
        ranks_.all_gather_values(share.own ? share.own->take_counts() : io::ElementFile::Counts{});
    if (share.own && share.is_named) {
      const size_t bytes = share.own->bytes_written();
      bytes_written_ += bytes - std::exchange(share.bytes_settled, bytes);
    }
    mpi::on_root(ranks_, [&] {
      for (const io::ElementFile::Counts& of_rank : counts) share.elements->add(of_rank);
      if (share.has_distant_writers) share.elements->file().forget_cache();
    });
  }
}

}  // namespace gpubatch::engine
