// c += a b for row-major matrices of order n, once for each configuration.
#include "configurations.hpp"

template <int kTile, int kCells>
__device__ void multiply(float* c, const float* a, const float* b, int n) {
  constexpr int kThreads = kTile / kCells;  // along each axis
  __shared__ float a_tile[kTile][kTile + 1], b_tile[kTile][kTile];
  const int top = blockIdx.y * kTile, left = blockIdx.x * kTile;
  const auto each_cell = [](auto visit) {
#pragma unroll
    for (int i = 0; i < kCells; ++i)
#pragma unroll
      for (int j = 0; j < kCells; ++j)
        visit(i, j, int(threadIdx.y) + i * kThreads, int(threadIdx.x) + j * kThreads);
  };
  const auto load = [n](const float* matrix, int row, int column) {
    return row < n && column < n ? matrix[size_t(row) * n + column] : 0.0f;
  };

  float sums[kCells][kCells] = {};
  for (int first = 0; first < n; first += kTile) {
    each_cell([&](int, int, int y, int x) {
      a_tile[y][x] = load(a, top + y, first + x);
      b_tile[y][x] = load(b, first + y, left + x);
    });
    __syncthreads();
    for (int k = 0; k < kTile; ++k)
      each_cell([&](int i, int j, int y, int x) { sums[i][j] += a_tile[y][k] * b_tile[k][x]; });
    __syncthreads();
  }
  each_cell([&](int i, int j, int y, int x) {
    if (top + y < n && left + x < n) c[size_t(top + y) * n + left + x] += sums[i][j];
  });
}

#define DEFINE(tile, cells)                                                                      \
  extern "C" __global__ void multiply_##tile##_##cells(float* c, const float* a, const float* b, \
                                                       int n) {                                  \
    multiply<tile, cells>(c, a, b, n);                                                           \
  }
TUNER_CONFIGURATIONS(DEFINE)
