// Kokkos's kernels on a stream of rill's, over memory from rill's pool.
#include <Kokkos_Core.hpp>
#include <cstdio>
#include <rill/cuda.hpp>
#include <rill/hip.hpp>
#include <rill/rill.hpp>
#include <string>

namespace {

using Space = Kokkos::DefaultExecutionSpace;
using Field = Kokkos::View<double*, Space, Kokkos::MemoryUnmanaged>;

// Kokkos has chosen the device. An instance of its execution space launches on the stream.
#if defined(KOKKOS_ENABLE_CUDA)
std::string kokkos_device() { return "cuda:" + std::to_string(Space().cuda_device()); }
Space space_on(rill::StreamRef stream) { return Space(rill::cuda::native(stream)); }
void before_kokkos(rill::StreamRef) {}
#elif defined(KOKKOS_ENABLE_HIP)
std::string kokkos_device() { return "hip:" + std::to_string(Space().hip_device()); }
Space space_on(rill::StreamRef stream) { return Space(rill::hip::native(stream)); }
void before_kokkos(rill::StreamRef) {}
#else
// Kokkos's CPU spaces have no stream. They run at once, so the host has to wait for rill's work.
std::string kokkos_device() { return "host"; }
Space space_on(rill::StreamRef) { return {}; }
void before_kokkos(rill::StreamRef stream) { stream.synchronize(); }
#endif

void step(const Space& space, rill::StreamRef stream, const Field& u) {
  const rill::Buffer<double> temporary{stream, u.size()};  // no cudaMalloc, and no fence
  stream.fill(temporary, 0.5);
  const Field du(temporary.data(), temporary.size());
  before_kokkos(stream);
  Kokkos::parallel_for(
      Kokkos::RangePolicy<Space>(space, 0, u.size()), KOKKOS_LAMBDA(size_t i) { u(i) += du(i); });
}  // the pool reuses the temporary in stream order, so after the kernel

}  // namespace

int main(int count, char** arguments) {
  const Kokkos::ScopeGuard kokkos(count, arguments);
  const rill::Stream stream{rill::Context::open(kokkos_device())};
  const Space space = space_on(stream);  // declared after the stream, so destroyed before it
  const rill::Buffer<double> u{stream, 1000};
  stream.fill(u, 1.0);
  for (int i = 0; i < 10; ++i) step(space, stream, Field(u.data(), u.size()));

  double last = 0;
  stream.copy_blocking(last, u.subspan(999, 1));
  std::printf("the last cell is %g\n", last);
  return last == 6 ? 0 : 1;
}
