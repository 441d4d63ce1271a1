#include "diffuse.hpp"

extern "C" __global__ void diffuse(double* to, const double* from, int pitch, halo::Box box) {
  const long long index = 1LL * blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= 1LL * box.width * box.height) return;
  const long long cell = (box.y + index / box.width) * pitch + box.x + index % box.width;
  to[cell] = halo::diffused(from + cell, pitch);
}
