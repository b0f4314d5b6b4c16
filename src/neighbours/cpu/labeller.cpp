#include "neighbours/labeller.hpp"

#include <algorithm>
#include <numeric>

#include "core/simd.hpp"
#include "neighbours/cpu/panel.hpp"
#include "neighbours/cpu/unit_rows.hpp"
#include "neighbours/guess.hpp"

namespace gpubatch::neighbours {
namespace {

constexpr size_t rows_at_once = 256;
constexpr size_t centres_at_once = 1024;

float highest(const float* scores, size_t count) {
  float best = -HUGE_VALF;
#pragma omp simd reduction(max : best)
  for (size_t i = 0; i < count; ++i) best = scores[i] > best ? scores[i] : best;
  return best;
}

/// It turns the products into scores.
void improve(Guess& guess, float* products, float inverse_norm, const CentreBound* bounds,
             Range centres, float error) {
  vectorised([&] {
    const CentreBound* own = bounds + centres.first;
#pragma omp simd
    for (size_t i = 0; i < centres.count; ++i)
      products[i] = score(products[i], inverse_norm, {own[i].norm, own[i].offset}, error);
    const float best = highest(products, centres.count);
    if (!(best > guess.second)) return;
    float* place = std::find(products, products + centres.count, best);
    *place = -HUGE_VALF;
    guess.merge(
        {best, highest(products, centres.count),
         static_cast<std::uint32_t>(centres.first + static_cast<size_t>(place - products))});
  });
}

class CpuLabeller final : public Labeller {
 public:
  CpuLabeller(Labelling labelling, const engine::KernelSetup& setup)
      : labelling_(std::move(labelling)),
        error_(float32_error(space().columns)),
        centres_(space(), setup.scratch, labelling_.k()),
        bounds_(setup.scratch.take<CentreBound>(labelling_.k())),
        labels_(setup.scratch.take<std::uint32_t>(labelling_.step_rows)) {
    const size_t rows = std::min(rows_at_once, labelling_.step_rows);
    for (size_t i = 0; i < setup.threads; ++i) {
      workers_.push_back(
          {UnitRows(space(), setup.scratch, rows), Panel(space()),
           setup.scratch.take<float>(rows * std::min(centres_at_once, labelling_.k()))});
    }
  }

  const std::uint32_t* label(const engine::Work& work) override {
    if (centres_.stored().data == nullptr) prepare_centres(*work.threads);
    const engine::Operand& input = work.inputs[0];
    const Split blocks{{0, input.rows}, rows_at_once};
    work.threads->for_each(blocks.parts(), [&](size_t block, size_t worker) {
      const Range rows = blocks[block];
      const engine::Operand part{
          engine::Slice::of_rows({input.first / input.columns + rows.first, rows.count},
                                 input.columns),
          input.from(rows.first * input.columns)};
      label_block(part, labels_ + rows.first, workers_[worker]);
    });
    for (const Worker& worker : workers_) *work.fault = std::min(*work.fault, worker.fault);
    return labels_;
  }

  [[nodiscard]] const double* centres() const override { return labelling_.centres; }

 private:
  struct Worker {
    UnitRows rows;
    Panel panel;
    float* products;
    size_t fault = engine::no_fault;
  };

  [[nodiscard]] const Space& space() const { return labelling_.space; }

  void prepare_centres(ThreadPool& threads) {
    // A mean may round to just beyond the largest value, which is no fault of the input.
    static_cast<void>(centres_.prepare(labelling_.centres_at(centres()), threads));
    for (size_t i = 0; i < labelling_.k(); ++i) bounds_[i] = centre_bound(centres_.square(i));
  }

  void label_block(const engine::Operand& rows, std::uint32_t* labels, Worker& worker) const {
    ThreadPool alone(1);
    worker.fault = std::min(worker.fault, worker.rows.prepare(rows, alone));
    std::vector<Guess> guesses(rows.rows);
    const Split parts{{0, space().filter == Filter::none ? 0 : labelling_.k()}, centres_at_once};
    for (size_t part = 0; part < parts.parts(); ++part) {
      const size_t width = parts[part].count;
      cpu::product_of_rows(worker.rows.part({0, rows.rows}), centres_.part(parts[part]),
                           {worker.products, rows.rows, width, width});
      for (size_t row = 0; row < rows.rows; ++row) {
        improve(guesses[row], worker.products + row * width, worker.rows.bounds()[row].inverse_norm,
                bounds_, parts[part], error_);
      }
    }
    std::vector<std::uint32_t> doubtful;
    for (std::uint32_t row = 0; row < rows.rows; ++row) {
      const Guess& guess = guesses[row];
      labels[row] = guess.centre;
      const double limit = guess.limit(space().metric, rows.columns, error_,
                                       worker.rows.square(row), centres_.square(guess.centre));
      if (!guess.is_certain(worker.rows.as_query(row, limit))) doubtful.push_back(row);
    }
    if (!doubtful.empty()) measure(rows, doubtful, labels, worker.panel);
  }

  /// In float32 so few are in doubt that they can be measured against every centre.
  void measure(Elements rows, std::span<const std::uint32_t> doubtful, std::uint32_t* labels,
               Panel& panel) const {
    std::vector nearest(doubtful.size(), HUGE_VAL);
    std::array<std::uint32_t, Panel::width> numbers{};
    const Split panels{{0, labelling_.k()}, Panel::width};
    for (size_t part = 0; part < panels.parts(); ++part) {
      const auto own = std::span(numbers).first(panels[part].count);
      std::iota(own.begin(), own.end(), panels[part].first);
      const auto distances = panel.measure(rows, doubtful, centres_.stored(), own);
      for (size_t i = 0; i < doubtful.size(); ++i) {
        for (size_t lane = 0; lane < own.size(); ++lane) {
          if (!(distances[i][lane] < nearest[i])) continue;
          nearest[i] = distances[i][lane];
          labels[doubtful[i]] = own[lane];
        }
      }
    }
  }

  Labelling labelling_;
  float error_;
  UnitRows centres_;
  CentreBound* bounds_;
  std::uint32_t* labels_;
  std::vector<Worker> workers_;
};

}  // namespace

LabellerMaker cpu_labellers(const Labelling& labelling) {
  return [labelling](const engine::KernelSetup& setup) {
    return std::make_unique<CpuLabeller>(labelling, setup);
  };
}

}  // namespace gpubatch::neighbours
