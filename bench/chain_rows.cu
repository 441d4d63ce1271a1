// Short kernels that each depend on the one before, beside a graph that was built by hand.
#include <rill/kernel.hpp>
#include <rill/loop.hpp>

#include "bench/target.hpp"

namespace bench {
namespace {

constexpr int kKernels = 20, kThreads = 256;

/// Each cell reads one that another block has written. The count is a power of two.
struct Shift {
  RILL_FUNCTION void operator()(size_t i) const { to[i] = from[(i + 4099) & (count - 1)] + 1; }

  double* to;
  const double* from;
  size_t count;
};

__global__ void shift(Shift step) { step(size_t{blockIdx.x} * kThreads + threadIdx.x); }

struct Fields {
  Shift step(int kernel) const {
    double* const both[] = {cells.data(), cells.data() + count};
    return {both[1 - kernel % 2], both[kernel % 2], count};
  }

  rill::Stream stream;
  size_t count;
  rill::Buffer<double> cells{stream, 2 * count};
};

struct RawChain {
  RawChain(const Target& target, const Fields& fields) : objects(*target.vendor, 1, 0) {
    const auto stream = static_cast<cudaStream_t>(objects.streams[0]);
    cudaGraph_t graph = nullptr;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
    for (int k = 0; k < kKernels; ++k)
      shift<<<fields.count / kThreads, kThreads, 0, stream>>>(fields.step(k));
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    check(cudaGraphDestroy(graph));
  }
  ~RawChain() { cudaGraphExecDestroy(executable); }

  RawObjects objects;
  cudaGraphExec_t executable = nullptr;
};

void add_chain(const Target& target, size_t count) {
  const int steps = count > 1 << 20 ? 10 : 200;
  const auto shared = std::make_shared<std::weak_ptr<Fields>>();
  Group group{"chain", "doubles:" + std::to_string(count), "raw_replay", 31};
  group.surroundings = [=, &target] {
    std::shared_ptr<Fields> fields(new Fields{rill::Stream(target.context), count});
    fields->stream.fill_blocking(fields->cells, 0);
    *shared = fields;
    return fields;
  };
  group.add("raw_replay", [=, &target]() -> Sampler {
    return [=, raw = std::make_shared<RawChain>(target, *shared->lock())] {
      const RawObjects& objects = raw->objects;
      const double start = now_ns();
      for (int i = 0; i < steps; ++i)
        check(objects.vendor.graph_launch(raw->executable, objects.streams[0]));
      objects.synchronize();
      return (now_ns() - start) / steps;
    };
  });
  group.add("for_each", [=]() -> Sampler {
    const std::shared_ptr<Fields> fields = shared->lock();
    return [=, loop = std::make_shared<rill::Loop>(fields->stream, rill::LoopMode::graph)] {
      const double start = now_ns();
      for (int i = 0; i < steps; ++i)
        loop->run([&] {
          for (int k = 0; k < kKernels; ++k) rill::for_each(fields->stream, count, fields->step(k));
        });
      fields->stream.synchronize();
      return (now_ns() - start) / steps;
    };
  });
  register_group(std::move(group));
}

}  // namespace

void add_chain_rows(const Target& target) {
  for (const size_t count : {1 << 8, 1 << 14, 1 << 17, 1 << 20, 1 << 24}) add_chain(target, count);
}

}  // namespace bench
