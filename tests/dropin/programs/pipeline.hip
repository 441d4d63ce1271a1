// An ordinary HIP program that leans on the null stream's order. It knows nothing of rill, and is
// also built with per-thread default streams. pipeline_bodies.cpp runs its kernel on the host.
#include <hip/hip_runtime.h>

#include <cstdio>

extern "C" __global__ void append(int* number, int digit) { *number = *number * 10 + digit; }

int main() {
  int* number = nullptr;
  int result = 0;
  hipStream_t first, second;
  if (hipMalloc(&number, sizeof(int)) || hipStreamCreate(&first) || hipStreamCreate(&second))
    return 1;
  for (int round = 0; round < 5; ++round) {
    if (hipMemset(number, 0, sizeof(int))) return 1;
#ifdef HIP_API_PER_THREAD_DEFAULT_STREAM
    // The default stream is now an ordinary one. hipMemsetD32 has no per-thread form.
    append<<<1, 1>>>(number, 9);
    if (hipMemsetD32(number, 123, 1)) return 1;
    append<<<1, 1, 0, first>>>(number, 4);
#else
    append<<<1, 1, 0, first>>>(number, 1);
    append<<<1, 1>>>(number, 2);
    hipLaunchKernelGGL(append, 1, 1, 0, second, number, 3);
    append<<<1, 1>>>(number, 4);
#endif
    if (hipGetLastError() || hipMemcpyDtoH(&result, number, sizeof(int))) return 1;
    std::printf("%d\n", result);
  }
}
