#include <cstdio>
#include <rill/kernel.hpp>
#include <rill/loop.hpp>

int main() {
  auto gpu = rill::open_for_kernels();  // this compiler's GPU, or else the host
  rill::Stream stream{gpu};
  rill::Buffer<float> field{stream, 1000};
  stream.fill(field, 0);

  float* x = field.data();
  rill::Loop step{stream};  // under rill-run, sends the steps as graphs
  for (int t = 0; t < 21; ++t)
    step.run([&] {
      rill::for_each(
          stream, field.size(), RILL_LAMBDA(size_t i) { x[i] += 0.02f * t; });
    });

  float last = 0;
  stream.copy_blocking(last, field.subspan(999, 1));
  std::printf("%s says %g\n", gpu.info().id, last);
}
