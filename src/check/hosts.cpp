#include "check/hosts.hpp"

#include <fmt/format.h>

#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::check {
namespace {

using batch::Words;

void require_few_hosts(size_t count) {
  constexpr size_t most_hosts = 10000;
  if (count > most_hosts) throw InputError(fmt::format("that is more than {} hosts", most_hosts));
}

/// Splits at commas and white space, except within brackets.
Words host_patterns(std::string_view list) {
  Words patterns(1);
  bool in_brackets = false;
  for (const char letter : list) {
    if (letter == '[' || letter == ']') in_brackets = letter == '[';
    if (in_brackets || !batch::contains_any(", \t\r\n", {&letter, 1})) {
      patterns.back() += letter;
    } else {
      patterns.emplace_back();
    }
  }
  std::erase(patterns, "");
  return patterns;
}

/// The numbers of "01-03,7", each as wide as the start of its range.
Words numbers_in(std::string_view ranges) {
  const auto is_number = [](std::string_view text) {
    constexpr size_t most_digits = 18;
    return !text.empty() && text.size() <= most_digits &&
           std::all_of(text.begin(), text.end(), batch::is_digit);
  };
  Words numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const auto ends = split(range, '-');
    if (ends.size() > 2 || !is_number(ends.front()) || !is_number(ends.back())) {
      throw InputError(fmt::format("'{}' is not a number, or a range such as 01-64", range));
    }
    const size_t first = parse_count(ends.front());
    const size_t last = parse_count(ends.back());
    if (last < first) throw InputError(fmt::format("the range {} runs backwards", range));
    require_few_hosts(numbers.size() + last - first + 1);
    for (size_t number = first; number <= last; ++number) {
      numbers.push_back(fmt::format("{:0{}}", number, ends.front().size()));
    }
  }
  return numbers;
}

Words expand_pattern(const std::string& pattern) {
  const size_t open = pattern.find('[');
  if (open == std::string::npos) return {pattern};
  const size_t close = pattern.find(']', open);
  if (close == std::string::npos) throw InputError(fmt::format("'{}' lacks a ']'", pattern));
  const Words numbers = numbers_in(std::string_view(pattern).substr(open + 1, close - open - 1));
  const Words endings = expand_pattern(pattern.substr(close + 1));
  require_few_hosts(numbers.size() * endings.size());
  Words hosts;
  for (const std::string& number : numbers) {
    for (const std::string& ending : endings) {
      hosts.push_back(fmt::format("{}{}{}", pattern.substr(0, open), number, ending));
    }
  }
  return hosts;
}

}  // namespace

Words expand_hosts(std::string_view list) {
  Words hosts;
  std::set<std::string> seen;
  for (const std::string& pattern : host_patterns(list)) {
    for (const std::string& host : expand_pattern(pattern)) {
      if (!batch::is_word(host, "_-.") || host.front() == '-') {
        throw InputError(fmt::format("'{}' is not a host's name", host));
      }
      if (seen.insert(host).second) hosts.push_back(host);
    }
    require_few_hosts(hosts.size());
  }
  if (hosts.empty()) throw InputError("no host is named; write them like 'gpu[01-64]'");
  return hosts;
}

}  // namespace gpubatch::check
