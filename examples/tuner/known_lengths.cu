// A kernel whose length is known, because it watches the device's own clock.
namespace {

__device__ long long now() {
  long long nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return nanoseconds;
}

}  // namespace

extern "C" __global__ void spin(long long nanoseconds) {
  const long long end = now() + nanoseconds;
  while (now() < end) {
  }
}
