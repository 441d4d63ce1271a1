// Heat that spreads around a ring: the kernel of docs/tutorial.md.
#pragma once

#include <cstdio>
#include <rill/kernel.hpp>
#include <rill/loop.hpp>

constexpr size_t kCells = 1024, kSteps = 1000, kStepsPerFrame = 100;

/// All the heat starts in cell 0.
inline void start(rill::StreamRef stream, rill::Span<double> u) {
  stream.fill(u, 0.0);
  stream.fill(u.subspan(0, 1), 1.0);
}

inline void advance(rill::StreamRef stream, rill::Span<double> next, rill::Span<const double> u) {
  rill::for_each(
      stream, kCells, RILL_LAMBDA(size_t i) {
        next[i] = 0.5 * u[i] + 0.25 * (u[(i + kCells - 1) % kCells] + u[(i + 1) % kCells]);
      });
}
