// The tile operations on cuBLAS and cuSOLVER. Each call borrows a handle and a scratch workspace,
// so nothing here depends on the stream, or on whether it is capturing.
#include <rill/cublas.hpp>
#include <rill/cusolver.hpp>

#include "cholesky/cuda_calls.hpp"
#include "cholesky/library.hpp"
#include "cholesky/raw_schedules.hpp"

namespace cholesky {
namespace {

class Cuda final : public Library {
 public:
  Cuda() {
    if (const rill::DeviceInfo info = gpu_.info(); std::string_view(info.backend) != "cuda")
      throw std::runtime_error(std::string("this program needs a CUDA device, not ") + info.id);
  }

  const char* name() const override { return "cusolver"; }
  rill::Context context() const override { return gpu_; }
  size_t workspace_bytes() const override { return rill::cublas::Library::kWorkspaceBytes; }

  void submit(rill::StreamRef stream, const Task& task) override {
    with_tiles(task, [&](auto... tiles) { rill::declare_access(stream, tiles...); });
    if (task.operation != Operation::potrf) return call_blas(blas_.bind(stream), task);
    const auto solver = solvers_.bind(stream);
    const size_t bytes = potrf_workspace_bytes(solver, task);
    call_potrf(solver, task, solver.workspace(bytes), bytes);
  }

  Baselines baselines(const TaskGraph& graph, size_t streams_per_priority) override {
    const auto raw =
        std::make_shared<RawSchedules>(gpu_.info().ordinal, graph, streams_per_priority);
    return {[raw] { raw->dataflow(); }, [raw] { raw->replay(); }};
  }

 private:
  rill::Context gpu_ = rill::Context::open();
  rill::cublas::HandlePool blas_;
  rill::cusolver::HandlePool solvers_;
};

}  // namespace

std::unique_ptr<Library> open_library() { return std::make_unique<Cuda>(); }

}  // namespace cholesky
