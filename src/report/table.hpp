#pragma once

#include "report/source.hpp"

namespace gpubatch::report {

struct Column {
  std::string heading;
  bool is_numeric = false;
  /// Whether the heading is a result's key, whose spelling must stay.
  bool is_key = false;
  /// One for each case, and empty where nothing was measured.
  std::vector<std::string> cells{};
};

/// A run's cases for people to read. Columns that would be empty are left out.
std::vector<Column> table_of(const RecordSource& source);

/// Why points failed, or how far they came. What several have to say is said once.
std::vector<std::string> notes_of(const RecordSource& source);

/// A table for each run, for a terminal.
std::string to_terminal(const RecordSources& sources);

}  // namespace gpubatch::report
