#pragma once

#include "io/format.hpp"

// Choosing among the arrays of a container.
namespace gpubatch::io {

/// The one of `all` that the user named; or if none, the only one of `likely`. Throws InputError
/// with a list.
std::string choose_member(const SourceFile& source, const std::vector<std::string>& all,
                          const std::vector<std::string>& likely);
[[noreturn]] void refuse_member(const SourceFile& source, const std::vector<std::string>& all);

/// The source, as if the user had named that member.
SourceFile with_member(const SourceFile& source, const std::string& member);

/// Whether these are the parts that SciPy, AnnData, 10x or MATLAB store a sparse matrix in.
bool are_sparse_parts(const std::vector<std::string>& names);
[[noreturn]] void refuse_sparse(const SourceFile& source);
/// For the part that holds its values, which would pass for the matrix unless the user knows.
void require_sparse_values_wanted(const SourceFile& source);

}  // namespace gpubatch::io
