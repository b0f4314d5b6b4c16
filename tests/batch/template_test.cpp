#include "batch/script/template.hpp"

#include <gmock/gmock.h>

#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {
namespace {

std::string filled(std::string_view text) {
  const View view{{"yes", true},
                  {"no", false},
                  {"name", std::string("<a&b>")},
                  {"none", std::string()},
                  {"list", Words{"x", "y"}}};
  return render_template(text, view, "t");
}

TEST(Template, FillsInValuesWithoutEscapes) {
  EXPECT_EQ(filled("{{name}} {{ name }} {{{name}}} {{&name}}."), "<a&b> <a&b> <a&b> <a&b>.");
  EXPECT_EQ(filled("{{#list}}[{{.}}{{^no}}{{.}}{{/no}}]{{/list}}"), "[xx][yy]");
  EXPECT_EQ(filled("{{#name}}{{.}}{{/name}}{{#none}}1{{/none}}{{^none}}2{{/none}}"), "<a&b>2");
  EXPECT_EQ(filled("{{=<% %>=}}${{a}} <%name%>"), "${{a}} <a&b>");
}

TEST(Template, DropsOnlyTheLinesThatTagsLeaveBlank) {
  EXPECT_EQ(filled("a\n{{#no}}b{{/no}}\n\n{{! two\nlines }}\n{{none}}\nc\n"), "a\n\n\nc\n");
  EXPECT_EQ(filled("{{#list}}\n{{.}}\n\n{{/list}}\nz"), "x\n\ny\n\nz");
  EXPECT_EQ(filled("\xEF\xBB\xBF  {{#yes}}\r\na\r\n  {{/yes}}"), "a\n");
}

TEST(Template, RefusesAMistakeWithItsPlace) {
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"a\n {{nmae}}", "t:2:2: unknown name 'nmae'; did you mean 'name'?"},
      {"{{}}", "t:1:1: unknown name ''"},
      {"{{> begni}}", "did you mean 'begin'?"},
      {"a {{name", "t:1:3: this tag lacks '}}'"},
      {"\n{{#yes}}\n", "t:2:1: the section 'yes' is never closed"},
      {"{{#yes}}{{/no}}", "t:1:9: 'no' is not the open section"},
      {"{{=<%=}}", "give two delimiters"},
      {join(Words(1000, "{{#yes}}"), ""), "nested too deeply"}};
  for (const auto& mistake : mistakes) {
    EXPECT_THAT([&] { filled(mistake.first); },
                ::testing::ThrowsMessage<PlacedError>(::testing::HasSubstr(mistake.second)));
  }
}

}  // namespace
}  // namespace gpubatch::batch
