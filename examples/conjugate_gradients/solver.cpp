// Conjugate gradients. The scalars stay on the device, so the host need not wait for an iteration.
#include "conjugate_gradients/solver.hpp"

#include <rill/loop.hpp>

namespace cg {
namespace {

void iterate(rill::StreamRef stream, const Dot& dot, const Fields& f, int parity) {
  const size_t cells = f.side * f.side;
  double *before = &f.scalars[parity], *after = &f.scalars[1 - parity], *pq = &f.scalars[2];
  rill::for_each(
      stream, {f.side, f.side},
      RILL_LAMBDA(size_t x, size_t y) { f.q[y * f.side + x] = laplacian(f.p, f.side, x, y); });
  dot(stream, static_cast<int>(cells), f.p, f.q, pq);
  rill::for_each(
      stream, cells, RILL_LAMBDA(size_t i) {
        const double alpha = ratio(*before, *pq);
        f.u[i] += alpha * f.p[i];
        f.r[i] -= alpha * f.q[i];
      });
  dot(stream, static_cast<int>(cells), f.r, f.r, after);
  rill::for_each(
      stream, cells, RILL_LAMBDA(size_t i) { f.p[i] = f.r[i] + ratio(*after, *before) * f.p[i]; });
}

}  // namespace

rill::Context open_device() { return rill::open_for_kernels(); }

void start(rill::StreamRef stream, const Fields& f) {
  const size_t cells = f.side * f.side;
  rill::for_each(
      stream, cells, RILL_LAMBDA(size_t i) {
        f.u[i] = 0;
        f.r[i] = f.p[i] = 1;
        if (i == 0) f.scalars[0] = static_cast<double>(cells);
      });
}

int solve(rill::StreamRef stream, const Dot& dot, size_t side, double* solution, Steps steps) {
  const Arrays arrays(stream, side, solution);
  const Fields& fields = arrays.fields;
  start(stream, fields);
  rill::Loop loop{stream};
  for (int done = 0;;) {
    const auto body = [&] { iterate(stream, dot, fields, done % 2); };
    if (steps == Steps::eager) body();
    if (steps == Steps::loop) loop.run(body);
    if (steps == Steps::keyed) loop.run(done % 2, body);
    if (++done % kIterationsPerCheck != 0) continue;
    double squared_residual = 0;
    stream.copy_blocking(squared_residual, fields.scalars.subspan(done % 2, 1));
    if (has_converged(squared_residual, side * side)) return done;
  }
}

}  // namespace cg
