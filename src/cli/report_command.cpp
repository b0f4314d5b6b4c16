#include "cli/commands.hpp"

#include "cli/target.hpp"
#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "report/display.hpp"
#include "report/outputs.hpp"
#include "report/source.hpp"
#include "report/table.hpp"

namespace gpubatch::cli {
namespace {

enum class Form { terminal, csv, page };

/// Refuses an output that cannot be written, before any matrix is read for it.
Form form_of(const std::filesystem::path& path) {
  if (path.empty()) return Form::terminal;
  const std::string extension = to_lower(path.extension().string());
  if (extension != ".csv" && extension != ".html") {
    throw InputError("cannot write '" + path.string() + "': end its name with .html or .csv");
  }
  require_writable(path);
  return extension == ".csv" ? Form::csv : Form::page;
}

int write_report(const Options& options) try {
  const Form form = form_of(options.text("output"));
  report::RecordSources sources = report::load_sources(with_last_found(options.operands()));
  report::choose_answers(sources, options.all("show"));
  const std::vector<report::ScalingCurve> curves = report::compare(sources);
  if (form == Form::terminal) {
    print_result(report::to_terminal(sources));
  } else {
    write_file_atomically(options.text("output"), form == Form::csv
                                                      ? report::to_csv(sources)
                                                      : report::to_page(sources, curves));
  }
  return 0;
} catch (const Error& error) {
  // A message may quote a damaged file.
  throw Error(printable(error.what()), error.status());
}

}  // namespace

JobCommand report_command() {
  return {"report",
          "RUN...",
          "compare runs or records, in tables and plots",
          {{"output", "FILE", "write an .html page or a .csv file instead"},
           {.name = "show",
            .placeholder = "KEY",
            .help = "a result for the table and the plots; may be repeated",
            .repeats = true}},
          write_report};
}

}  // namespace gpubatch::cli
