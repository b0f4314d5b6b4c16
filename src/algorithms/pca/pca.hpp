#pragma once

#include <optional>
#include <string>
#include <vector>

#include "algorithms/cov/cov.hpp"

namespace gpubatch::pca {

class Solver;

enum class Missing { error, omit, drop_columns };
inline const std::vector<std::string> missing_names{"error", "omit", "drop-columns"};

/// Where the iteration starts: from the eigenvectors of a whole matrix, which it then only has to
/// check, or from random vectors. `automatic` chooses by the shape.
enum class Method { covariance, gram, iteration, automatic };
inline const std::vector<std::string> method_names{"covariance", "gram", "iteration", "auto"};

struct Parameters {
  size_t k;
  Method method = Method::automatic;
  Missing missing = Missing::error;
  bool correlation = false;
  const io::Source* weights = nullptr;  ///< one for each column
  bool whiten = false;
  double tolerance = 1e-9;
  size_t most_iterations = 1000;
};

struct Outputs {
  engine::Output* components = nullptr;
  engine::Output* mean = nullptr;
  engine::Output* scores = nullptr;
  engine::Output* eigenvalues = nullptr;
  engine::Output* projection = nullptr;  ///< the centred rows times this are their scores
};

struct Result {
  Method method;
  size_t rows;  ///< that are not left out
  size_t columns;
  std::vector<double> eigenvalues;
  std::vector<double> ratios;  ///< of each to the total variance
  double residual;
  size_t iterations;
  std::optional<std::string> complaint{};  ///< if it has not converged

  // What a reference needs beside the input.
  std::vector<double> means;
  std::vector<double> scales;
  std::vector<double> components;
};

/// Only rank 0 gets the result. Collective.
std::optional<Result> pca(engine::Runner& runner, const io::Source& x, const Parameters& parameters,
                          const Outputs& outputs);

/// On rank 0, all the eigenvalues of a matrix that is at hand. It fills `components`, if given.
std::vector<double> whole_spectrum(const Solver& solver, const cov::Matrix& matrix,
                                   const io::OutputArray* components);

io::Axis component_axis(size_t count);

/// Gives the output on rank 0, if anybody wants it.
const io::OutputArray* reserve_components(engine::Runner& runner, const io::Source& x, size_t k,
                                          engine::Output* output);

/// By plain sums: the means, and that each pair is an eigenpair.
void reference(const Array& x, const Result& result, Comparison& comparison);

}  // namespace gpubatch::pca
