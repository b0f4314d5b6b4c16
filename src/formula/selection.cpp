#include "formula/selection.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace gpubatch::formula {
namespace {

constexpr Interval nothing{1, 0, 0};

Interval in_bins(Word low, Word high, size_t bins) {
  const auto bits = static_cast<Word>(std::bit_width(high - low));
  return {low, high, bits - std::min(bits, static_cast<Word>(std::countr_zero(bins)))};
}

}  // namespace

bool Selection::is_done() const {
  return !targets_.empty() && std::ranges::all_of(targets_, [](const Target& target) {
    return target.low == target.high;
  });
}

size_t Selection::bins_for(size_t counters) const {
  const size_t most =
      std::bit_floor(std::clamp<size_t>(counters / cells_ / intervals(), 8, 64 * kib));
  Word widest = targets_.empty() ? UINT64_MAX : 0;
  for (const Target& target : targets_) widest = std::max(widest, target.high - target.low);
  // Small partials are quicker, so the last two passes share the bits that are left.
  const auto bits = static_cast<size_t>(std::bit_width(widest));
  const size_t passes = ceil_div(bits, static_cast<size_t>(std::countr_zero(most)));
  return passes > 2 ? most : size_t{1} << ceil_div(bits, passes);
}

/// One that is like the one before it is left empty, and shares its counts.
std::vector<Interval> Selection::intervals_for(size_t bins) const {
  if (targets_.empty())
    return std::vector(cells_,
                       in_bins(1, quantiles_[0].of_singles ? UINT32_MAX : UINT64_MAX, bins));
  std::vector<Interval> all;
  for (size_t i = 0; i < targets_.size(); ++i) {
    const Target& target = targets_[i];
    const bool repeats = i % intervals() > 0 && targets_[i - 1].low == target.low &&
                         targets_[i - 1].high == target.high;
    all.push_back(repeats || target.low == target.high ? nothing
                                                       : in_bins(target.low, target.high, bins));
  }
  return all;
}

Table Selection::plan(size_t bins) const {
  std::vector<Word> words;
  for (const Interval& interval : intervals_for(bins))
    words.insert(words.end(), {interval.low, interval.high, interval.shift});
  return std::make_shared<const std::vector<Word>>(std::move(words));
}

void Selection::narrow(const Word* partial, size_t bins) {
  const std::vector<Interval> counted = intervals_for(bins);
  const bool is_first = targets_.empty();
  const Word* counts = partial + 2 * counted.size();
  for (size_t cell = 0; is_first && cell < cells_; ++cell) {
    const Word count = std::accumulate(counts + cell * bins, counts + (cell + 1) * bins, Word{0});
    for (const Quantile& quantile : quantiles_) {
      for (const Word rank : {quantile.lower_rank(std::max<Word>(count, 1)),
                              quantile.upper_rank(std::max<Word>(count, 1))}) {
        targets_.push_back({0, count, rank, count});
      }
    }
  }
  for (size_t i = 0; i < targets_.size(); ++i) {
    Target& target = targets_[i];
    if (target.low == target.high) continue;
    size_t number = is_first ? i / intervals() : i;
    while (counted[number].low > counted[number].high) --number;
    const Word greatest = partial[2 * number];
    const Word least = ~partial[2 * number + 1];
    const Word* own = counts + number * bins;
    const bool is_least = target.rank == 0;
    size_t bin = 0;
    for (; bin + 1 < bins && target.rank >= own[bin]; ++bin) target.rank -= own[bin];
    const Word first = counted[number].low + (Word{bin} << counted[number].shift);
    target.low = std::max(first, least);
    target.high = first + std::min((Word{1} << counted[number].shift) - 1, greatest - first);
    // The ends are known exactly.
    if (is_least) target.high = least;
    if (!is_least && target.high == greatest && target.rank + 1 == own[bin]) target.low = greatest;
  }
}

Table Selection::result(size_t quantile) const {
  std::vector<Word> words(cells_);
  for (size_t cell = 0; cell < cells_; ++cell) {
    const Target* pair = &targets_[cell * intervals() + 2 * quantile];
    words[cell] = quantiles_[quantile].between(pair[0].low, pair[1].low, pair[0].count);
  }
  return std::make_shared<const std::vector<Word>>(std::move(words));
}

std::string Selection::state() const {
  return {reinterpret_cast<const char*>(targets_.data()), targets_.size() * sizeof(Target)};
}

void Selection::restore(std::string_view state) {
  targets_.resize(state.size() / sizeof(Target));
  state.copy(reinterpret_cast<char*>(targets_.data()), state.size());
}

}  // namespace gpubatch::formula
