// Conjugate gradients with no BLAS. Each dot product is part of the kernel that makes its operand,
// so an iteration is three kernels.
#include <rill/loop.hpp>
#include <rill/reduce.hpp>

#include "conjugate_gradients/solver.hpp"

namespace cg {
namespace {

void iterate(rill::StreamRef stream, const Fields& f, int parity) {
  const size_t cells = f.side * f.side;
  const rill::Span<double> before = f.scalars.subspan(parity, 1),
                           after = f.scalars.subspan(1 - parity, 1), pq = f.scalars.subspan(2, 1);
  rill::sum(
      stream, pq, {f.side, f.side}, RILL_LAMBDA(size_t x, size_t y) {
        const size_t i = y * f.side + x;
        const double p = f.p[i], q = laplacian(f.p, f.side, x, y);
        f.q[i] = q;
        return p * q;
      });
  rill::sum(
      stream, after, cells, RILL_LAMBDA(size_t i) {
        const double alpha = ratio(before[0], pq[0]);
        const double u = f.u[i] + alpha * f.p[i], r = f.r[i] - alpha * f.q[i];
        f.u[i] = u;
        f.r[i] = r;
        return r * r;
      });
  rill::for_each(
      stream, cells,
      RILL_LAMBDA(size_t i) { f.p[i] = f.r[i] + ratio(after[0], before[0]) * f.p[i]; });
}

/// Like the raw solver, it keeps its memory and its graphs from one solve to the next.
class FusedSolver {
 public:
  FusedSolver(rill::StreamRef stream, size_t side, double* solution)
      : stream_(stream), arrays_(stream, side, solution) {}

  int solve(bool is_captured) {
    static_assert(kIterationsPerCheck % 2 == 0);
    const Fields& fields = arrays_.fields;
    const auto iterate_to_next_check = [&] {
      for (int i = 0; i < kIterationsPerCheck; ++i) iterate(stream_, fields, i % 2);
    };
    if (is_captured && !graph_) graph_ = stream_.capture(iterate_to_next_check);
    start(stream_, fields);
    for (int done = kIterationsPerCheck;; done += kIterationsPerCheck) {
      is_captured ? graph_.launch(stream_) : loop_.run(iterate_to_next_check);
      double squared_residual = 0;
      stream_.copy_blocking(squared_residual, fields.scalars.subspan(0, 1));
      if (has_converged(squared_residual, fields.side * fields.side)) return done;
    }
  }

 private:
  const rill::StreamRef stream_;
  const Arrays arrays_;
  rill::Loop loop_{stream_, rill::LoopMode::graph};
  rill::Graph graph_;
};

}  // namespace

std::vector<Solver> fused_solvers(rill::StreamRef stream, size_t side, double* solution) {
  const auto fused = std::make_shared<FusedSolver>(stream, side, solution);
  return {{"rill_fused", [fused] { return fused->solve(false); }},
          {"rill_fused_graph", [fused] { return fused->solve(true); }}};
}

}  // namespace cg
