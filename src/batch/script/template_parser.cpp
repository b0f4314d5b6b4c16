#include "batch/script/template_parser.hpp"

#include <fmt/format.h>

namespace gpubatch::batch {
namespace {

class TemplateParser {
 public:
  TemplateParser(std::string_view text, const std::string& source)
      : rest_(text), place_{source, 1, 1} {}

  /// Up to the tag that closes `section`, or without one to the end.
  std::vector<TemplatePiece> pieces(const TemplatePiece* section = nullptr, size_t depth = 0) {
    if (depth > 100) place_.refuse("sections are nested too deeply");
    std::vector<TemplatePiece> found;
    while (!rest_.empty()) {
      const Place start = place_;
      if (!rest_.starts_with(opener_)) {
        const size_t length = std::min(rest_.find(opener_), rest_.find('\n'));
        found.push_back(
            {length == 0 ? Kind::line_end : Kind::text, take(std::max<size_t>(length, 1)), start});
        continue;
      }
      const std::string tag = take_tag();
      const Kind kind = kind_of(tag[0]);
      const bool has_sigil = contains_any(tag.substr(0, 1), "#^/>!=&{");
      TemplatePiece piece{kind, std::string(trim(tag.substr(has_sigil ? 1 : 0))), start};
      if (tag[0] == '/') {
        if (section != nullptr && section->text == piece.text) return found;
        start.refuse(fmt::format("'{}' is not the open section", piece.text));
      }
      if (tag[0] == '=') change_delimiters(piece);
      if (kind == Kind::section || kind == Kind::inverted_section) {
        piece.body = pieces(&piece, depth + 1);
      }
      found.push_back(std::move(piece));
    }
    if (section != nullptr) {
      section->place.refuse(fmt::format("the section '{}' is never closed", section->text));
    }
    return found;
  }

 private:
  using Kind = TemplatePiece::Kind;

  static Kind kind_of(char sigil) {
    if (sigil == '#') return Kind::section;
    if (sigil == '^') return Kind::inverted_section;
    if (sigil == '>') return Kind::partial;
    return sigil == '!' || sigil == '=' ? Kind::comment : Kind::variable;
  }

  std::string take(size_t length) {
    std::string taken(rest_.substr(0, length));
    rest_.remove_prefix(taken.size());
    for (const char letter : taken) {
      place_.line += letter == '\n' ? 1 : 0;
      place_.column = letter == '\n' ? 1 : place_.column + 1;
    }
    return taken;
  }

  /// What stands between the delimiters.
  std::string take_tag() {
    const std::string closer = rest_.starts_with(opener_ + '{') ? '}' + closer_ : closer_;
    const size_t end = rest_.find(closer, opener_.size());
    if (end == std::string_view::npos) place_.refuse(fmt::format("this tag lacks '{}'", closer));
    const std::string whole = take(end + closer.size());
    return std::string(trim(whole.substr(opener_.size(), end - opener_.size())));
  }

  void change_delimiters(const TemplatePiece& tag) {
    const std::string_view both = trim(tag.text, "= ");
    opener_ = before(both, " ");
    closer_ = trim(both.substr(opener_.size()));
    if (closer_.empty()) tag.place.refuse("give two delimiters, as in {{=<% %>=}}");
  }

  std::string_view rest_;
  Place place_;
  std::string opener_ = "{{";
  std::string closer_ = "}}";
};

bool has_partial(const TemplatePiece& piece, const std::string& name) {
  return (piece.kind == TemplatePiece::Kind::partial && piece.text == name) ||
         std::ranges::any_of(piece.body, [&](auto& inner) { return has_partial(inner, name); });
}

}  // namespace

std::vector<TemplatePiece> parse_template(std::string_view text, const std::string& source) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string plain(text);
  std::erase(plain, '\r');
  return TemplateParser(plain, source).pieces();
}

TemplateOutline::TemplateOutline(std::string_view text, const std::string& source)
    : head(parse_template(text, source)) {
  const auto find = [&](const std::string& name) {
    const auto found =
        std::ranges::find_if(head, [&](auto& piece) { return has_partial(piece, name); });
    if (found == head.end()) Place{source, 1, 1}.refuse("the template lacks {{> " + name + "}}");
    return found;
  };
  const auto work = find("work");
  has_epilogue = !work->body.empty() || std::any_of(work + 1, head.end(), [](auto& piece) {
    return piece.kind != TemplatePiece::Kind::comment && !trim(piece.text).empty();
  });
  head.erase(find("begin"), head.end());
}

}  // namespace gpubatch::batch
