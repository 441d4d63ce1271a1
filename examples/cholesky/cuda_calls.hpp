// The cuBLAS and cuSOLVER call for each task, shared by rill's schedules and the raw one.
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include <stdexcept>
#include <string>

#include "cholesky/tasks.hpp"

namespace cholesky {

/// For the status of the runtime or of either library.
template <class Status>
void check(const char* call, Status status) {
  if (status != Status{})
    throw std::runtime_error(std::string(call) + " failed with " + std::to_string(status));
}

/// The start of a potrf workspace takes its status. A failure shows in the residual.
inline constexpr size_t kStatusBytes = 256;

inline size_t potrf_workspace_bytes(cusolverDnHandle_t solver, const Task& task) {
  int doubles = 0;
  check("cusolverDnDpotrf_bufferSize",
        cusolverDnDpotrf_bufferSize(solver, CUBLAS_FILL_MODE_LOWER, task.rows, task.c, task.stride,
                                    &doubles));
  return kStatusBytes + doubles * sizeof(double);
}

inline void call_potrf(cusolverDnHandle_t solver, const Task& task, void* workspace, size_t bytes) {
  check("cusolverDnDpotrf",
        cusolverDnDpotrf(solver, CUBLAS_FILL_MODE_LOWER, task.rows, task.c, task.stride,
                         static_cast<double*>(workspace) + kStatusBytes / sizeof(double),
                         (bytes - kStatusBytes) / sizeof(double), static_cast<int*>(workspace)));
}

/// Any task but potrf.
inline void call_blas(cublasHandle_t blas, const Task& task) {
  const double one = 1, minus_one = -1;
  const int ld = task.stride;
  if (task.operation == Operation::trsm)
    check("cublasDtrsm",
          cublasDtrsm(blas, CUBLAS_SIDE_RIGHT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_T,
                      CUBLAS_DIAG_NON_UNIT, task.rows, task.columns, &one, task.a, ld, task.c, ld));
  else if (task.operation == Operation::syrk)
    check("cublasDsyrk", cublasDsyrk(blas, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, task.rows,
                                     task.depth, &minus_one, task.a, ld, &one, task.c, ld));
  else
    check("cublasDgemm",
          cublasDgemm(blas, CUBLAS_OP_N, CUBLAS_OP_T, task.rows, task.columns, task.depth,
                      &minus_one, task.a, ld, task.b, ld, &one, task.c, ld));
}

}  // namespace cholesky
