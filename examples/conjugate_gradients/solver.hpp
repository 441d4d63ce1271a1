#pragma once

#include "conjugate_gradients/platform.hpp"

namespace cg {

/// What a kernel takes of a solve.
struct Fields {
  size_t side;
  double *u, *r, *p, *q;
  /// The squared residual after even and after odd iterations, and p'q.
  rill::Span<double> scalars;
};

/// The memory of a solve, but for the solution.
struct Arrays {
  Arrays(rill::StreamRef stream, size_t side, double* solution)
      : r(stream, side * side),
        p(stream, side * side),
        q(stream, side * side),
        scalars(stream, 3),
        fields{side, solution, r.data(), p.data(), q.data(), scalars} {}

  const rill::Buffer<double> r, p, q, scalars;
  const Fields fields;
};

/// Sets the fields for the first iteration.
void start(rill::StreamRef stream, const Fields& fields);

enum class Steps {
  eager,
  loop,   ///< the launches go as graphs when that pays
  keyed,  ///< the same, and the two kinds of iteration keep their own graphs
};

/// The device that the solver's kernels were built for.
rill::Context open_device();

/// Returns the number of iterations.
int solve(rill::StreamRef stream, const Dot& dot, size_t side, double* solution, Steps steps);

/// The solvers that need no BLAS.
std::vector<Solver> fused_solvers(rill::StreamRef stream, size_t side, double* solution);

}  // namespace cg
