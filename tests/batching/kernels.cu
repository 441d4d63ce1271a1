#include "kernels.hpp"

using kernels::Cell;

namespace {

__device__ kernels::Block this_block() {
  unsigned shared_bytes = 0, cluster = 1;
  asm("mov.u32 %0, %%dynamic_smem_size;" : "=r"(shared_bytes));
#if __CUDA_ARCH__ >= 900
  asm("mov.u32 %0, %%cluster_nctaid.x;" : "=r"(cluster));
  cudaGridDependencySynchronize();  // in case the launch is programmatic
#endif
  return {blockIdx.x, gridDim.x, blockDim.x, shared_bytes, cluster};
}

__device__ uint64_t nanoseconds() {
  uint64_t time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

}  // namespace

extern "C" {

#if VARIANT == 0
__global__ void mix(Cell* to, const Cell* from, Cell salt) {
  if (threadIdx.x == 0) kernels::mix(this_block(), to, from, salt);
}
#else
__global__ void mix(Cell* to, const Cell* from, Cell salt, Cell more) {
  if (threadIdx.x == 0) kernels::mix(this_block(), to, from, salt + more + 1);
}
#endif

__global__ void mix_struct(kernels::Salts salts, Cell* to, const Cell* from) {
  if (threadIdx.x == 0) kernels::mix_struct(this_block(), salts, to, from);
}

__global__ void nothing() {}

__global__ void post(volatile unsigned* flag, unsigned value) {
  *flag = value;
  __threadfence_system();
}

__global__ void await(volatile unsigned* flag, unsigned value, volatile unsigned* timed_out) {
  for (const uint64_t began = nanoseconds(); *flag < value && !*timed_out;)
    if (nanoseconds() - began > 10'000'000'000) *timed_out = 1;
}
}
