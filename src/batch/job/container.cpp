#include "batch/job/container.hpp"

#include <fmt/format.h>

#include "batch/job/point_text.hpp"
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

Container::Mount read_mount(const Job& job, const YamlNode& node, const PointText& text) {
  const std::string written = text.path(node);
  if (!first_placeholder(written).empty()) node.refuse("all points share the same mounts");
  const auto fields = split(written, ':');
  const bool has_place = fields.size() == 1 || fields[1].starts_with('/');
  if (fields[0].empty() || !has_place || fields.size() > 3 ||
      (fields.size() == 3 && fields[2] != "ro" && fields[2] != "rw")) {
    node.refuse("expected PATH, PATH:/INSIDE or PATH:/INSIDE:ro");
  }
  const std::string outside = beside_job(job, std::string(fields[0]));
  Container::Mount mount{outside, fields.size() > 1 ? std::string(fields[1]) : outside,
                         fields.size() == 3 && fields[2] == "ro"};
  require_mountable(mount.outside, node.place);
  require_mountable(mount.inside, node.place);
  return mount;
}

}  // namespace

std::string Container::Mount::text() const {
  return outside + ':' + inside + (is_read_only ? ":ro" : "");
}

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
  mounts = {{job_folder, job_folder}, {runs, runs}};
  for (const YamlNode& item : node["bind"].items()) mounts.push_back(read_mount(job, item, text));
}

Words apptainer_words(const Job& job, bool has_gpus) {
  if (!job.container || job.uses_pyxis()) return {};
  Words words{job.site.container_runtime, "exec"};
  if (has_gpus) words.emplace_back("--nv");
  for (const Container::Mount& mount : job.container->mounts) {
    const bool is_plain = mount.outside == mount.inside && !mount.is_read_only;
    append(words, {"--bind", is_plain ? mount.outside : mount.text()});
  }
  words.push_back(job.container->image);
  return words;
}

void require_mountable(const std::string& path, const Place& place) {
  if (!contains_any(path, ",:\\\n")) return;
  place.refuse(fmt::format("a container cannot mount {}, a path with any of , : \\ or a newline",
                           shell_word(path)));
}

}  // namespace gpubatch::batch
