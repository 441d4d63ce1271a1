// The baseline: the dataflow schedule in plain CUDA, polling every pending event.
#pragma once

#include <array>

#include "cholesky/cuda_calls.hpp"

namespace cholesky {

/// Each stream has its own handle and workspace, bound once, and events are reused. So a task costs
/// its library call, one record and its queries.
class RawPolling {
 public:
  RawPolling(int device, const TaskGraph& graph, size_t streams_per_priority);
  ~RawPolling();
  RawPolling(const RawPolling&) = delete;
  RawPolling& operator=(const RawPolling&) = delete;

  void solve();

 private:
  struct Lane {
    cudaStream_t stream;
    cublasHandle_t blas;
    void* workspace;
  };
  struct Pending {
    cudaEvent_t event;
    int task;
  };

  cudaEvent_t submit(const Task& task);

  const TaskGraph& graph_;
  cusolverDnHandle_t solver_ = nullptr;
  size_t workspace_bytes_ = 0;
  std::array<std::vector<Lane>, 2> lanes_;  // normal, urgent
  std::array<size_t, 2> turns_{};
  std::vector<cudaEvent_t> spare_events_;
};

}  // namespace cholesky
