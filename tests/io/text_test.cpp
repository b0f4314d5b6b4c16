#include <fmt/format.h>

#include <cmath>
#include <random>

#include "io/input_array.hpp"
#include "io/output/output_array.hpp"
#include "support/arrays.hpp"
#include "support/errors.hpp"
#include "support/folder.hpp"

namespace gpubatch::io {
namespace {

using ::testing::ElementsAre;

std::string as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

class Text : public ::testing::Test {
 protected:
  [[nodiscard]] InputArray open(const std::string& text) const {
    folder.write("a.csv", text);
    return InputArray(describe_files({folder / "a.csv"}, layout));
  }

  /// "2x2: 1 2 3 nan".
  [[nodiscard]] std::string table(const std::string& text) const {
    const InputArray array = open(text);
    ArrayValues values(array);
    std::string listed = to_string(array.shape()) + ":";
    for (size_t i = 0; i < array.shape().elements(); ++i) {
      listed += fmt::format(" {}", static_cast<double>(values[i]));
    }
    return listed;
  }

  test::Folder folder;
  ReadOptions layout;
};

TEST_F(Text, EveryWayOfSavingATableGivesTheSameNumbers) {
  for (const std::string text : {
           "1.5,-2,3\n4,5000,0.25\n",
           "1.5,-2,3\r\n4,5000,0.25",
           "1.5,-2,3\r4,5000,0.25\r",
           "\ufeff1.5, -2 , +3\n4, 5e3, .25\n\x1a",
           "1.5,-2,3,\n4,5000,0.25,\n",
           "a,b,c\n1.5,-2,3,\n4,5000,0.25,\n",
           "1,5;-2;3\n4;5000;0,25\n",
           "1,5;-2;3\n4;5.000,0;0,25\n",
           "sep=;\na;b;c\n1.5;-2;3\n4;5000;0.25\n",
           "1,5\t-2\t3\n4\t5000\t0,25\n",
           "1,5;-2;3\n4;5\u00a0000;0,25\n",
           "1.5|-2|3\n4|5000|0.25\n",
           "   1.5   -2 3\n 4.0D+00  5.0d3\t2.5E-01  \n",
           "1,5 -2 3\n4 5000 0,25\n",
           "\"1,5\",\"-2\",\"3\"\n4,5000,\"0,25\"\n",
           "1.5,\u22122,3\n4,\"5,000.0\",0.25\n",
           "Run 7, 12\" probe\n\na,b,c\n1.5,-2,3\n\n# it's \"late\n4,5000,0.25\n,,\n",
           "Run 7,,\n,,\na,b,c\n[m],[s],[kg]\n1.5,-2,3\n4,5000,0.25\n",
           "Results for May 2024\n% by hand\n1.5 -2 3\n4 5000 0.25\n",
           "\"a\nb\",\"c,d\",e\n1.5,-2,3\n4,5000,0.25\n",
       }) {
    EXPECT_EQ(table(text), "2x3: 1.5 -2 3 4 5000 0.25") << text;
  }
}

TEST_F(Text, ANumberNeverRunsOnIntoTheNextCell) {
  EXPECT_EQ(table("sep=e\n1e2e3\n4e5e6\n"), "2x3: 1 2 3 4 5 6");
  EXPECT_EQ(table("sep=,\n\"1,5\",2,3\n4,5,6\n"), "2x3: 1.5 2 3 4 5 6");
  EXPECT_EQ(table("1.5 ,2D1,3\r\n4,5.0-100,6 \r\n"), "2x3: 1.5 20 3 4 5e-100 6");
  EXPECT_REFUSED(table("a,b,c\n1,2,0\n3 4,5,0\n6,7,0\n8,9,0\n"), "a.csv:3: column 0 holds '3 4'");
  EXPECT_REFUSED(table("a,b,c\n1,2,0\n3,4kg,0\n6,7,0\n8,9,0\n"), "a.csv:3: column 1 holds '4kg'");
}

TEST_F(Text, NamesComeOutAsUtf8) {
  for (const std::string& text :
       {std::string("\"x \"\"1\"\"\";°C\n1;2\n"), std::string("# x \"1\";°C\n1;2\n"),
        as_utf16(u"\ufeffx \"1\"\t°C\r\n1\t2\r\n", false),
        as_utf16(u"\ufeffx \"1\"\t°C\r\n1\t2\r\n", true)}) {
    EXPECT_THAT(open(text).names(), ElementsAre("x \"1\"", "°C"));
    EXPECT_EQ(table(text), "1x2: 1 2");
  }
  EXPECT_THAT(open("body mass\n1\n2\n").names(), ElementsAre("body mass"));
}

TEST_F(Text, MissingValuesAreNaN) {
  EXPECT_EQ(table(",2,NA\n#N/A,null,-inf\nnan,\"\",6\n"), "3x3: nan 2 nan nan nan -inf nan nan 6");
  EXPECT_EQ(table("1\t\t3\n\t5\t\n"), "2x3: 1 nan 3 nan 5 nan");
  EXPECT_EQ(table("NA\n\"\"\n0.5-100\n"), "3: nan nan 5e-101");
}

TEST_F(Text, WhatIsAmbiguousNamesTheOptionThatSettlesIt) {
  EXPECT_REFUSED(table("1,5\n2,25\n"), "a.csv:1: '1,5' may be two columns or one number");
  EXPECT_REFUSED(table("1,5\n2,25\n3\n"), "may be two columns or one number");
  EXPECT_EQ(table("a,b\n1,5\n2,25\n"), "2x2: 1 5 2 25");
  EXPECT_REFUSED(table("a;b\n1,234;5\n"), "a.csv:2: '1,234' may be a fraction");
  EXPECT_REFUSED(table("1.234;5\n"), "--decimal");
  EXPECT_REFUSED(table("x,1,2\n3,4,5\n6,7,8\n"), "--header");
  EXPECT_REFUSED(table("0,1,2\n0.5,0.5,0.5\n"), "--header");
  EXPECT_REFUSED(table("a,b,c\nx,y,z\n1,2,3\n4,5,6\n"), "a.csv:2: a second row of text");
  EXPECT_REFUSED(table("a,b\n1,5,2,5\n"), "a.csv:1: it has 2 cells, but the rows below have 4");

  layout.text = {.delimiter = ','};
  EXPECT_EQ(table("1,5\n2,25\n"), "2x2: 1 5 2 25");
  layout.text = {.decimal = ','};
  EXPECT_EQ(table("1,5\n2,25\n"), "2: 1.5 2.25");
  EXPECT_EQ(table("1,234;1.234\n"), "1x2: 1.234 1234");
  layout.text = {.header = true};
  EXPECT_EQ(table("0,1,2\n0.5,0.5,0.5\n"), "1x3: 0.5 0.5 0.5");
  layout.text = {.header = false};
  EXPECT_EQ(table("0,1,2\n0.5,0.5,0.5\n"), "2x3: 0 1 2 0.5 0.5 0.5");
  EXPECT_REFUSED(table("a,b,c\n1,2,3\n4,5,6\n"), "a.csv:1: column 0 holds 'a'");
  layout.text = {.skip_rows = 2};
  EXPECT_EQ(table("a,b,c\nx,y,z\n1,2,3\n"), "1x3: 1 2 3");
}

TEST_F(Text, NoBadRowIsPassedOver) {
  EXPECT_REFUSED(table("1,2\n3,4,5\n6,7,8\n"), "a.csv:1: the row has 2 cells");
  EXPECT_REFUSED(table("3,4,5\n\n6,7,8,9\n1,2,3\n"), "a.csv:3: the row has 4 cells");
  EXPECT_REFUSED(table("a,b,c\n1,x,3\n4,5,6\n7,8,9\n"), "a.csv:2: column 1 holds 'x'");
  EXPECT_REFUSED(table("1,2,3\n#DIV/0!,2,3\n1,2,3\n1,2,3\n"), "a.csv:2: column 0 holds '#DIV/0!'");
  EXPECT_REFUSED(table("1.5;2\n1,5;2\n"), "a.csv:2: column 0 holds '1,5', but the decimal mark");
  EXPECT_REFUSED(table("1,2,3\n4,\"5,6\n7,8,9\n"), "a.csv:2: a quote is never closed");
  EXPECT_REFUSED(table("1e999\n"), "float64 cannot hold");
  EXPECT_REFUSED(table("a,b\n"), "holds no values");
  EXPECT_REFUSED(table(""), "holds no values");
  EXPECT_REFUSED(table(std::string("12\0\0\0\0", 6)), "is not text");
}

TEST_F(Text, ColumnsArePickedByNameOrNumber) {
  const std::string text = "id,x,y,note,z\n#7,1,2,\"a,\nb\",3\nb8,4,5,c,6\n";
  EXPECT_REFUSED(table(text), "column 0 ('id') holds text, such as 'b8'; --columns 1-2,4 leaves");
  layout.columns = "z,1-2";
  EXPECT_EQ(table(text), "2x3: 3 1 2 6 4 5");
  EXPECT_THAT(open(text).names(), ElementsAre("z", "x", "y"));
  layout.columns = "nate";
  EXPECT_REFUSED(table(text), "did you mean 'note'?");
  layout.columns = "5";
  EXPECT_REFUSED(table(text), "it has 5 columns");
  layout.columns = "x";
  EXPECT_REFUSED(table("x,x\n1,2\n"), "several columns named 'x'");
}

TEST_F(Text, IntegersAreNeverRoundedUnasked) {
  EXPECT_REFUSED(table("9007199254740993\n"), "--dtype int64");
  layout.dtype = DType::int64;
  const InputArray exact = open("9007199254740993\n");
  EXPECT_EQ(ArrayValues(exact)[0], 9007199254740993.0L);
  layout.dtype = DType::uint8;
  EXPECT_EQ(table("255\n2.0\n"), "2: 255 2");
  for (const char* text : {"256\n", "-1\n", "0.5\n", "1\nNA\n"}) {
    EXPECT_REFUSED(table(text), "uint8 cannot hold");
  }
}

TEST_F(Text, ShardsMustAgreeOnTheirHeaders) {
  folder.write("p1.csv", "x,y\n1,2\n");
  folder.write("p2.csv", "y,x\n# a comment\n4,3\n");
  const InputArray array(describe_files({folder / "p*.csv"}, layout));
  EXPECT_EQ(ArrayValues(array)[2], 3);
  EXPECT_EQ(array.locate(2), folder / "p2.csv:3, column 1 ('x')");
  folder.write("p2.csv", "y,z\n4,3\n");
  EXPECT_REFUSED(describe_files({folder / "p*.csv"}, layout), "p2.csv has the name 'y'");
}

TEST_F(Text, StatesItsLimits) {
  EXPECT_REFUSED(open(std::string(longest_text_line + 1, '1')), "over the limit of 16 MiB");
  EXPECT_REFUSED(open("1.5," + std::string(most_text_columns, ',') + "1"), "1000000 columns");
}

TEST_F(Text, NamesStayTextInASpreadsheet) {
  ThreadPool threads(1);
  OutputArray output({folder / "t.csv"}, DType::uint8, Shape({1, 4}),
                     {{"=1+1", "a,\"b\"", "007", "x"}, "column", {"@SUM(A1;A2)"}});
  output.write<std::uint8_t>(0, std::vector<std::uint8_t>{1, 2, 3, 4});
  output.complete(threads);
  output.publish();
  EXPECT_EQ(folder.read("t.csv"),
            "column,'=1+1,\"a,\"\"b\"\"\",'007,x\n\"'@SUM(A1;A2)\",1,2,3,4\n");
}

TEST_F(Text, AnyTableInAnyStyleReadsBackExactlyFromAnyElement) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random(seed);
    const size_t columns = 3 + random() % 6;
    const size_t rows = seed % 20 == 0 ? 5000 : 2 + random() % 40;
    const char delimiter = ",;\t "[random() % 4];
    const bool quoted = random() % 3 == 0;
    const bool decimal_comma = (delimiter != ',' || quoted) && random() % 2 == 0;
    const std::string newline = std::array{"\n", "\r\n", "\r"}[random() % 3];
    std::string text = random() % 2 == 0 ? fmt::format("Title{0}{0}", newline) : "";
    const bool header = random() % 2 == 0;
    for (size_t i = 0; header && i < columns; ++i) {
      text += fmt::format("c{}{}", i, i + 1 < columns ? std::string(1, delimiter) : newline);
    }
    std::vector<double> values(rows * columns);
    for (size_t i = 0; i < values.size(); ++i) {
      values[i] =
          std::ldexp(std::normal_distribution()(random), static_cast<int>(random() % 80) - 60);
      std::string cell = fmt::format("{}", values[i]);
      if (decimal_comma) std::replace(cell.begin(), cell.end(), '.', ',');
      text += quoted ? '"' + cell + '"' : cell;
      text += (i + 1) % columns != 0 ? std::string(1, delimiter) : newline;
      if ((i + 1) % columns == 0 && random() % 9 == 0)
        text += (i % 2 == 0 ? "# note" : "") + newline;
    }
    if (random() % 4 == 0) {
      text = as_utf16(u"\ufeff" + std::u16string(text.begin(), text.end()), random() % 2 == 0);
    }
    const InputArray array = open(text);
    ASSERT_EQ(array.shape(), Shape({rows, columns}));
    ASSERT_EQ(array.names().size(), header ? columns : 0);
    for (const size_t first : {size_t{0}, random() % values.size(), random() % values.size()}) {
      std::vector<double> read(first == 0 ? values.size() : 1 + random() % (values.size() - first));
      array.read({first, read.size()}, reinterpret_cast<std::byte*>(read.data()));
      ASSERT_TRUE(std::equal(read.begin(), read.end(), &values[first]));
    }
  }
}

TEST_F(Text, ThreadsFindTheSameRowsWhereQuotesHoldLineBreaks) {
  constexpr size_t rows = 30'000;
  std::string text = "n,note\n";
  for (size_t row = 0; row < rows; ++row) {
    text += fmt::format("{},\"see\n7,{}\n\"\n", row, std::string(row % 400, 'x'));
  }
  layout.columns = "n";
  for (const size_t threads : {1U, 3U}) {
    layout.threads = threads;
    const InputArray array = open(text);
    ASSERT_EQ(array.shape(), Shape({rows}));
    ArrayValues values(array);
    for (size_t row = 0; row < rows; ++row) ASSERT_EQ(values[row], row);
  }
}

}  // namespace
}  // namespace gpubatch::io
