// The example's kernels. g++, nvcc and hipcc all build this file.
#include "halo/diffuse.hpp"

#include <rill/reduce.hpp>

void halo::diffuse(rill::StreamRef stream, double* to, const double* from, int pitch, Box box) {
  // RILL_CHECK would presume that the kernel reads all of `from`, while the halo is being written.
  // It reads the box widened along each axis, but not its corners.
  const size_t first = size_t(box.y) * pitch + box.x, width = box.width, rows = box.height,
               stride = pitch;
  rill::declare_launch(stream, rill::writes_2d(to + first, {width, rows, stride}),
                       rill::reads_2d(from + first - 1, {width + 2, rows, stride}),
                       rill::reads_2d(from + first - stride, {width, rows + 2, stride}));
  rill::for_each(
      stream, {box.width, box.height}, RILL_LAMBDA(size_t x, size_t y) {
        const size_t cell = (box.y + y) * pitch + box.x + x;
        to[cell] = diffused(from + cell, pitch);
      });
}

double halo::squared_change(rill::StreamRef stream, const double* now, const double* before,
                            int pitch, Box box) {
  const auto term = RILL_LAMBDA(size_t x, size_t y) {
    const size_t cell = (box.y + y) * pitch + box.x + x;
    return (now[cell] - before[cell]) * (now[cell] - before[cell]);
  };
  return rill::sum(stream, {box.width, box.height}, term).get();
}
