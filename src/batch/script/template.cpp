#include "batch/script/template.hpp"

#include <fmt/format.h>

#include "batch/job/built_in.hpp"
#include "batch/script/template_parser.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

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

std::string render_template(const std::vector<TemplatePiece>& pieces, const View& view) {
  TemplateWriter writer(view);
  writer.write(pieces, false);
  return writer.script();
}

std::string render_template(std::string_view text, const View& view, const std::string& source) {
  return render_template(parse_template(text, source), view);
}

}  // namespace gpubatch::batch
