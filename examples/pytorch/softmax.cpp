// An operator for PyTorch that needs temporary memory. It knows nothing of captures: inside
// torch.cuda.graph its scratch belongs to that graph, and returns when the graph is deleted.
#include <rill/rill.hpp>

#define EXPORTED extern "C" __attribute__((visibility("default")))

struct Softmax {
  rill::Context gpu;
  rill::Kernel exponentiate, normalise;

  void run(void* torch_stream, float* y, const float* x, size_t n) const {
    const rill::Stream stream = rill::Stream::borrow(gpu, torch_stream, "pytorch");
    const rill::Scratch powers = stream.scratch(n * sizeof(float));
    const rill::Scratch total = stream.scratch(sizeof(double));
    stream.fill(total.span<double>(), 0);
    stream.launch(exponentiate, {128, 256}, powers, total, x, n);
    stream.launch(normalise, {128, 256}, y, powers, total, n);
  }
};

namespace {

/// Null, or a message that lasts until this thread's next failure.
template <class Body>
const char* failure_of(Body body) {
  thread_local std::string message;
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    return (message = error.what()).c_str();
  }
}

}  // namespace

EXPORTED const char* softmax_open(int device, const char* gpu_code, Softmax** softmax) {
  return failure_of([&] {
    const auto gpu = rill::Context::open("cuda:" + std::to_string(device));
    const auto module = rill::Module::load_file(gpu, gpu_code);
    *softmax = new Softmax{gpu, module.kernel("exponentiate"), module.kernel("normalise")};
  });
}

EXPORTED void softmax_close(Softmax* softmax) { delete softmax; }

EXPORTED const char* softmax_run(Softmax* softmax, void* stream, float* y, const float* x,
                                 size_t n) {
  return failure_of([&] { softmax->run(stream, y, x, n); });
}

/// Gives unused memory back to the driver, and says how much scratch is left.
EXPORTED const char* softmax_trim(Softmax* softmax, size_t* in_graphs, size_t* reserved) {
  return failure_of([&] {
    softmax->gpu.trim();
    const rill_pool_statistics scratch = softmax->gpu.statistics().scratch;
    *in_graphs = scratch.in_graphs;
    *reserved = scratch.reserved;
  });
}
