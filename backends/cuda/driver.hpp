// The CUDA driver's entry points that the backend calls. A test checks them against cuda.h.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/vendor_library.hpp"
#include "base/cuda_abi.hpp"

namespace rill::backends::cu {

using namespace base::cu;

struct IpcHandle {
  uint8_t bytes[64];
};

// X(name, the version whose signature this is, parameters). The driver keeps every old signature
// and picks one by that version, so a newer driver cannot change what a call means.
#define RILL_CUDA_REQUIRED(X)                                                                      \
  X(cuGetErrorName, 6000, (int, const char**))                                                     \
  X(cuDeviceGetCount, 2000, (int*))                                                                \
  X(cuDeviceGet, 2000, (int*, int))                                                                \
  X(cuDeviceGetName, 2000, (char*, int, int))                                                      \
  X(cuDeviceGetUuid, 11040, (void*, int))                                                          \
  X(cuDeviceGetPCIBusId, 4010, (char*, int, int))                                                  \
  X(cuDeviceTotalMem, 3020, (size_t*, int))                                                        \
  X(cuDeviceGetAttribute, 2000, (int*, int, int))                                                  \
  X(cuDeviceCanAccessPeer, 4000, (int*, int, int))                                                 \
  X(cuDevicePrimaryCtxRetain, 7000, (Handle*, int))                                                \
  X(cuDevicePrimaryCtxGetState, 7000, (int, unsigned*, int*))                                      \
  X(cuDevicePrimaryCtxRelease, 11000, (int))                                                       \
  X(cuCtxGetCurrent, 4000, (Handle*))                                                              \
  X(cuCtxPushCurrent, 4000, (Handle))                                                              \
  X(cuCtxPopCurrent, 4000, (Handle*))                                                              \
  X(cuCtxEnablePeerAccess, 4000, (Handle, unsigned))                                               \
  X(cuMemGetInfo, 3020, (size_t*, size_t*))                                                        \
  X(cuMemAlloc, 3020, (Address*, size_t))                                                          \
  X(cuMemFree, 3020, (Address))                                                                    \
  X(cuMemFreeAsync, 11020, (Address, Handle))                                                      \
  X(cuMemHostAlloc, 2020, (void**, size_t, unsigned))                                              \
  X(cuMemFreeHost, 2000, (void*))                                                                  \
  X(cuMemAllocManaged, 6000, (Address*, size_t, unsigned))                                         \
  X(cuMemPrefetchAsync, 8000, (Address, size_t, int, Handle))                                      \
  X(cuMemAdvise, 8000, (Address, size_t, int, int))                                                \
  X(cuMemHostRegister, 6050, (void*, size_t, unsigned))                                            \
  X(cuMemHostUnregister, 4000, (void*))                                                            \
  X(cuPointerGetAttribute, 4000, (void*, int, Address))                                            \
  X(cuPointerGetAttributes, 7000, (unsigned, int*, void**, Address))                               \
  X(cuMemcpyAsync, 4000, (Address, Address, size_t, Handle))                                       \
  X(cuMemcpy2DAsync, 3020, (const Copy2D*, Handle))                                                \
  X(cuMemcpy3DAsync, 3020, (const Copy3D*, Handle))                                                \
  X(cuMemcpyPeerAsync, 4000, (Address, Handle, Address, Handle, size_t, Handle))                   \
  X(cuMemcpy3DPeerAsync, 4000, (const Copy3D*, Handle))                                            \
  X(cuMemsetD8Async, 3020, (Address, unsigned char, size_t, Handle))                               \
  X(cuMemsetD16Async, 3020, (Address, unsigned short, size_t, Handle))                             \
  X(cuMemsetD32Async, 3020, (Address, unsigned, size_t, Handle))                                   \
  X(cuStreamCreateWithPriority, 5050, (Handle*, unsigned, int))                                    \
  X(cuStreamDestroy, 4000, (Handle))                                                               \
  X(cuStreamQuery, 2000, (Handle))                                                                 \
  X(cuStreamSynchronize, 2000, (Handle))                                                           \
  X(cuStreamGetCtx, 9020, (Handle, Handle*))                                                       \
  X(cuStreamWaitEvent, 3020, (Handle, Handle, unsigned))                                           \
  X(cuEventCreate, 2000, (Handle*, unsigned))                                                      \
  X(cuEventDestroy, 4000, (Handle))                                                                \
  X(cuEventRecord, 2000, (Handle, Handle))                                                         \
  X(cuEventQuery, 2000, (Handle))                                                                  \
  X(cuEventSynchronize, 2000, (Handle))                                                            \
  X(cuEventElapsedTime, 2000, (float*, Handle, Handle))                                            \
  X(cuLaunchHostFunc, 10000, (Handle, HostFunction, void*))                                        \
  X(cuLaunchKernel, 4000,                                                                          \
    (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, \
     void**))                                                                                      \
  X(cuFuncGetAttribute, 2020, (int*, int, Handle))                                                 \
  X(cuFuncSetAttribute, 9000, (Handle, int, int))                                                  \
  X(cuLinkCreate, 6050, (unsigned, int*, void**, Handle*))                                         \
  X(cuLinkAddData, 6050, (Handle, int, void*, size_t, const char*, unsigned, int*, void**))        \
  X(cuLinkComplete, 5050, (Handle, void**, size_t*))                                               \
  X(cuLinkDestroy, 5050, (Handle))                                                                 \
  X(cuModuleLoadData, 2000, (Handle*, const void*))                                                \
  X(cuModuleLoadDataEx, 2010, (Handle*, const void*, unsigned, int*, void**))                      \
  X(cuModuleGetGlobal, 3020, (Address*, size_t*, Handle, const char*))                             \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050, (int*, Handle, int, size_t))                \
  X(cuCtxGetStreamPriorityRange, 5050, (int*, int*))                                               \
  X(cuModuleUnload, 2000, (Handle))                                                                \
  X(cuModuleGetFunction, 2000, (Handle*, Handle, const char*))                                     \
  X(cuThreadExchangeStreamCaptureMode, 10010, (int*))                                              \
  X(cuStreamBeginCapture, 10010, (Handle, int))                                                    \
  X(cuStreamEndCapture, 10000, (Handle, Handle*))                                                  \
  X(cuStreamIsCapturing, 10000, (Handle, int*))                                                    \
  X(cuStreamGetCaptureInfo, 11030, (Handle, int*, uint64_t*, Handle*, const Handle**, size_t*))    \
  X(cuStreamUpdateCaptureDependencies, 11030, (Handle, Handle*, size_t, unsigned))                 \
  X(cuGraphAddChildGraphNode, 10000, (Handle*, Handle, const Handle*, size_t, Handle))             \
  X(cuGraphGetEdges, 10000, (Handle, Handle*, Handle*, size_t*))                                   \
  X(cuGraphNodeFindInClone, 10000, (Handle*, Handle, Handle))                                      \
  X(cuGraphNodeGetType, 10000, (Handle, int*))                                                     \
  X(cuGraphMemcpyNodeGetParams, 10000, (Handle, Copy3D*))                                          \
  X(cuGraphChildGraphNodeGetGraph, 10000, (Handle, Handle*))                                       \
  X(cuGraphKernelNodeGetParams, 10000, (Handle, KernelNode*))                                      \
  X(cuGraphKernelNodeSetParams, 10000, (Handle, const KernelNode*))                                \
  X(cuGraphExecKernelNodeSetParams, 10010, (Handle, Handle, const KernelNode*))                    \
  X(cuEventRecordWithFlags, 11010, (Handle, Handle, unsigned))                                     \
  X(cuMemGetAddressRange, 3020, (Address*, size_t*, Address))                                      \
  X(cuIpcGetMemHandle, 4010, (IpcHandle*, Address))                                                \
  X(cuIpcOpenMemHandle, 11000, (Address*, IpcHandle, unsigned))                                    \
  X(cuIpcCloseMemHandle, 4010, (Address))                                                          \
  X(cuGraphKernelNodeGetAttribute, 11000, (Handle, int, void*))                                    \
  X(cuGraphCreate, 10000, (Handle*, unsigned))                                                     \
  X(cuGraphAddKernelNode, 10000, (Handle*, Handle, const Handle*, size_t, const KernelNode*))      \
  X(cuGraphClone, 10000, (Handle*, Handle))                                                        \
  X(cuGraphDestroy, 10000, (Handle))                                                               \
  X(cuGraphGetNodes, 10000, (Handle, Handle*, size_t*))                                            \
  X(cuGraphInstantiateWithFlags, 11040, (Handle*, Handle, unsigned long long))                     \
  X(cuGraphLaunch, 10000, (Handle, Handle))                                                        \
  X(cuGraphExecDestroy, 10000, (Handle))

// A driver that lacks one of these loses only the feature behind it.
#define RILL_CUDA_OPTIONAL(X)                                                      \
  X(cuCtxGetId, 12000, (Handle, unsigned long long*))                              \
  X(cuStreamGetId, 12000, (Handle, unsigned long long*))                           \
  X(cuFuncGetName, 12030, (const char**, Handle))                                  \
  X(cuLaunchKernelEx, 11060, (const LaunchConfig*, Handle, void**, void**))        \
  X(cuFuncGetParamInfo, 12040, (Handle, size_t, size_t*, size_t*))                 \
  X(cuGraphAddDependencies, 12030,                                                 \
    (Handle, const Handle*, const Handle*, const EdgeData*, size_t))               \
  X(cuGraphExecUpdate, 10020, (Handle, Handle, Handle*, int*))                     \
  X(cuUserObjectCreate, 11030, (Handle*, void*, HostFunction, unsigned, unsigned)) \
  X(cuUserObjectRelease, 11030, (Handle, unsigned))                                \
  X(cuGraphRetainUserObject, 11030, (Handle, Handle, unsigned, unsigned))

struct Driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define RILL_DECLARE(name, version, parameters) int(*name) parameters;
  RILL_CUDA_REQUIRED(RILL_DECLARE)
  RILL_CUDA_OPTIONAL(RILL_DECLARE)
#undef RILL_DECLARE

  /// cuStreamGetCtx from 12.5, which gives a green context's stream its primary context. May be
  /// null.
  int (*cuStreamGetCtx_v2)(Handle, Handle*, Handle*);
  /// cuGraphGetEdges from 12.3, which gives 8 bytes of data for each edge. The older form refuses a
  /// graph that has programmatic edges. May be null.
  int (*get_edges_with_data)(Handle, Handle*, Handle*, uint64_t*, size_t*);

  /// Whether a call on a stream or an event works with any context current, or none. That is not
  /// promised, so it is relied on only from the version on which it was seen.
  bool handles_bring_context;
  int version;  // 13000 for CUDA 13.0
};

/// Loads and initialises the driver. Returns how many devices it has.
int load_driver(VendorLibrary& library, Driver& driver);

}  // namespace rill::backends::cu
