#include "batch/yaml/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <sstream>

#include "core/file.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

/// Builds the tree from the parser's events. yaml-cpp's own tree would hide duplicate keys, and
/// could not stop early at a limit.
class TreeBuilder : public YAML::EventHandler {
 public:
  TreeBuilder(std::string_view text, std::string source)
      : text_(text.substr(text.starts_with("\uFEFF") ? 3 : 0)), source_(std::move(source)) {}

  [[nodiscard]] Place place_of(const YAML::Mark& mark) const {
    return {source_, static_cast<size_t>(std::max(mark.line, 0)) + 1,
            static_cast<size_t>(std::max(mark.column, 0)) + 1};
  }
  YamlNode take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    // In braces, what follows a comma is a key even if it has no colon.
    const size_t at = std::min(static_cast<size_t>(mark.pos), text_.size());
    if (!open_.empty() && open_.back().pending_key && contains_any(text_.substr(at, 1), ",}") &&
        !trim(text_.substr(0, at)).ends_with(':') &&
        !contains(open_.back().pending_key->scalar, ":")) {
      refuse_as_cut(open_.back().node);
    }
    add(make(YamlNode::Kind::null, mark), anchor);
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    YamlNode node = make(YamlNode::Kind::scalar, mark, tag);
    if (value.find('\0') != std::string::npos) node.refuse("text cannot hold a NUL character");
    node.scalar = value;
    node.quoted = tag == "!" || tag.ends_with(":str");
    charge(node, open_.size(), node.place);
    add(std::move(node), anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) place_of(mark).refuse("an alias cannot refer to what holds it");
    charge(found->second, open_.size(), place_of(mark));
    add(found->second, YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value style) override {
    open(make(YamlNode::Kind::list, mark, tag), anchor);
    open_.back().is_in_brackets = style == YAML::EmitterStyle::Flow;
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(make(YamlNode::Kind::map, mark, tag), anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Collection {
    YamlNode node;
    YAML::anchor_t anchor;
    std::optional<YamlNode> pending_key;
    std::map<std::string, size_t> key_lines;
    bool is_in_brackets = false;
  };

  /// For a comma that has ended the last value of `parent`, and was hardly meant to.
  static void refuse_as_cut(const YamlNode& parent) {
    if (parent.children.empty() || parent.children.back().scalar.empty()) return;
    const YamlNode& last = parent.children.back();
    last.refuse(
        fmt::format("YAML ends '{}' at the comma; put the whole text in quotes", last.scalar));
  }

  [[nodiscard]] YamlNode make(YamlNode::Kind kind, const YAML::Mark& mark,
                              const std::string& tag = "") const {
    YamlNode node;
    node.kind = kind;
    node.place = place_of(mark);
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      node.refuse(fmt::format("YAML takes '{}' for a tag; put the text in quotes", tag));
    }
    return node;
  }

  void charge(const YamlNode& node, size_t depth, const Place& place) {
    bytes_ += node.scalar.size() + node.key.size();
    if (depth > most_depth) place.refuse(fmt::format("nested more than {} deep", most_depth));
    if (++values_ > most_values || bytes_ > 4 * most_file_bytes) {
      place.refuse(fmt::format("too large: more than {} values or {} with aliases written out",
                               most_values, format_size(4 * most_file_bytes)));
    }
    for (const YamlNode& child : node.children) charge(child, depth + 1, place);
  }

  void open(YamlNode node, YAML::anchor_t anchor) {
    charge(node, open_.size(), node.place);
    open_.push_back({std::move(node), anchor, {}, {}});
  }

  void close() {
    Collection done = std::move(open_.back());
    open_.pop_back();
    if (done.key_lines.contains("<<")) merge(done);
    add(std::move(done.node), done.anchor);
  }

  static void merge(Collection& map) {
    const YamlNode merged = map.node["<<"];
    map.node.erase("<<");
    for (const YamlNode& other :
         merged.kind == YamlNode::Kind::list ? merged.children : std::vector<YamlNode>{merged}) {
      for (const YamlNode& entry : other.entries()) {
        if (map.key_lines.emplace(entry.key, 0).second) map.node.children.push_back(entry);
      }
    }
  }

  void add(YamlNode node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (open_.empty()) {
      if (node && root_) node.refuse("a second document starts here; a file holds only one");
      if (node) root_ = std::move(node);
      return;
    }
    Collection& parent = open_.back();
    if (parent.node.kind == YamlNode::Kind::list) {
      if (parent.is_in_brackets && !parent.node.children.empty()) {
        const YamlNode& last = parent.node.children.back();
        if (!last.quoted && last.scalar != "(" &&
            std::ranges::count(last.scalar, '(') > std::ranges::count(last.scalar, ')')) {
          refuse_as_cut(parent.node);
        }
      }
      parent.node.children.push_back(std::move(node));
    } else if (parent.pending_key) {
      node.key = parent.pending_key->scalar;
      node.key_place = parent.pending_key->place;
      if (!node) node.place = node.key_place;
      parent.pending_key.reset();
      parent.node.children.push_back(std::move(node));
    } else {
      if (node.kind != YamlNode::Kind::scalar) {
        node.refuse("a key must be text; put {{name}} in quotes");
      }
      const auto [first, is_new] = parent.key_lines.emplace(node.scalar, node.place.line);
      if (!is_new) {
        node.refuse(
            fmt::format("duplicate key '{}', first on line {}", node.scalar, first->second));
      }
      parent.pending_key = std::move(node);
    }
  }

  /// As the marks count it.
  std::string_view text_;
  std::string source_;
  YamlNode root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, YamlNode> anchors_;
  size_t values_ = 0;
  size_t bytes_ = 0;
};

/// The likely cause of a syntax error at `mark`, which yaml-cpp's message seldom names.
std::string_view hint_for(const std::string& text, const YAML::Mark& mark) {
  const auto lines = split(text, '\n');
  const auto number = static_cast<size_t>(mark.line);
  const std::string_view line = number < lines.size() ? lines[number] : "";
  const std::string_view rest =
      line.substr(std::min(static_cast<size_t>(mark.column), line.size()));
  if (rest.starts_with('*')) return "; put a pattern that starts with * in quotes";
  if (contains(text, "\n\t")) return "; indent with spaces, not tabs";
  if (contains(text, "\xC2\xA0")) return "; the file holds a no-break space";
  if (contains(line, "${") || contains(line, "{{")) return "; put text with braces in quotes";
  if (rest.starts_with('[')) return "; put text with brackets in quotes";
  return "";
}

}  // namespace

std::string read_small_file(const std::filesystem::path& path) {
  std::string text = File::open(path).read_text(0, most_file_bytes + 1);
  if (text.size() > most_file_bytes) {
    Place{path.string()}.refuse("too large: the limit is " + format_size(most_file_bytes));
  }
  return text;
}

YamlNode parse_yaml(std::string_view text, const std::string& source) {
  // yaml-cpp does not end a line at a lone CR, so one comment would swallow such a file.
  std::string lines(text);
  if (!contains(lines, "\n")) std::replace(lines.begin(), lines.end(), '\r', '\n');
  std::istringstream stream(lines);
  TreeBuilder builder(lines, source);
  try {
    // yaml-cpp yields empty documents without end at a stray comma, so the count is bounded.
    YAML::Parser parser(stream);
    for (size_t documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents == 2) Place{source}.refuse("expected one YAML document");
    }
  } catch (const YAML::Exception& error) {
    builder.place_of(error.mark)
        .refuse(fmt::format("not valid YAML: {}{}", error.msg, hint_for(lines, error.mark)));
  }
  return builder.take_root();
}

YamlNode parse_settings(std::string_view text, const std::string& source) {
  YamlNode root = parse_yaml(text, source);
  if (!root) Place{source, 1, 1}.refuse("the file is empty");
  if (root.kind != YamlNode::Kind::map) root.refuse("expected keys and values, as in key: value");
  std::erase_if(root.children, [](const YamlNode& entry) { return entry.key.starts_with("x-"); });
  return root;
}

}  // namespace gpubatch::batch
