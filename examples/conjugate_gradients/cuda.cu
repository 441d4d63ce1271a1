// cuBLAS for the solver, and the solver's twin in plain CUDA.
#include <cub/block/block_reduce.cuh>
#include <rill/cublas.hpp>

#include "conjugate_gradients/platform.hpp"

namespace cg {
namespace {

constexpr unsigned kThreads = 256;

template <class Status>
void check(Status status) {
  if (status != Status{}) throw std::runtime_error("CUDA or cuBLAS: " + std::to_string(status));
}

__device__ size_t thread_index() { return size_t{blockIdx.x} * kThreads + threadIdx.x; }

__global__ void start(size_t cells, double* u, double* r, double* p, double* scalars) {
  if (const size_t i = thread_index(); i < cells) u[i] = 0, r[i] = p[i] = 1, *scalars = cells;
}

__global__ void apply(size_t side, const double* p, double* q) {
  if (const size_t x = thread_index(), y = blockIdx.y; x < side)
    q[y * side + x] = laplacian(p, side, x, y);
}

__global__ void advance(size_t cells, double* u, double* r, const double* p, const double* q,
                        const double* before, const double* pq) {
  const double alpha = ratio(*before, *pq);
  if (const size_t i = thread_index(); i < cells) u[i] += alpha * p[i], r[i] -= alpha * q[i];
}

__global__ void turn(size_t cells, double* p, const double* r, const double* after,
                     const double* before) {
  if (const size_t i = thread_index(); i < cells) p[i] = r[i] + ratio(*after, *before) * p[i];
}

// ---- The fused kernels. Each waits for the one before it, so that its launch can be programmatic.

constexpr unsigned kMostBlocks = 1024;

struct Sums {
  double of_block[kMostBlocks];
  unsigned arrived;
};

__device__ void wait_for_previous() {
#if __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#endif
}

/// The block that arrives last adds up all the blocks' sums.
__device__ void add_up(double value, Sums* sums, double* total) {
  using Block = cub::BlockReduce<double, kThreads>;
  __shared__ Block::TempStorage storage;
  __shared__ bool is_last;
  value = Block(storage).Sum(value);
  if (threadIdx.x == 0) {
    sums->of_block[blockIdx.x] = value;
    __threadfence();
    is_last = atomicInc(&sums->arrived, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  value = 0;
  for (unsigned i = threadIdx.x; i < gridDim.x; i += kThreads) value += __ldcg(&sums->of_block[i]);
  value = Block(storage).Sum(value);
  if (threadIdx.x == 0) *total = value;
}

__global__ void apply_and_dot(unsigned side, const double* p, double* q, Sums* sums, double* pq) {
  wait_for_previous();
  double sum = 0;
  for (unsigned i = thread_index(); i < side * side; i += gridDim.x * kThreads) {
    const double old = p[i], image = laplacian(p, side, i % side, i / side);
    q[i] = image;
    sum += old * image;
  }
  add_up(sum, sums, pq);
}

__global__ void advance_and_dot(size_t cells, double* u, double* r, const double* p,
                                const double* q, const double* before, const double* pq, Sums* sums,
                                double* after) {
  wait_for_previous();
  const double alpha = ratio(*before, *pq);
  double sum = 0;
  for (size_t i = thread_index(); i < cells; i += gridDim.x * kThreads) {
    const double next_u = u[i] + alpha * p[i], next_r = r[i] - alpha * q[i];
    u[i] = next_u;
    r[i] = next_r;
    sum += next_r * next_r;
  }
  add_up(sum, sums, after);
}

__global__ void wait_and_turn(size_t cells, double* p, const double* r, const double* after,
                              const double* before) {
  wait_for_previous();
  if (const size_t i = thread_index(); i < cells) p[i] = r[i] + ratio(*after, *before) * p[i];
}

/// Its memory, handle and graphs are made once, outside the timed solves.
class RawSolver {
 public:
  RawSolver(size_t side, double* solution) : side_(side), cells_(side * side), u_(solution) {
    constexpr size_t kWorkspaceBytes = rill::cublas::Library::kWorkspaceBytes;
    check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    check(cudaMalloc(&workspace_, kWorkspaceBytes));
    for (double** field : {&r_, &p_, &q_}) check(cudaMalloc(field, cells_ * sizeof(double)));
    check(cudaMalloc(&scalars_, 3 * sizeof(double)));
    check(cudaMallocHost(&seen_, sizeof(double)));
    check(cublasCreate(&blas_));
    check(cublasSetStream(blas_, stream_));
    check(cublasSetWorkspace(blas_, workspace_, kWorkspaceBytes));
    check(cublasSetPointerMode(blas_, CUBLAS_POINTER_MODE_DEVICE));

    check(cudaMalloc(&sums_, sizeof(Sums)));
    check(cudaMemsetAsync(sums_, 0, sizeof(Sums), stream_));
    with_blas_ = instantiate(false);
    fused_ = instantiate(true);
  }
  ~RawSolver() {
    cudaGraphExecDestroy(with_blas_);
    cudaGraphExecDestroy(fused_);
    cudaFree(sums_);
    cublasDestroy(blas_);
    cudaFreeHost(seen_);
    for (double* memory : {workspace_, r_, p_, q_, scalars_}) cudaFree(memory);
    cudaStreamDestroy(stream_);
  }
  RawSolver(const RawSolver&) = delete;
  RawSolver& operator=(const RawSolver&) = delete;

  enum class Way { eager, graph, fused };

  int solve(Way way) {
    start<<<blocks(cells_), kThreads, 0, stream_>>>(cells_, u_, r_, p_, scalars_);
    for (int done = kIterationsPerCheck;; done += kIterationsPerCheck) {
      if (way == Way::eager)
        iterate_to_next_check(false);
      else
        check(cudaGraphLaunch(way == Way::fused ? fused_ : with_blas_, stream_));
      check(cudaMemcpyAsync(seen_, scalars_, sizeof(double), cudaMemcpyDeviceToHost, stream_));
      check(cudaStreamSynchronize(stream_));
      if (has_converged(*seen_, cells_)) return done;
    }
  }

 private:
  static unsigned blocks(size_t count) { return (count + kThreads - 1) / kThreads; }

  cudaGraphExec_t instantiate(bool is_fused) {
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t executable = nullptr;
    check(cudaStreamBeginCapture(stream_, cudaStreamCaptureModeRelaxed));
    iterate_to_next_check(is_fused);
    check(cudaStreamEndCapture(stream_, &graph));
    check(cudaGraphInstantiate(&executable, graph));
    cudaGraphDestroy(graph);
    return executable;
  }

  template <class Kernel, class... Arguments>
  void launch_programmatic(Kernel kernel, unsigned grid, Arguments... arguments) {
    cudaFuncAttributes code{};
    check(cudaFuncGetAttributes(&code, kernel));
    cudaLaunchAttribute attribute{cudaLaunchAttributeProgrammaticStreamSerialization};
    attribute.val.programmaticStreamSerializationAllowed = code.ptxVersion >= 90;
    const cudaLaunchConfig_t config{grid, kThreads, 0, stream_, &attribute, 1};
    check(cudaLaunchKernelEx(&config, kernel, arguments...));
  }

  void iterate_to_next_check(bool is_fused) {
    static_assert(kIterationsPerCheck % 2 == 0);
    for (int i = 0; i < kIterationsPerCheck; ++i) {
      double *before = scalars_ + i % 2, *after = scalars_ + 1 - i % 2, *pq = scalars_ + 2;
      if (is_fused) {
        const unsigned grid = std::min(blocks(cells_), kMostBlocks);
        launch_programmatic(apply_and_dot, grid, side_, p_, q_, sums_, pq);
        launch_programmatic(advance_and_dot, grid, cells_, u_, r_, p_, q_, before, pq, sums_,
                            after);
        launch_programmatic(wait_and_turn, blocks(cells_), cells_, p_, r_, after, before);
        continue;
      }
      apply<<<dim3(blocks(side_), side_), kThreads, 0, stream_>>>(side_, p_, q_);
      check(cublasDdot(blas_, cells_, p_, 1, q_, 1, pq));
      advance<<<blocks(cells_), kThreads, 0, stream_>>>(cells_, u_, r_, p_, q_, before, pq);
      check(cublasDdot(blas_, cells_, r_, 1, r_, 1, after));
      turn<<<blocks(cells_), kThreads, 0, stream_>>>(cells_, p_, r_, after, before);
    }
  }

  size_t side_, cells_;
  double *u_, *r_, *p_, *q_, *scalars_, *workspace_, *seen_;
  cudaStream_t stream_;
  cublasHandle_t blas_;
  Sums* sums_;
  cudaGraphExec_t with_blas_, fused_;
};

}  // namespace

Dot open_blas(rill::Context context) {
  if (const rill::DeviceInfo info = context.info(); std::string_view(info.backend) != "cuda")
    throw std::runtime_error(std::string("this program needs a CUDA device, not ") + info.id);
  return [handles = std::make_shared<rill::cublas::HandlePool>()](
             rill::StreamRef stream, int count, const double* x, const double* y, double* result) {
    const auto blas = handles->bind(stream);
    check(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
    check(cublasDdot(blas, count, x, 1, y, 1, result));
  };
}

std::vector<Solver> raw_solvers(size_t side, double* solution) {
  const auto raw = std::make_shared<RawSolver>(side, solution);
  return {{"raw_eager", [raw] { return raw->solve(RawSolver::Way::eager); }},
          {"raw_graph", [raw] { return raw->solve(RawSolver::Way::graph); }},
          {"raw_fused", [raw] { return raw->solve(RawSolver::Way::fused); }}};
}

}  // namespace cg
