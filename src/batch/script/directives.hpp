#pragma once

#include "batch/script/dialect.hpp"

namespace gpubatch::batch {

struct Directives {
  /// `head` has the template's own. Refuses a raw one that clashes with those.
  Directives(const Request& request, const Dialect& dialect, const std::string& head);

  /// The site's and the job's, without their prefix. The job's replace the site's.
  Words raw;
  /// What the template's and the raw ones settle.
  Words subjects;
};

}  // namespace gpubatch::batch
