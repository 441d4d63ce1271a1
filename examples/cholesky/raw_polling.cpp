#include "cholesky/raw_polling.hpp"

#include <cuda_runtime_api.h>

#include <algorithm>

namespace cholesky {

RawPolling::RawPolling(int device, const TaskGraph& graph, size_t streams_per_priority)
    : graph_(graph) {
  check("cudaSetDevice", cudaSetDevice(device));
  check("cusolverDnCreate", cusolverDnCreate(&solver_));
  workspace_bytes_ = std::max<size_t>(32 << 20, potrf_workspace_bytes(solver_, graph.tasks[0]));
  for (const int urgent : {0, 1}) {
    lanes_[urgent].resize(streams_per_priority);
    for (Lane& lane : lanes_[urgent]) {
      check("cudaStreamCreateWithPriority",
            cudaStreamCreateWithPriority(&lane.stream, cudaStreamNonBlocking, -urgent));
      check("cudaMalloc", cudaMalloc(&lane.workspace, workspace_bytes_));
      check("cublasCreate", cublasCreate(&lane.blas));
      check("cublasSetStream", cublasSetStream(lane.blas, lane.stream));
      check("cublasSetWorkspace", cublasSetWorkspace(lane.blas, lane.workspace, workspace_bytes_));
    }
  }
}

RawPolling::~RawPolling() {
  cusolverDnDestroy(solver_);
  for (cudaEvent_t event : spare_events_) cudaEventDestroy(event);
  for (const std::vector<Lane>& level : lanes_) {
    for (const Lane& lane : level) {
      cublasDestroy(lane.blas);
      cudaFree(lane.workspace);
      cudaStreamDestroy(lane.stream);
    }
  }
}

cudaEvent_t RawPolling::submit(const Task& task) {
  const std::vector<Lane>& level = lanes_[task.urgent];
  const Lane& lane = level[turns_[task.urgent]++ % level.size()];
  if (task.operation == Operation::potrf) {
    check("cusolverDnSetStream", cusolverDnSetStream(solver_, lane.stream));
    call_potrf(solver_, task, lane.workspace, workspace_bytes_);
  } else {
    call_blas(lane.blas, task);
  }
  if (spare_events_.empty())
    check("cudaEventCreateWithFlags",
          cudaEventCreateWithFlags(&spare_events_.emplace_back(), cudaEventDisableTiming));
  cudaEvent_t event = spare_events_.back();
  check("cudaEventRecord", cudaEventRecord(event, lane.stream));
  spare_events_.pop_back();
  return event;
}

void RawPolling::solve() {
  Dataflow flow(graph_);
  std::vector<Pending> pending;
  while (!flow.done()) {
    while (flow.any_ready()) {
      const int task = flow.take();
      pending.push_back({submit(graph_.tasks[task]), task});
    }
    std::erase_if(pending, [&](const Pending& entry) {
      const cudaError_t status = cudaEventQuery(entry.event);
      if (status == cudaErrorNotReady) return false;
      check("cudaEventQuery", status);
      spare_events_.push_back(entry.event);
      flow.finish(entry.task);
      return true;
    });
  }
}

}  // namespace cholesky
