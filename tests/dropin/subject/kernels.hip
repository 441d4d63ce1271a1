#include <hip/hip_runtime.h>

#include "kernels.hpp"

extern "C" __global__ void mix(Mix) {}
extern "C" __global__ void hold(void*) {}

__device__ uint32_t input[16];
__device__ uint32_t output[16];

void launch_mix(hipStream_t stream, Mix work) { mix<<<1, 1, 0, stream>>>(work); }
void launch_hold(hipStream_t stream, void* gate) { hold<<<1, 1, 0, stream>>>(gate); }

const void* mix_kernel() { return reinterpret_cast<const void*>(&mix); }
const void* input_symbol() { return &input; }
const void* output_symbol() { return &output; }
