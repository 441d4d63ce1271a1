// rill::sum on a GPU, beside CUB, a copy and a wait.
#include <cub/device/device_reduce.cuh>
#include <rill/reduce.hpp>

#include "bench/sum.hpp"

namespace bench {
namespace {

constexpr int kKernelsBefore = 8, kThreads = 256;

/// It leaves ones as they are.
struct Square {
  RILL_FUNCTION void operator()(size_t i) const { values[i] *= values[i]; }
  double* values;
};

__global__ void square(Square each) { each(blockIdx.x * kThreads + threadIdx.x); }

cudaStream_t raw_stream() {
  static const cudaStream_t stream = [] {
    cudaStream_t created = nullptr;
    check(cudaStreamCreateWithFlags(&created, cudaStreamNonBlocking));
    return created;
  }();
  return stream;
}

double with_cub(Summand& summand) {
  const cudaStream_t stream = raw_stream();
  size_t bytes = summand.workspace.size();
  check(cub::DeviceReduce::Sum(summand.workspace.data(), bytes, summand.values.data(),
                               summand.on_device.data(), static_cast<int>(summand.count), stream));
  check(cudaMemcpyAsync(summand.pinned.data(), summand.on_device.data(), sizeof(double),
                        cudaMemcpyDeviceToHost, stream));
  check(cudaStreamSynchronize(stream));
  return *summand.pinned.data();
}

double with_rill(Summand& summand) {
  const double* values = summand.values.data();
  const auto term = RILL_LAMBDA(size_t i) { return values[i]; };
  return rill::sum(summand.stream, summand.count, term).get();
}

double step_with_cub(Summand& summand) {
  for (int k = 0; k < kKernelsBefore; ++k)
    square<<<summand.count / kThreads, kThreads, 0, raw_stream()>>>({summand.values.data()});
  return with_cub(summand);
}

double step_with_rill(Summand& summand) {
  double total = 0;
  summand.batched.run([&] {
    for (int k = 0; k < kKernelsBefore; ++k)
      rill::for_each(summand.stream, summand.count, Square{summand.values.data()});
    total = with_rill(summand);
  });
  return total;
}

}  // namespace

void add_cuda_sum_rows(const Target& target) {
  add_sum_group(target, "sum_to_host", "kernels:0", Summand::kSmall,
                {{"cub", with_cub}, {"rill", with_rill}});
  add_sum_group(target, "sum_to_host", "kernels:" + std::to_string(kKernelsBefore), Summand::kSmall,
                {{"cub", step_with_cub}, {"rill", step_with_rill}});
  add_sum_group(target, "sum", "", Summand::kLarge, {{"cub", with_cub}, {"rill", with_rill}});
}

}  // namespace bench
