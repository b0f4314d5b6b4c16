#include "batch/script/template.hpp"

#include <fmt/format.h>

#include "batch/job/site.hpp"
#include "core/text.hpp"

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

/// What {{.}} is on each pass through a section.
Words passes_of(const View::mapped_type& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? Words{""} : Words{};
  if (const auto* text = std::get_if<std::string>(&value)) {
    return text->empty() ? Words{} : Words{*text};
  }
  return std::get<Words>(value);
}

class TemplateWriter {
 public:
  explicit TemplateWriter(const View& view) : view_(view) {}

  void write(const std::vector<TemplatePiece>& pieces, const View::mapped_type& dot) {
    using enum TemplatePiece::Kind;
    for (const TemplatePiece& piece : pieces) {
      if (piece.kind == text) {
        line_ += piece.text;
      } else if (piece.kind == line_end) {
        end_line();
      } else if (piece.kind == variable) {
        if (const auto* value = std::get_if<std::string>(&find(piece, dot))) line_ += *value;
      } else {
        line_has_tag_ = true;
        write_block(piece, dot);
        line_has_tag_ = true;
      }
    }
  }

  [[nodiscard]] std::string script() const { return lines_ + (line_vanishes() ? "" : line_); }

 private:
  void write_block(const TemplatePiece& piece, const View::mapped_type& dot) {
    using enum TemplatePiece::Kind;
    if (piece.kind == section) {
      for (const std::string& item : passes_of(find(piece, dot))) {
        write(piece.body, item);
        line_has_tag_ = true;
      }
    } else if (piece.kind == inverted_section) {
      if (passes_of(find(piece, dot)).empty()) write(piece.body, dot);
    } else if (piece.kind == partial) {
      const Words names{"begin", "work", "wait"};
      if (!is_among(piece.text, names)) refuse_name(piece, names);
      const std::string path = fmt::format("templates/{}.mustache", piece.text);
      write(parse_template(built_in_text(path), path), dot);
    }
  }

  [[nodiscard]] const View::mapped_type& find(const TemplatePiece& piece,
                                              const View::mapped_type& dot) const {
    if (piece.text == ".") return dot;
    if (view_.contains(piece.text)) return view_.at(piece.text);
    Words names;
    for (const auto& entry : view_) names.push_back(entry.first);
    refuse_name(piece, names);
  }

  [[noreturn]] static void refuse_name(const TemplatePiece& piece, const Words& names) {
    piece.place.refuse(
        fmt::format("unknown name '{}'{}", piece.text, did_you_mean(piece.text, names)));
  }

  [[nodiscard]] bool line_vanishes() const { return line_has_tag_ && trim(line_).empty(); }

  void end_line() {
    if (!line_vanishes()) lines_ += line_ + '\n';
    line_.clear();
    line_has_tag_ = false;
  }

  const View& view_;
  std::string lines_;
  std::string line_;
  /// Any tag but a variable.
  bool line_has_tag_ = false;
};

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

std::string render_template(const std::vector<TemplatePiece>& pieces, const View& view) {
  TemplateWriter writer(view);
  writer.write(pieces, false);
  return writer.script();
}

std::string render_template(std::string_view text, const View& view, const std::string& source) {
  return render_template(parse_template(text, source), view);
}

}  // namespace gpubatch::batch
