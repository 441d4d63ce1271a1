// The tests' kernels for NVIDIA GPUs. support/kernels.cpp has the same ones as host code.
namespace {

__device__ unsigned long long nanoseconds() {
  unsigned long long now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

}  // namespace

extern "C" __global__ void affine(int* values, int count, int scale, int offset) {
  for (int i = threadIdx.x; i < count; i += blockDim.x)
    values[i] = static_cast<unsigned>(values[i]) * scale + offset;
}

extern "C" __global__ void hold(volatile int* gate) {
  gate[1] = 1;
  __threadfence_system();
  const unsigned long long limit = nanoseconds() + gate[2] * 1000000ULL;
  while (!gate[0] && nanoseconds() < limit) __nanosleep(2000);
  gate[3] = !gate[0];
}

extern "C" __global__ void measure(int* sizes) {
  sizes[0] = gridDim.x * blockDim.x;
  sizes[1] = gridDim.y * blockDim.y;
  sizes[2] = gridDim.z * blockDim.z;
}

extern "C" __global__ void fault() { __trap(); }

/// Has 32 KiB of shared memory of its own, and passes `value` through the last int of both kinds.
extern "C" __global__ void through_shared(int* value, int dynamic_ints) {
  __shared__ volatile int fixed[8192];
  extern __shared__ volatile int dynamic[];
  dynamic[dynamic_ints - 1] = *value + 1;
  fixed[8191 - threadIdx.x] = dynamic[dynamic_ints - 1];
  *value = fixed[8191];
}
