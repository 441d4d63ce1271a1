// Softmax over one long vector of moderate values, in two passes with scratch between them.

extern "C" __global__ void exponentiate(float* powers, double* total, const float* x, size_t n) {
  float sum = 0;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += powers[i] = expf(x[i]);
  for (int distance = warpSize / 2; distance > 0; distance /= 2)
    sum += __shfl_down_sync(~0u, sum, distance);
  if (threadIdx.x % warpSize == 0) atomicAdd(total, sum);
}

extern "C" __global__ void normalise(float* y, const float* powers, const double* total, size_t n) {
  const float scale = 1 / *total;
  for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    y[i] = powers[i] * scale;
}
