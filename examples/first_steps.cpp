#include <cstdio>
#include <rill/rill.hpp>

int main() {
  auto gpu = rill::Context::open();  // RILL_DEVICE, else the first GPU, else the host
  rill::Stream upload{gpu}, compute{gpu};
  rill::Buffer<float> x{gpu, 1000}, y{gpu, 1000};

  rill::Graph step = compute.capture([&] {
    auto workspace = compute.scratch(1000 * sizeof(float));  // lives as long as the graph can run
    compute.copy(workspace.span<float>(), x);
    compute.copy(y, workspace.span<float>());
  });

  upload.copy(x, std::vector<float>(1000, 4.2f));  // rill keeps the vector until it has been read
  compute.wait(upload.record());
  step.launch(compute);
  auto result = std::make_shared<std::vector<float>>(1000);
  compute.copy(result, y);

  rill::CompletionQueue done;
  done.after(compute, [&](const rill::Status& status) {
    status.check();
    std::printf("%s says %g\n", gpu.info().id, result->back());
  });
  done.synchronize();
}
