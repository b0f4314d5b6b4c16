#include <fmt/format.h>

#include <span>

#include "batch/job/arguments.hpp"
#include "batch/job/job.hpp"
#include "batch/run_files.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

std::string beside_job(const Job& job, const std::string& path) {
  return path.starts_with(run_folder_sign)
             ? path
             : relative_to(job.file.path.parent_path(), path).string();
}

std::string read_image(const Job& job, const YamlNode& node, const PointText& text) {
  const std::string image = text.path(node);
  if (!first_placeholder(image).empty()) node.refuse("all points share one image");
  const std::string path = beside_job(job, image);
  // To Pyxis, ubuntu:24.04 and nvcr.io#nvidia/pytorch are names in a registry.
  const bool is_pyxis_name = job.site.container_runtime == "pyxis" && !image.starts_with('.') &&
                             !image.ends_with(".sqsh") && !std::filesystem::exists(path);
  return contains(image, "://") || is_pyxis_name ? image : path;
}

std::string read_mount(const Job& job, const YamlNode& node, const PointText& text) {
  const std::string written = text.path(node);
  if (!first_placeholder(written).empty()) node.refuse("all points share the same mounts");
  const auto fields = split(written, ':');
  const bool has_place = fields.size() == 1 || fields[1].starts_with('/');
  if (fields[0].empty() || !has_place || fields.size() > 3 ||
      (fields.size() == 3 && fields[2] != "ro" && fields[2] != "rw")) {
    node.refuse("expected PATH, PATH:/INSIDE or PATH:/INSIDE:ro");
  }
  const std::string outside = beside_job(job, std::string(fields[0]));
  const std::string inside(fields.size() > 1 ? fields[1] : outside);
  require_mountable(outside, node.place);
  require_mountable(inside, node.place);
  return outside + ':' + inside + (fields.size() == 3 && fields[2] == "ro" ? ":ro" : "");
}

enum class Language { none, shell, other };

/// What the next word of a command is a line of.
Language language_after(std::span<const std::string> words) {
  if (words.empty() || !words.back().starts_with('-') || words.back().starts_with("--")) {
    return Language::none;
  }
  for (const std::string& word : words) {
    const std::string program = before(word.substr(word.rfind('/') + 1), "0123456789");
    if (!words.back().ends_with(program == "perl" ? 'e' : 'c')) continue;
    if (is_among(program, {"sh", "bash", "dash", "ksh", "zsh", "csh", "tcsh"}))
      return Language::shell;
    if (is_among(program, {"fish", "python", "perl"})) return Language::other;
  }
  return Language::none;
}

/// With the snapshot's copy for a path that is the whole argument, or the value of its option.
std::string with_copy(const Job& job, const std::string& argument, const std::string& workdir) {
  if (job.snapshot.entries.empty()) return argument;
  const size_t start = argument.starts_with('-') ? argument.find('=') + 1 : 0;
  const std::string path = with_late_values(argument.substr(start), job.secrets);
  if (path.empty() || contains(path, run_folder_sign)) return argument;
  const std::string copy =
      job.snapshot.redirected(workdir.empty() ? path : relative_to(workdir, path).string());
  const bool is_changed = copy.starts_with(run_folder_sign) &&
                          (path.starts_with('/') || !workdir.starts_with(run_folder_sign));
  return is_changed ? argument.substr(0, start) + copy : argument;
}

std::string located_program(const Job& job, const std::string& program,
                            const std::string& workdir) {
  if (program.starts_with(run_folder_sign) || !contains(program, "/")) return program;
  if (program.starts_with('/')) return job.snapshot.redirected(program);
  if (!workdir.empty()) return job.snapshot.redirected(relative_to(workdir, program));
  const std::string beside = relative_to(job.file.path.parent_path(), program);
  // With no setup, nothing could have put it in the run's new folder.
  if (job.file.root["setup"].items().empty() &&
      (job.setup.empty() || std::filesystem::exists(beside))) {
    return job.snapshot.redirected(beside);
  }
  return job.pack ? fmt::format("{}/{}", pack_link, program) : program;
}

/// Those of a line of code, or the argument itself with any option in front taken off.
Words possible_paths(std::string argument, bool is_code) {
  if (!is_code) return {argument.substr(argument.starts_with('-') ? argument.find('=') + 1 : 0)};
  std::ranges::replace_if(
      argument,
      [](char letter) {
        return contains_any("\n\t;&|<()'\"=", {&letter, 1});
      },
      ' ');
  const auto words = split(argument, ' ');
  return {words.begin(), words.end()};
}

bool is_file_beside_job(const Job& job, const std::string& path) {
  if (path.starts_with('/') || path.starts_with("../") || !contains_any(path, "./")) return false;
  std::error_code absent;
  return std::filesystem::is_regular_file(job.file.path.parent_path() / path, absent);
}

/// Empty if `path`, a word of the command, draws no warning.
std::string warning_for(const Job& job, std::string path, bool is_code, bool is_module) {
  const auto folder = job.file.path.parent_path();
  const auto is_kept = [&](const std::string& name) {
    return job.snapshot.redirected(folder / name).starts_with(run_folder_sign);
  };
  const std::string workdir = job.points.front().workdir();
  bool reads_original = workdir == folder;
  for (const std::string_view prefix : {"$GPUBATCH_JOB_DIR/", "${GPUBATCH_JOB_DIR}/"}) {
    reads_original = reads_original || path.starts_with(prefix);
    if (path.starts_with(prefix)) path.erase(0, prefix.size());
  }
  if (is_module) path = is_kept(path + ".py") ? path + ".py" : before(path, ".");
  if (path.empty() || contains(path, run_folder_sign)) return "";
  if ((is_code || is_module) && reads_original && is_kept(path)) {
    return fmt::format(
        "this reads {} beside the job file, and not its snapshot; the copy is in the point's "
        "folder, where the command starts if it has no workdir",
        path);
  }
  const auto is_set_up = [&](const std::string& line) { return contains(line, path); };
  if (reads_original || !workdir.empty() || is_kept(path) || !is_file_beside_job(job, path) ||
      std::ranges::any_of(job.setup, is_set_up)) {
    return "";
  }
  return fmt::format(
      "{0} lies beside the job file, but the command starts in the run's folder and will not "
      "find it; add snapshot: [{0}], or workdir: .",
      path);
}

}  // namespace

Container::Container(const Job& job, const PointText& text) {
  const YamlNode& node = job.file.root["container"];
  node.allow_keys({"image", "bind"});
  if (!node["image"]) node.refuse("needs an image");
  if (job.pack && job.site.container_runtime == "pyxis") {
    node.refuse(
        "Pyxis starts a container for each srun, so it cannot run the points of a pack; remove "
        "pack, or use Apptainer");
  }
  image = read_image(job, node["image"], text);
  const std::string job_folder = job.file.path.parent_path();
  require_mountable(job_folder, node.key_place);
  // A step reads the folders of other steps.
  const std::string runs = job.run_folder() + (job.file.step.empty() ? "" : "/..");
  mounts = {job_folder + ':' + job_folder, runs + ':' + runs};
  for (const YamlNode& item : node["bind"].items()) mounts.push_back(read_mount(job, item, text));
}

Words apptainer_words(const Job& job, bool has_gpus) {
  if (!job.container || job.uses_pyxis()) return {};
  Words words{job.site.container_runtime, "exec"};
  if (has_gpus) words.emplace_back("--nv");
  for (const std::string& mount : job.container->mounts) {
    const std::string outside = before(mount, ":");
    append(words, {"--bind", mount.substr(outside.size() + 1) == outside ? outside : mount});
  }
  words.push_back(job.container->image);
  return words;
}

void require_mountable(const std::string& path, const Place& place) {
  if (!contains_any(path, ",:\\\n")) return;
  place.refuse(fmt::format("a container cannot mount {}, a path with any of , : \\ or a newline",
                           shell_word(path)));
}

std::string workdir_of(const Job& job, const PointText& text) {
  const YamlNode& node = job.file.root["workdir"];
  if (!node) return "";
  std::string path = text.path(node);
  if (path.starts_with(run_folder_sign)) return path;
  if (path == "." || path.ends_with("..")) path += '/';
  const auto folder = relative_to(job.file.path.parent_path(), path);
  return folder.has_filename() ? folder : folder.parent_path();
}

Words command_arguments(const Job& job, const Point& point, const PointText& text) {
  const std::vector<YamlNode>& items = job.file.root["command"].items();
  const std::string workdir = workdir_of(job, text);
  const std::string program = text.path(items.front());
  if (program.starts_with('-')) items.front().refuse("the first word must be a program");
  Words words{located_program(job, program, workdir)};
  for (const YamlNode& item : std::span(items).subspan(1)) {
    const bool is_path =
        item.text().starts_with("${") && contains(item.scalar, "}/") && !contains(item.scalar, " ");
    if (const Language language = language_after(words); language != Language::none && !is_path) {
      words.push_back(text.code(item, language == Language::shell));
      continue;
    }
    const std::string argument = text.argument(item, point.env, is_path);
    words.push_back(words.back() == "-m" ? argument : with_copy(job, argument, workdir));
    if (argument == ":" && job.launch != LaunchMode::once && !job.pack) {
      item.refuse("launchers take a lone ':' for the start of another program");
    }
  }
  return words;
}

void warn_of_missed_files(const Job& job, ExpansionBudget& budget) {
  constexpr size_t most_paths = 1000;
  const std::span<const std::string> words = job.points.front().arguments;
  size_t paths = 0;
  for (size_t i = 0; i < words.size(); ++i) {
    const bool is_code = language_after(words.first(i)) != Language::none;
    if (i == 0 && contains(words[i], "/")) continue;
    for (const std::string& path : possible_paths(words[i], is_code)) {
      if (++paths > most_paths) return;
      const std::string warning = warning_for(job, path, is_code, i > 0 && words[i - 1] == "-m");
      if (!warning.empty()) budget.warn(job.file.root["command"].children[i], warning);
    }
  }
}

}  // namespace gpubatch::batch
