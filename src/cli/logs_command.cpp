#include "cli/commands.hpp"

#include <fmt/format.h>

#include <set>
#include <thread>

#include "batch/run/restart.hpp"
#include "batch/run/watch.hpp"
#include "cli/target.hpp"
#include "core/text.hpp"

namespace gpubatch::cli {
namespace {

namespace fs = std::filesystem;

/// Where the last `lines` lines of a file start.
size_t start_of_tail(const File& file, size_t lines) {
  const size_t bytes = file.stamp().bytes;
  if (lines == 0) return bytes;
  if (lines >= bytes) return 0;
  // A newline at the very end starts no line.
  for (size_t end = bytes - std::min<size_t>(bytes, 1); end > 0;) {
    const size_t start = end - std::min(end, 64 * kib);
    const std::string block = file.read_text(start, end - start);
    for (size_t i = block.size(); i-- > 0;) {
      if (block[i] == '\n' && --lines == 0) return start + i + 1;
    }
    end = start;
  }
  return 0;
}

/// The logs in one folder of a run.
struct LogFolder {
  fs::path folder;
  /// Empty if the target has no other.
  std::string heading;
  size_t retries = 0;
};

/// Prints what is new in logs, under a heading whenever it turns to another folder's.
class LogPrinter {
 public:
  /// False if there is no log yet. `tail` holds for those that it has not seen before.
  bool print(const LogFolder& source, size_t tail) {
    bool has_log = print_file(source, source.folder / batch::log_file, tail);
    // PBS and Torque say why they killed a job in a file of their own, one for each try.
    for (size_t retry = 0; retry <= source.retries; ++retry) {
      has_log =
          print_file(source, source.folder / batch::scheduler_log_of_try(retry), tail) || has_log;
    }
    return has_log;
  }

 private:
  bool print_file(const LogFolder& source, const fs::path& path, size_t tail) {
    if (!stamp_of(path)) return false;
    // Opening it makes NFS ask for its size.
    const File file = File::open(path);
    const size_t bytes = file.stamp().bytes;
    size_t& offset = printed_.try_emplace(path, start_of_tail(file, tail)).first->second;
    if (bytes < offset) offset = 0;
    if (offset < bytes && std::exchange(heading_, source.heading) != source.heading) {
      print_result(fmt::format("{}==> {} <==\n", is_in_a_line_ ? "\n" : "", source.heading));
    }
    while (offset < bytes) {
      const std::string text = file.read_text(offset, std::min(mib, bytes - offset));
      if (text.empty()) break;
      print_result(text);
      offset += text.size();
      is_in_a_line_ = text.back() != '\n';
    }
    return true;
  }

  std::map<std::string, size_t> printed_;
  std::string heading_;
  bool is_in_a_line_ = false;
};

/// A pack's log, which has its setup, comes before those of its points. With `only_failed`, it
/// stands in for a point that never started.
std::vector<LogFolder> sources_of(const Target& target, bool only_failed) {
  std::vector<LogFolder> sources;
  batch::StatusQuery query(std::span(target.runs).first(only_failed ? target.runs.size() : 0));
  for (const batch::SubmittedRun& run : target.runs) {
    const batch::RunStatus status = only_failed ? query.status_of(run) : batch::RunStatus{};
    const bool has_headings = !target.point && (run.is_sweep || target.pipeline);
    const auto add = [&](const fs::path& folder, const std::string& label) {
      const std::string heading =
          (folder / batch::log_file).string() + (label.empty() ? "" : ": " + label);
      sources.push_back({folder, has_headings ? heading : "", run.retries});
    };
    std::set<size_t> packs;
    const Range points = target.points_of(run);
    for (size_t i = points.first; i < points.end(); ++i) {
      if (only_failed && !status.points[i].has_failed()) continue;
      const auto& pack = run.points[i].pack;
      const bool stands_in = only_failed && pack && !stamp_of(run.folder_of(i) / batch::log_file);
      if (pack && (stands_in || (!only_failed && !target.point)) && packs.insert(*pack).second) {
        add(run.job_folder_of(i), "");
      }
      if (!stands_in) add(run.folder_of(i), run.points[i].label);
    }
  }
  return sources;
}

void follow_logs(const Target& target, const std::vector<LogFolder>& sources, LogPrinter& printer) {
  for (const batch::SubmittedRun& run : target.runs) {
    batch::Watch watch(run.folder, target.point);
    Stopwatch since_look;
    for (bool has_ended = false; !has_ended;) {
      if (since_look.seconds() >= watch.pause()) {
        has_ended = watch.look().has_value();
        since_look.lap();
      }
      const Stopwatch effort;
      for (const LogFolder& source : sources) printer.print(source, SIZE_MAX);
      const double pause = has_ended ? 0 : std::max(0.2, 4 * effort.seconds());
      std::this_thread::sleep_for(std::chrono::duration<double>(pause));
    }
  }
}

int show_logs(const Options& options) {
  const bool follows = options.has("follow");
  if (follows && options.has("failed")) throw InputError("--follow does not go with --failed");
  const size_t tail = options.has("tail") ? options.count("tail") : SIZE_MAX;
  const fs::path folder = with_last_found(options.operands().front());
  LogPrinter printer;
  // A pack, or a point by itself, as of a script that was submitted by hand.
  const bool needs_run = follows || options.has("failed");
  if (!needs_run && !batch::is_submitted(folder) && stamp_of(folder / batch::log_file)) {
    printer.print({folder, "", batch::Chain::load(folder).retries}, tail);
    return 0;
  }
  const Target target(folder);
  const std::vector<LogFolder> sources = sources_of(target, options.has("failed"));
  std::vector<const LogFolder*> silent;
  for (const LogFolder& source : sources) {
    if (!printer.print(source, tail)) silent.push_back(&source);
  }
  if (follows) {
    follow_logs(target, sources, printer);
  } else if (!silent.empty()) {
    const std::string others =
        silent.size() > 1 ? fmt::format(", nor have {} more", silent.size() - 1) : "";
    print_message(
        fmt::format("gpubatch: {} has no log yet{}\n", silent.front()->folder.string(), others));
  }
  if (sources.empty())
    print_message(fmt::format("gpubatch: nothing in {} has failed\n", folder.string()));
  return 0;
}

}  // namespace

JobCommand logs_command() {
  return {"logs",
          "RUN",
          "print a run's log",
          {{"follow", "", "or -f: go on printing until the run has ended"},
           {"tail", "N", "only the last N lines of each log"},
           {"failed", "", "only the logs of points that failed or were lost"}},
          show_logs};
}

}  // namespace gpubatch::cli
