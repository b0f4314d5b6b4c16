#include "io/formats/members.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/text.hpp"

namespace gpubatch::io {
namespace {

std::string_view without_slash(std::string_view name) {
  return name.substr(name.starts_with('/') ? 1 : 0);
}

}  // namespace

void refuse_member(const SourceFile& source, const std::vector<std::string>& all) {
  constexpr size_t most_listed = 20;
  const std::span listed = std::span(all).first(std::min(all.size(), most_listed));
  const std::string has = all.empty() ? "it has none"
                                      : fmt::format("it has {}{}", fmt::join(listed, ", "),
                                                    all.size() > most_listed ? ", ..." : "");
  if (source.member.empty())
    source.refuse(fmt::format("name an array, as in {}:NAME; {}", source.path, has));
  std::vector<std::string> names(all.size());
  std::ranges::transform(all, names.begin(), without_slash);
  throw NoSuchMember(fmt::format("{}: no such array; {}{}", source.name(), has,
                                 all.size() > most_listed ? did_you_mean(source.member, all) : ""),
                     names);
}

std::string choose_member(const SourceFile& source, const std::vector<std::string>& all,
                          const std::vector<std::string>& likely) {
  if (source.member.empty() && likely.size() == 1) return likely.front();
  if (source.member.empty() && all.size() == 1) return all.front();
  if (!source.member.empty() && std::ranges::count(all, source.member) > 0) return source.member;
  for (const std::string& name : all) {
    if (!source.member.empty() && without_slash(name) == without_slash(source.member)) return name;
  }
  refuse_member(source, all);
}

SourceFile with_member(const SourceFile& source, const std::string& member) {
  SourceFile named = source;
  if (named.member.empty()) named.member = member;
  return named;
}

bool are_sparse_parts(const std::vector<std::string>& names) {
  const auto has = [&](const char* name) { return std::ranges::count(names, name) > 0; };
  return (has("data") && has("indices") && has("indptr")) ||
         (has("data") && has("format") && has("shape")) || (has("ir") && has("jc"));
}

void refuse_sparse(const SourceFile& source) {
  source.refuse("it is a sparse matrix; save it as a dense array, as toarray() or full() gives it");
}

void require_sparse_values_wanted(const SourceFile& source) {
  if (source.options.sparse_values) return;
  source.refuse(
      "it is a part of a sparse matrix, and lacks its zeros; save the matrix as a dense array, or "
      "give --sparse-values to read just the stored values");
}

}  // namespace gpubatch::io
