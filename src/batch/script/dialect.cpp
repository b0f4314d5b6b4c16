#include "batch/script/dialect.hpp"

#include <fmt/format.h>

namespace gpubatch::batch {
namespace {

class LocalDialect : public Dialect {
 public:
  [[nodiscard]] std::string prefix() const override { return ""; }
  [[nodiscard]] std::string template_path() const override { return "templates/local.sh.mustache"; }
  [[nodiscard]] Words subjects(const Words&) const override { return {}; }

  void describe(const Request& request, View& view) const override {
    view["after"] = shell_words(request.after.jobs);
    view["own_log"] = !request.folder.empty();
    view["job_id"] = "$$";
    view["run_id"] = "$$";
    view["node_names"] = "$(hostname)";
    view["optional_modules"] = true;
    view["index"] = "";
    view["points"] = fmt::format("{} {}", request.part.first, request.part.last());
    view["loops"] = request.is_array() || std::get<bool>(view["requeues"]);
  }
};

}  // namespace

std::string Request::array_range() const {
  if (!is_array()) return "";
  size_t at_once = job.layout.max_parallel;
  if (const size_t most = job.site.least_limit(resources(), &Limits::max_parallel);
      most > 0 && (at_once == 0 ? part.count : at_once) > most) {
    at_once = most;
  }
  return fmt::format("{}-{}{}", part.first - part.offset, part.last() - part.offset,
                     at_once > 0 ? fmt::format("%{}", at_once) : "");
}

std::string Request::log_name(const std::string& index_sign, std::string_view file) const {
  if (!job.is_sweep) return std::string(file);
  return fmt::format("{}{}/{}", prefix(), is_array() ? index_sign : std::to_string(part.first),
                     file);
}

std::unique_ptr<Dialect> make_dialect(const std::string& name) {
  if (name == "local") return std::make_unique<LocalDialect>();
  return name == "slurm" ? make_slurm_dialect() : make_pbs_dialect(name);
}

std::string whole_memory(size_t bytes, std::string_view giga, std::string_view mega) {
  if (bytes == 0) return "";
  const size_t mebibytes = (bytes + mib - 1) / mib;
  return mebibytes % 1024 == 0 ? fmt::format("{}{}", mebibytes / 1024, giga)
                               : fmt::format("{}{}", mebibytes, mega);
}

}  // namespace gpubatch::batch
