#include "batch/script/dialect.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

class LocalDialect : public Dialect {
 public:
  [[nodiscard]] std::string prefix() const override { return ""; }
  [[nodiscard]] std::string template_path() const override { return "templates/local.sh.mustache"; }
  [[nodiscard]] Words subjects(const Words&) const override { return {}; }

  void describe(const ScriptRequest& request, View& view) const override {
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

/// Splits as sbatch and qsub do. Nothing if a quote stays open or a comment starts.
std::optional<Words> split_directive(std::string_view line) {
  Words words(1);
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char letter = line[i];
    if (letter == '\\' && i + 1 < line.size()) {
      words.back() += line[++i];
    } else if (quote == 0 ? letter == '"' || letter == '\'' : letter == quote) {
      quote = quote == 0 ? letter : '\0';
    } else if (quote == 0 && letter == '#') {
      return std::nullopt;
    } else if (quote == 0 && letter == ' ') {
      if (!words.back().empty()) words.emplace_back();
    } else {
      words.back() += letter;
    }
  }
  return quote == 0 ? std::optional(words) : std::nullopt;
}

struct Directive {
  std::string text;
  Words subjects;

  [[nodiscard]] bool clashes_with(const Directive& other) const {
    return std::find_first_of(subjects.begin(), subjects.end(), other.subjects.begin(),
                              other.subjects.end()) != subjects.end();
  }
};

/// Nothing if its prefix is another scheduler's.
std::optional<Directive> read_directive(const YamlNode& node, std::string_view text,
                                        const Dialect& dialect) {
  text = trim(text);
  const std::string first = before(text, " ");
  if (first == "#SBATCH" || first == "#PBS") {
    if (first != dialect.prefix()) return std::nullopt;
    text = trim(text.substr(first.size()));
  }
  const auto words = split_directive(text);
  if (!words) node.refuse("a directive cannot have a comment or an open quote");
  if (!text.starts_with('-'))
    node.refuse("a directive starts with an option, such as -l or --mail-type");
  if (text.starts_with("--") && dialect.prefix() == "#PBS") {
    node.refuse("qsub has no long options; write #SBATCH in front to keep it for Slurm only");
  }
  return Directive{std::string(text), dialect.subjects(*words)};
}

std::vector<Directive> directives_in(const std::string& head, const Dialect& dialect) {
  std::vector<Directive> found;
  for (const std::string_view line : split(head, '\n')) {
    if (!line.empty() && !line.starts_with('#')) break;
    if (!line.starts_with(dialect.prefix())) continue;
    const auto words = split_directive(line.substr(dialect.prefix().size()));
    found.push_back({std::string(line), dialect.subjects(words.value_or(Words{}))});
  }
  return found;
}

}  // namespace

std::string ScriptRequest::array_range() const {
  if (!is_array()) return "";
  size_t at_once = job.layout.max_parallel;
  if (const size_t most = job.site.least_limit(resources(), &Limits::max_parallel);
      most > 0 && (at_once == 0 ? part.count : at_once) > most) {
    at_once = most;
  }
  return fmt::format("{}-{}{}", part.first - part.offset, part.last() - part.offset,
                     at_once > 0 ? fmt::format("%{}", at_once) : "");
}

std::string ScriptRequest::log_name(const std::string& index_sign, std::string_view file) const {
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

Directives::Directives(const ScriptRequest& request, const Dialect& dialect,
                       const std::string& head) {
  if (dialect.prefix().empty()) return;
  const std::vector<Directive> generated = directives_in(head, dialect);
  const auto require_no_clash = [&](const YamlNode& node, const Directive& given) {
    for (const Directive& other : generated) {
      if (!given.clashes_with(other)) continue;
      node.refuse(fmt::format("the directive '{}' clashes with the generated '{}'", given.text,
                              other.text));
    }
    if (is_among("array", given.subjects)) node.refuse("write a job array as a sweep");
    if (given.clashes_with({"", dialect.barred_subjects()})) {
      node.refuse(fmt::format(
          "with the directive '{}', gpubatch could not queue and follow the job", given.text));
    }
  };

  std::vector<Directive> own;
  for (const YamlNode& node : request.job.file.root["directives"].items()) {
    if (auto given = read_directive(node, node.text(), dialect)) {
      require_no_clash(node, *given);
      own.push_back(std::move(*given));
    }
  }
  std::vector<Directive> chosen;
  const std::string& account = request.resources().account;
  for (const YamlNode& node : request.job.site.directives.items()) {
    if (contains(node.text(), "{{account}}") && !is_word(account, "_-.")) continue;
    const auto given =
        read_directive(node, fill_placeholders(node, {{"account", account}}), dialect);
    const auto replaces = [&](const Directive& other) { return given->clashes_with(other); };
    if (!given || std::any_of(own.begin(), own.end(), replaces)) continue;
    require_no_clash(node, *given);
    chosen.push_back(*given);
  }
  chosen.insert(chosen.end(), own.begin(), own.end());

  for (const Directive& line : generated) append(subjects, line.subjects);
  for (const Directive& line : chosen) {
    raw.push_back(line.text);
    append(subjects, line.subjects);
  }
  for (const std::string& text : dialect.default_directives(request)) {
    const Directive fallback{text, dialect.subjects(split_directive(text).value_or(Words{}))};
    if (!fallback.clashes_with({"", subjects})) raw.push_back(text);
  }
}

}  // namespace gpubatch::batch
