// The stencil, for the host and the GPU alike.
#pragma once

#ifdef __CUDACC__
#define HALO_ANYWHERE __host__ __device__
#else
#define HALO_ANYWHERE
#endif

namespace halo {

/// A rectangle of cells.
struct Box {
  int x, y, width, height;
};

/// There is no product to fuse with a sum, so every device gives the same bits.
HALO_ANYWHERE inline double diffused(const double* cell, long long pitch) {
  return 0.2 * (cell[0] + cell[-1] + cell[1] + cell[-pitch] + cell[pitch]);
}

}  // namespace halo
