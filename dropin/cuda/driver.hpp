// The driver's own functions, for the drop-in's calls. No interposer sees those.
#pragma once

#include <string_view>

#include "base/cuda_abi.hpp"

namespace rill::dropin::cuda {

using namespace base::cu;

// X(name, the export's suffix, the version of its signature, parameters)
#define RILL_DROPIN_CUDA_CALLS(X)                                                                 \
  X(cuDriverGetVersion, "", 2020, (int*))                                                         \
  X(cuDevicePrimaryCtxGetState, "", 7000, (int, unsigned*, int*))                                 \
  X(cuCtxGetCurrent, "", 4000, (Handle*))                                                         \
  X(cuCtxGetDevice, "", 2000, (int*))                                                             \
  X(cuStreamGetFlags, "", 5050, (Handle, unsigned*))                                              \
  X(cuFuncGetName, "", 12030, (const char**, Handle))                                             \
  X(cuCtxGetId, "", 12000, (Handle, unsigned long long*))                                         \
  X(cuCtxPushCurrent, "_v2", 4000, (Handle))                                                      \
  X(cuCtxPopCurrent, "_v2", 4000, (Handle*))                                                      \
  X(cuThreadExchangeStreamCaptureMode, "", 10010, (int*))                                         \
  X(cuMemGetInfo, "_v2", 3020, (size_t*, size_t*))                                                \
  X(cuStreamGetCtx, "", 9020, (Handle, Handle*))                                                  \
  X(cuStreamIsCapturing, "", 10000, (Handle, int*))                                               \
  X(cuStreamQuery, "", 2000, (Handle))                                                            \
  X(cuEventCreate, "", 2000, (Handle*, unsigned))                                                 \
  X(cuEventDestroy, "_v2", 4000, (Handle))                                                        \
  X(cuEventRecord, "", 2000, (Handle, Handle))                                                    \
  X(cuEventQuery, "", 2000, (Handle))                                                             \
  X(cuKernelGetFunction, "", 12000, (Handle*, Handle))                                            \
  X(cuModuleGetFunctionCount, "", 12040, (unsigned*, Handle))                                     \
  X(cuFuncGetAttribute, "", 2020, (int*, int, Handle))                                            \
  X(cuFuncGetParamInfo, "", 12040, (Handle, size_t, size_t*, size_t*))                            \
  X(cuLaunchKernelEx, "", 11060, (const LaunchConfig*, Handle, void**, void**))                   \
  X(cuMemsetD8Async, "", 3020, (Address, unsigned char, size_t, Handle))                          \
  X(cuMemsetD16Async, "", 3020, (Address, unsigned short, size_t, Handle))                        \
  X(cuMemsetD32Async, "", 3020, (Address, unsigned, size_t, Handle))                              \
  X(cuMemcpyDtoDAsync, "_v2", 3020, (Address, Address, size_t, Handle))                           \
  X(cuGraphCreate, "", 10000, (Handle*, unsigned))                                                \
  X(cuGraphDestroy, "", 10000, (Handle))                                                          \
  X(cuGraphAddKernelNode, "", 10000, (Handle*, Handle, const Handle*, size_t, const KernelNode*)) \
  X(cuGraphAddMemsetNode, "", 10000,                                                              \
    (Handle*, Handle, const Handle*, size_t, const FillNode*, Handle))                            \
  X(cuGraphAddMemcpyNode, "", 10000,                                                              \
    (Handle*, Handle, const Handle*, size_t, const Copy3D*, Handle))                              \
  X(cuGraphAddDependencies, "_v2", 12030,                                                         \
    (Handle, const Handle*, const Handle*, const EdgeData*, size_t))                              \
  X(cuGraphKernelNodeSetAttribute, "", 11000, (Handle, int, const void*))                         \
  X(cuGraphInstantiateWithFlags, "", 11040, (Handle*, Handle, unsigned long long))                \
  X(cuGraphExecKernelNodeSetParams, "", 10010, (Handle, Handle, const KernelNode*))               \
  X(cuGraphExecMemsetNodeSetParams, "", 10020, (Handle, Handle, const FillNode*, Handle))         \
  X(cuGraphExecMemcpyNodeSetParams, "", 10020, (Handle, Handle, const Copy3D*, Handle))           \
  X(cuGraphLaunch, "", 10000, (Handle, Handle))                                                   \
  X(cuGraphExecDestroy, "", 10000, (Handle))

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define RILL_DECLARE(name, suffix, version, parameters) int(*name) parameters = nullptr;
  RILL_DROPIN_CUDA_CALLS(RILL_DECLARE)
#undef RILL_DECLARE
  int (*cuCtxRecordEvent)(Handle, Handle) = nullptr;  ///< null before CUDA 12.5

  /// Takes one of the driver's exports, if it is one of the above.
  void offer(std::string_view export_name, void* function);
  /// The name of a function that was never offered, or null.
  const char* missing() const;
};

inline constinit Driver driver;

/// The drop-in's names for the default streams. A program may also name the first with
/// CU_STREAM_LEGACY, and the second with null in a `_ptsz` entry point.
inline constexpr Handle kNullStream = nullptr;
inline const Handle kPerThreadStream = reinterpret_cast<Handle>(2);

}  // namespace rill::dropin::cuda
