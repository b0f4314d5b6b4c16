#include "algorithms/kmeans/start.hpp"

#include <algorithm>
#include <numeric>
#include <unordered_set>

#include "core/dtype.hpp"
#include "cpu/blas.hpp"

namespace gpubatch::kmeans {
namespace {

constexpr size_t picks_per_group = 256;
constexpr size_t most_groups_at_once = 4;

/// Some buckets of a sample, which stand for all their rows in greedy k-means++.
class Group {
 public:
  Group(const neighbours::Space& space, const double* partial, Range buckets) {
    for (size_t i = buckets.first; i < buckets.end(); ++i) {
      const auto bucket = Bucket<const double>::at(partial, i, space.columns);
      if (bucket.priority() == 0) continue;
      rows_.push_back(bucket.row());
      weights_.push_back(bucket.all_squares() / bucket.square());
      squares_.push_back(bucket.square());
    }
    if (!rows_.empty()) multiply(space);
  }

  /// Stops early when so little of the inertia is left that the sample no longer shows where it is.
  std::vector<const double*> pick(size_t most, size_t trials,
                                  const std::function<double()>& uniform) {
    std::vector<const double*> picked;
    std::vector<double> running(rows_.size());
    double first_inertia = 0;
    while (picked.size() < most && !rows_.empty()) {
      std::ranges::transform(weights_, squares_, running.begin(), std::multiplies{});
      std::partial_sum(running.begin(), running.end(), running.begin());
      if (picked.empty()) first_inertia = running.back();
      if (!picked.empty() && !(running.back() > first_inertia / 16)) break;

      std::pair best{HUGE_VAL, SIZE_MAX};
      for (size_t trial = 0; trial < trials; ++trial) {
        const auto drawn =
            std::lower_bound(running.begin(), running.end() - 1, uniform() * running.back());
        const auto row = static_cast<size_t>(drawn - running.begin());
        best = std::min(best, {inertia_with(row), row});
      }
      picked.push_back(rows_[best.second]);
      for (size_t i = 0; i < rows_.size(); ++i) squares_[i] = square_with(best.second, i);
    }
    return picked;
  }

 private:
  void multiply(const neighbours::Space& space) {
    const size_t count = rows_.size();
    products_.resize(count * count);
    const Split slabs{{0, space.columns}, 256};
    std::vector<double> slab(slabs[0].count * count);
    for (size_t part = 0; part < slabs.parts(); ++part) {
      const Range columns = slabs[part];
      for (size_t row = 0; row < count; ++row) {
        for (size_t i = 0; i < columns.count; ++i)
          slab[i * count + row] = rows_[row][columns.first + i] - space.centre[columns.first + i];
      }
      cpu::gram<double>({slab.data(), columns.count, count, count}, cpu::Update::add,
                        {products_.data(), count, count, count});
    }
    for (size_t i = 0; i < count; ++i) {
      lengths_.push_back(products_[i * count + i]);
      for (size_t j = 0; j < i; ++j) products_[j * count + i] = products_[i * count + j];
    }
  }

  /// Row i's square, if `row` became a centre.
  [[nodiscard]] double square_with(size_t row, size_t i) const {
    const double square = lengths_[row] + lengths_[i] - 2 * products_[row * rows_.size() + i];
    return std::clamp(square, 0.0, squares_[i]);
  }

  [[nodiscard]] double inertia_with(size_t row) const {
    double inertia = 0;
    for (size_t i = 0; i < rows_.size(); ++i) inertia += weights_[i] * square_with(row, i);
    return inertia;
  }

  std::vector<const double*> rows_;
  std::vector<double> weights_;
  std::vector<double> squares_;  ///< from the nearest centre so far
  std::vector<double> products_;
  std::vector<double> lengths_;  ///< squared
};

/// One pass's share of the start. Its groups do not see each other's picks, which is why a large k
/// still takes eight passes.
struct Round {
  size_t picks;
  size_t groups;
  size_t buckets;

  Round(const Passes& passes, size_t found)
      : picks(std::min(passes.k - found, std::max(picks_per_group, ceil_div(passes.k, 8)))),
        groups(ceil_div(picks, picks_per_group)) {
    const size_t affordable = std::max(8 * ceil_div(picks, groups), mib / passes.space.columns);
    buckets =
        std::min(groups * std::min(8 * picks_per_group, affordable), passes.input.shape().rows());
  }

  [[nodiscard]] size_t finish_bytes() const {
    const size_t rows = ceil_div(buckets, groups);
    return std::min(groups, most_groups_at_once) * rows * (rows + 256) * sizeof(double);
  }
};

/// Puts the round's distinct picks in `centres`, and returns how many.
size_t pick_centres(const Passes& passes, const Round& round, const double* partial,
                    std::uint64_t seed, std::uint64_t stream, double* centres) {
  const auto trials = static_cast<size_t>(2 + std::log(passes.k));
  std::vector<std::vector<const double*>> picks(round.groups);
  ThreadPool threads(std::min(passes.runner.job.placement.threads, most_groups_at_once));
  threads.for_each(round.groups, [&](size_t group, size_t) {
    std::uint64_t counter = group << 32U;
    picks[group] = Group(passes.space, partial, even_share({0, round.buckets}, round.groups, group))
                       .pick(even_share({0, round.picks}, round.groups, group).count, trials,
                             [&] { return open_uniform(philox(seed, counter++, stream)); });
  });
  const size_t columns = passes.space.columns;
  std::unordered_set<std::string_view> seen;
  for (const std::vector<const double*>& group : picks) {
    for (const double* row : group) {
      if (seen.emplace(reinterpret_cast<const char*>(row), columns * sizeof(double)).second)
        centres = std::copy_n(row, columns, centres);
    }
  }
  return seen.size();
}

}  // namespace

void read_centres(const io::Source& array, size_t first_row, Metric metric,
                  std::span<double> centres) {
  using neighbours::Flaw, neighbours::fault_at;
  const size_t columns = array.shape().columns();
  std::vector<std::byte> stored(columns * size_of(array.dtype()));
  for (size_t done = 0; done < centres.size(); done += columns) {
    const size_t first = first_row * columns + done;
    const std::span row = centres.subspan(done, columns);
    array.read({first, columns}, stored.data());
    convert({array.dtype(), stored.data()}, columns, row.data());
    for (size_t i = 0; i < columns; ++i) {
      if (!neighbours::is_acceptable(row[i]))
        throw InputError(explain_flaw(array, fault_at(first + i, neighbours::flaw_of(row[i]))));
    }
    if (metric == Metric::cosine && !normalise(row))
      throw InputError(explain_flaw(array, fault_at(first, Flaw::zero_row)));
  }
}

std::vector<double> given_centres(Passes& passes, const io::Source& given) {
  std::vector<double> centres(given.shape().elements());
  passes.runner.from_root(std::as_writable_bytes(std::span(centres)),
                          [&] { read_centres(given, 0, passes.space.metric, centres); });
  return centres;
}

std::vector<double> seeded_centres(Passes& passes, std::uint64_t seed) {
  engine::Runner& runner = passes.runner;
  const size_t columns = passes.space.columns;
  std::vector<double> centres(columns);
  const std::span first(centres);
  runner.from_root(std::as_writable_bytes(first), [&] {
    const auto rows = static_cast<double>(passes.input.shape().rows());
    const double row = std::min(open_uniform(philox(seed, 0)) * rows, rows - 1);
    read_centres(passes.input, static_cast<size_t>(row), passes.space.metric, first);
  });

  size_t found = 1;
  engine::iterate(runner, std::tie(centres, found), passes.k - 1, [&](size_t number) {
    const Round round(passes, found);
    const double* partial = passes.sample(std::span(centres).first(found * columns), round.buckets,
                                          seed, 2 * number + 1, round.finish_bytes());
    centres.resize(passes.k * columns);  // Not sooner, since a dry run ends at the first pass.
    const std::span rest = std::span(centres).subspan(found * columns);
    size_t added = 0;
    runner.from_root(std::as_writable_bytes(std::span(&added, 1)), [&] {
      added = pick_centres(passes, round, partial, seed, 2 * number + 2, rest.data());
    });
    runner.broadcast(rest.first(added * columns));
    found += added;
    return added > 0 && found < passes.k;
  });
  // Every row is a centre already. These lose all ties, and stay empty.
  for (; found < passes.k; ++found)
    std::ranges::copy_n(centres.data(), static_cast<std::ptrdiff_t>(columns),
                        &centres[found * columns]);
  return centres;
}

}  // namespace gpubatch::kmeans
