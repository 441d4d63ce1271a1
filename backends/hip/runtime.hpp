// rill's private declarations of the HIP runtime, and what differs between its versions.
// A test checks them against the real header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <new>

#include "backends/vendor_library.hpp"

namespace rill::backends::rocm {

using Handle = void*;
using HostFunction = void (*)(void*);
using StreamCallback = void (*)(Handle, int, void*);

struct IpcHandle {
  uint8_t bytes[64];
};

struct PointerAttributes {
  int memory_type;
  int device;
  void* device_pointer;
  void* host_pointer;
  int managed;
  unsigned flags;
};

/// hipDeviceProp_t as the plain symbol fills it in, which is HIP 5's in every version.
struct alignas(8) DeviceProperties {
  char before[396];
  char architecture[256];  // "gfx90a:sramecc+:xnack-"
  char after[140];
};

struct Dim3 {
  unsigned x, y, z;
};

struct KernelAttributes {
  int binary_version, cache_mode;
  size_t constant_bytes, local_bytes;
  int max_dynamic_shared_bytes, max_block_threads, registers, carveout, ptx_version;
  size_t shared_bytes;
};

struct KernelNode {
  unsigned block[3];
  void** extra;
  void* function;
  unsigned grid[3];
  void** arguments;
  unsigned shared_bytes;
};

struct HostNode {
  HostFunction function;
  void* user;
};

// X(our name, the header's name, value)
#define RILL_HIP_CONSTANTS(X)                                                         \
  X(kInvalidValue, hipErrorInvalidValue, 1)                                           \
  X(kOutOfMemory, hipErrorOutOfMemory, 2)                                             \
  X(kInvalidConfiguration, hipErrorInvalidConfiguration, 9)                           \
  X(kNoDevice, hipErrorNoDevice, 100)                                                 \
  X(kInvalidImage, hipErrorInvalidImage, 200)                                         \
  X(kNoBinaryForGpu, hipErrorNoBinaryForGpu, 209)                                     \
  X(kEccUncorrectable, hipErrorECCNotCorrectable, 214)                                \
  X(kPeerAccessUnsupported, hipErrorPeerAccessUnsupported, 217)                       \
  X(kInvalidKernelFile, hipErrorInvalidKernelFile, 218)                               \
  X(kSharedObjectInit, hipErrorSharedObjectInitFailed, 303)                           \
  X(kInvalidHandle, hipErrorInvalidHandle, 400)                                       \
  X(kIllegalState, hipErrorIllegalState, 401)                                         \
  X(kNotFound, hipErrorNotFound, 500)                                                 \
  X(kNotReady, hipErrorNotReady, 600)                                                 \
  X(kIllegalAddress, hipErrorIllegalAddress, 700)                                     \
  X(kLaunchTimeout, hipErrorLaunchTimeOut, 702)                                       \
  X(kPeerAlreadyEnabled, hipErrorPeerAccessAlreadyEnabled, 704)                       \
  X(kStreamDestroyed, hipErrorContextIsDestroyed, 709)                                \
  X(kAssert, hipErrorAssert, 710)                                                     \
  X(kLaunchFailure, hipErrorLaunchFailure, 719)                                       \
  X(kNotSupported, hipErrorNotSupported, 801)                                         \
  X(kCaptureUnsupported, hipErrorStreamCaptureUnsupported, 900)                       \
  X(kCaptureInvalidated, hipErrorStreamCaptureInvalidated, 901)                       \
  X(kCaptureUnjoined, hipErrorStreamCaptureUnjoined, 904)                             \
  X(kCaptureImplicit, hipErrorStreamCaptureImplicit, 906)                             \
  X(kCaptureWrongThread, hipErrorStreamCaptureWrongThread, 908)                       \
  X(kComputeMajor, hipDeviceAttributeComputeCapabilityMajor, 23)                      \
  X(kComputeMinor, hipDeviceAttributeComputeCapabilityMinor, 61)                      \
  X(kMultiprocessors, hipDeviceAttributeMultiprocessorCount, 63)                      \
  X(kHasCooperative, hipDeviceAttributeCooperativeLaunch, 10)                         \
  X(kCacheBytes, hipDeviceAttributeL2CacheSize, 19)                                   \
  X(kBlockX, hipDeviceAttributeMaxBlockDimX, 26)                                      \
  X(kGridX, hipDeviceAttributeMaxGridDimX, 29)                                        \
  X(kBlockThreads, hipDeviceAttributeMaxThreadsPerBlock, 56)                          \
  X(kMultiprocessorThreads, hipDeviceAttributeMaxThreadsPerMultiProcessor, 57)        \
  X(kReachesPageable, hipDeviceAttributePageableMemoryAccess, 65)                     \
  X(kBlockShared, hipDeviceAttributeMaxSharedMemoryPerBlock, 74)                      \
  X(kWarpSize, hipDeviceAttributeWarpSize, 87)                                        \
  X(kMultiprocessorShared, hipDeviceAttributeMaxSharedMemoryPerMultiprocessor, 10002) \
  X(kKernelThreads, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                      \
  X(kStaticShared, HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                           \
  X(kLocalBytes, HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                              \
  X(kRegisters, HIP_FUNC_ATTRIBUTE_NUM_REGS, 4)                                       \
  X(kInvalidFunction, hipErrorInvalidDeviceFunction, 98)                              \
  X(kLaunchOutOfResources, hipErrorLaunchOutOfResources, 701)                         \
  X(kCooperativeTooLarge, hipErrorCooperativeLaunchTooLarge, 720)                     \
  X(kNonBlocking, hipStreamNonBlocking, 1)                                            \
  X(kDisableTiming, hipEventDisableTiming, 2)                                         \
  X(kHostPortable, hipHostMallocPortable, 1)                                          \
  X(kHostCoherent, hipHostMallocCoherent, 0x40000000)                                 \
  X(kRegisterPortable, hipHostRegisterPortable, 1)                                    \
  X(kAttachGlobal, hipMemAttachGlobal, 1)                                             \
  X(kCpuDevice, hipCpuDeviceId, -1)                                                   \
  X(kSetReadMostly, hipMemAdviseSetReadMostly, 1)                                     \
  X(kUnsetReadMostly, hipMemAdviseUnsetReadMostly, 2)                                 \
  X(kSetPreferred, hipMemAdviseSetPreferredLocation, 3)                               \
  X(kUnsetPreferred, hipMemAdviseUnsetPreferredLocation, 4)                           \
  X(kSetAccessedBy, hipMemAdviseSetAccessedBy, 5)                                     \
  X(kUnsetAccessedBy, hipMemAdviseUnsetAccessedBy, 6)                                 \
  X(kCopyDefault, hipMemcpyDefault, 4)                                                \
  X(kCaptureGlobal, hipStreamCaptureModeGlobal, 0)                                    \
  X(kCaptureThreadLocal, hipStreamCaptureModeThreadLocal, 1)                          \
  X(kCaptureRelaxed, hipStreamCaptureModeRelaxed, 2)                                  \
  X(kCaptureActive, hipStreamCaptureStatusActive, 1)                                  \
  X(kStatusInvalidated, hipStreamCaptureStatusInvalidated, 2)                         \
  X(kAddDependencies, hipStreamAddCaptureDependencies, 0)                             \
  X(kSetDependencies, hipStreamSetCaptureDependencies, 1)

// X(name, parameters). None of these changed its signature from 5.2 to 7.
#define RILL_HIP_REQUIRED(X)                                                                    \
  X(hipRuntimeGetVersion, (int*))                                                               \
  X(hipGetLastError, ())                                                                        \
  X(hipPeekAtLastError, ())                                                                     \
  X(hipGetDeviceCount, (int*))                                                                  \
  X(hipGetDevice, (int*))                                                                       \
  X(hipSetDevice, (int))                                                                        \
  X(hipDeviceGetName, (char*, int, int))                                                        \
  X(hipDeviceGetUuid, (void*, int))                                                             \
  X(hipDeviceGetPCIBusId, (char*, int, int))                                                    \
  X(hipDeviceTotalMem, (size_t*, int))                                                          \
  X(hipDeviceGetAttribute, (int*, int, int))                                                    \
  X(hipDeviceCanAccessPeer, (int*, int, int))                                                   \
  X(hipDeviceEnablePeerAccess, (int, unsigned))                                                 \
  X(hipMemGetInfo, (size_t*, size_t*))                                                          \
  X(hipMalloc, (void**, size_t))                                                                \
  X(hipFree, (void*))                                                                           \
  X(hipHostMalloc, (void**, size_t, unsigned))                                                  \
  X(hipHostFree, (void*))                                                                       \
  X(hipMallocManaged, (void**, size_t, unsigned))                                               \
  X(hipMemPrefetchAsync, (const void*, size_t, int, Handle))                                    \
  X(hipMemAdvise, (const void*, size_t, int, int))                                              \
  X(hipHostRegister, (void*, size_t, unsigned))                                                 \
  X(hipHostUnregister, (void*))                                                                 \
  X(hipIpcGetMemHandle, (IpcHandle*, void*))                                                    \
  X(hipIpcOpenMemHandle, (void**, IpcHandle, unsigned))                                         \
  X(hipIpcCloseMemHandle, (void*))                                                              \
  X(hipPointerGetAttributes, (PointerAttributes*, const void*))                                 \
  X(hipMemGetAddressRange, (void**, size_t*, void*))                                            \
  X(hipMemcpyAsync, (void*, const void*, size_t, int, Handle))                                  \
  X(hipMemcpy2DAsync, (void*, size_t, const void*, size_t, size_t, size_t, int, Handle))        \
  X(hipMemsetD8Async, (void*, unsigned char, size_t, Handle))                                   \
  X(hipMemsetD16Async, (void*, unsigned short, size_t, Handle))                                 \
  X(hipMemsetD32Async, (void*, int, size_t, Handle))                                            \
  X(hipStreamCreateWithPriority, (Handle*, unsigned, int))                                      \
  X(hipStreamDestroy, (Handle))                                                                 \
  X(hipStreamQuery, (Handle))                                                                   \
  X(hipStreamSynchronize, (Handle))                                                             \
  X(hipExtStreamCreateWithCUMask, (Handle*, unsigned, const unsigned*))                         \
  X(hipGetStreamDeviceId, (Handle))                                                             \
  X(hipStreamWaitEvent, (Handle, Handle, unsigned))                                             \
  X(hipStreamAddCallback, (Handle, StreamCallback, void*, unsigned))                            \
  X(hipEventCreateWithFlags, (Handle*, unsigned))                                               \
  X(hipEventDestroy, (Handle))                                                                  \
  X(hipEventRecord, (Handle, Handle))                                                           \
  X(hipEventQuery, (Handle))                                                                    \
  X(hipEventSynchronize, (Handle))                                                              \
  X(hipEventElapsedTime, (float*, Handle, Handle))                                              \
  X(hipModuleLoadData, (Handle*, const void*))                                                  \
  X(hipModuleGetGlobal, (void**, size_t*, Handle, const char*))                                 \
  X(hipFuncGetAttribute, (int*, int, Handle))                                                   \
  X(hipFuncGetAttributes, (KernelAttributes*, const void*))                                     \
  X(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor, (int*, Handle, int, size_t))            \
  X(hipDeviceGetStreamPriorityRange, (int*, int*))                                              \
  X(hipModuleUnload, (Handle))                                                                  \
  X(hipModuleGetFunction, (Handle*, Handle, const char*))                                       \
  X(hipModuleLaunchKernel, (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                            unsigned, Handle, void**, void**))                                  \
  X(hipThreadExchangeStreamCaptureMode, (int*))                                                 \
  X(hipStreamBeginCapture, (Handle, int))                                                       \
  X(hipStreamEndCapture, (Handle, Handle*))                                                     \
  X(hipStreamGetCaptureInfo_v2,                                                                 \
    (Handle, int*, unsigned long long*, Handle*, const Handle**, size_t*))                      \
  X(hipStreamUpdateCaptureDependencies, (Handle, Handle*, size_t, unsigned))                    \
  X(hipGraphAddKernelNode, (Handle*, Handle, const Handle*, size_t, const KernelNode*))         \
  X(hipGraphAddHostNode, (Handle*, Handle, const Handle*, size_t, const HostNode*))             \
  X(hipGraphAddEmptyNode, (Handle*, Handle, const Handle*, size_t))                             \
  X(hipGraphAddChildGraphNode, (Handle*, Handle, const Handle*, size_t, Handle))                \
  X(hipGraphGetNodes, (Handle, Handle*, size_t*))                                               \
  X(hipGraphGetEdges, (Handle, Handle*, Handle*, size_t*))                                      \
  X(hipGraphAddDependencies, (Handle, const Handle*, const Handle*, size_t))                    \
  X(hipGraphRemoveDependencies, (Handle, const Handle*, const Handle*, size_t))                 \
  X(hipGraphAddEventRecordNode, (Handle*, Handle, const Handle*, size_t, Handle))               \
  X(hipGraphAddEventWaitNode, (Handle*, Handle, const Handle*, size_t, Handle))                 \
  X(hipGraphNodeFindInClone, (Handle*, Handle, Handle))                                         \
  X(hipGraphNodeGetType, (Handle, int*))                                                        \
  X(hipGraphChildGraphNodeGetGraph, (Handle, Handle*))                                          \
  X(hipGraphKernelNodeSetParams, (Handle, const KernelNode*))                                   \
  X(hipGraphCreate, (Handle*, unsigned))                                                        \
  X(hipGraphClone, (Handle*, Handle))                                                           \
  X(hipGraphDestroy, (Handle))                                                                  \
  X(hipGraphInstantiate, (Handle*, Handle, Handle*, char*, size_t))                             \
  X(hipGraphLaunch, (Handle, Handle))                                                           \
  X(hipGraphExecDestroy, (Handle))

#define RILL_HIP_OPTIONAL(X)                                                                     \
  X(hipOccupancyMaxActiveBlocksPerMultiprocessor, (int*, const void*, int, size_t))              \
  X(hipLaunchKernel, (const void*, Dim3, Dim3, void**, size_t, Handle))                          \
  X(hipLaunchCooperativeKernel, (const void*, Dim3, Dim3, void**, unsigned, Handle))             \
  X(hipModuleLaunchCooperativeKernel, (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, \
                                       unsigned, unsigned, Handle, void**))                      \
  X(hipDeviceGetExecutionCtx, (Handle*, int))                                                    \
  X(hipExecutionCtxStreamCreate, (Handle*, Handle, unsigned, int))                               \
  X(hipLaunchHostFunc, (Handle, HostFunction, void*))                                            \
  X(hipUserObjectCreate, (Handle*, void*, HostFunction, unsigned, unsigned))                     \
  X(hipGraphRetainUserObject, (Handle, Handle, unsigned, unsigned))                              \
  X(hsa_signal_create, (int64_t, uint32_t, const void*, uint64_t*))                              \
  X(hsa_amd_signal_async_handler, (uint64_t, int, int64_t, bool (*)(int64_t, void*), void*))

#define RILL_DEFINE(name, vendor_name, value) inline constexpr int name = value;
RILL_HIP_CONSTANTS(RILL_DEFINE)
#undef RILL_DEFINE

struct Runtime {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define RILL_DECLARE(name, parameters) int(*name) parameters;
  RILL_HIP_REQUIRED(RILL_DECLARE)
  RILL_HIP_OPTIONAL(RILL_DECLARE)
#undef RILL_DECLARE
  const char* (*hipGetErrorName)(int);
  const char* (*hipKernelNameRefByPtr)(const void*, Handle);
  int (*hipGetDeviceProperties)(DeviceProperties*, int);
  decltype(hipMemsetD8Async) probe_fill;  // past the drop-in, since it submits nothing

  // What this version gets wrong. A version that has not been run is given its older neighbour's.
  /// While a blocking stream's last command is a wait, each query of the null stream adds a marker,
  /// and reports on that.
  bool null_query_adds_marker;
  bool launches_escape_capture;     // to 5.7: a module launch may run at once
  bool node_types_start_at_1;       // to 5.2
  bool forks_never_end;             // to 5.7: a forked stream stays capturing for ever
  bool branches_race;               // to 6.1: a graph's branches can ignore the edges between them
  bool per_thread_crashes;          // to 6.1: launches take the per-thread handle for an address
  bool graphs_mix_arguments;        // to 6.2: graphs set a kernel's arguments without its lock
  bool rectangles_misplace_pinned;  // 5.7, 6.0: a 2D copy gets a pinned side's offset wrong
  bool unregister_aborts;           // to 5.7: hipHostUnregister can abort
  bool other_gpus_code_aborts;      // to 5.6: loading code that was built for another GPU
  bool wide_pitches_wrap;           // to 5.7: a 2D copy keeps 32 bits of a pitch
  bool failed_end_frees_graph;      // from 6.4: and the streams of the capture go on reading it
  bool executables_unlisted_late;   // from 6.4: only after they are freed
  bool branches_crash;              // 6.4 to 7.1: when streams share hardware queues
  bool roots_start_early;    // from 7.2: all but one, ahead of the launch stream's earlier work
  bool faults_are_returned;  // from 7.0: by every later call, under several codes
  bool cooperative_escapes_capture;  // to 6.3: a cooperative launch runs at once
  bool errors_stick;                 // from 7.0: success no longer clears the last error
  int host_memory_type;              // hipMemoryTypeHost
};

extern Runtime api;

/// Loads the runtime into `api`, and describes it.
void load_runtime(rill_driver_info& info);

/// The library that was loaded.
const VendorLibrary& runtime_library();

/// For an error that rill deals with: the program must not find it in hipGetLastError.
inline void forget_error() { api.hipGetLastError(); }

/// Whether the program has an error to read that a failure of rill's would replace for good.
inline bool has_unread_error() { return api.errors_stick && api.hipPeekAtLastError() != 0; }

/// Calls `function` on a new thread, in relaxed capture mode. Errors are per thread.
int on_other_thread(const std::function<int()>& function);

/// The context of a HIP device is its ordinal.
inline int device_of(void* context) {
  return static_cast<int>(reinterpret_cast<intptr_t>(context) - 1);
}

/// Calls `function` with the context's device current.
template <class Function, class... Arguments>
int on_device(void* context, Function function, Arguments... arguments) {
  int previous = 0;
  if (const int code = api.hipGetDevice(&previous)) return code;
  const bool differs = previous != device_of(context);
  if (const int code = differs ? api.hipSetDevice(device_of(context)) : 0) return code;
  int code = kOutOfMemory;
  try {
    code = function(arguments...);
  } catch (const std::bad_alloc&) {
  }
  if (differs) api.hipSetDevice(previous);
  return code;
}

/// Record, wait and query follow an explicit stream's device. The special handles mean the current.
template <class Function, class... Arguments>
int on_stream(void* context, void* stream, Function function, Arguments... arguments) {
  if (stream && stream != RILL_PER_THREAD_STREAM) [[likely]]
    return function(arguments...);
  return on_device(context, function, arguments...);
}

/// Like `on_device`, for a call that may fail without rill's call failing. It leaves no error
/// behind, and the program's as it was.
template <class Function, class... Arguments>
int quietly(void* context, Function function, Arguments... arguments) {
  const auto call = [&] { return on_device(context, function, arguments...); };
  if (has_unread_error()) [[unlikely]]
    return on_other_thread(call);
  const int code = call();
  if (code != 0) forget_error();
  return code;
}

/// Turns one expected error into success.
inline int unless(int expected, int code) {
  if (code != expected) return code;
  forget_error();
  return 0;
}

}  // namespace rill::backends::rocm
