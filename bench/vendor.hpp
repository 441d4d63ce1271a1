// The raw side: the vendor's library, called directly. CUDA's driver API and HIP have the same
// signatures for everything here.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <rill/rill.hpp>
#include <vector>

namespace bench {

using Handle = void*;

// X(our name, CUDA's, HIP's, parameters)
#define RILL_BENCH_CALLS(X)                                                                        \
  X(stream_create, cuStreamCreate, hipStreamCreateWithFlags, (Handle*, unsigned))                  \
  X(stream_destroy, cuStreamDestroy_v2, hipStreamDestroy, (Handle))                                \
  X(stream_synchronize, cuStreamSynchronize, hipStreamSynchronize, (Handle))                       \
  X(device_synchronize, cuCtxSynchronize, hipDeviceSynchronize, ())                                \
  X(stream_wait, cuStreamWaitEvent, hipStreamWaitEvent, (Handle, Handle, unsigned))                \
  X(event_create, cuEventCreate, hipEventCreateWithFlags, (Handle*, unsigned))                     \
  X(event_destroy, cuEventDestroy_v2, hipEventDestroy, (Handle))                                   \
  X(record, cuEventRecord, hipEventRecord, (Handle, Handle))                                       \
  X(event_query, cuEventQuery, hipEventQuery, (Handle))                                            \
  X(event_synchronize, cuEventSynchronize, hipEventSynchronize, (Handle))                          \
  X(fill, cuMemsetD32Async, hipMemsetD32Async, (void*, unsigned, size_t, Handle))                  \
  X(upload, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, (void*, const void*, size_t, Handle))        \
  X(download, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, (void*, const void*, size_t, Handle))      \
  X(malloc_async, cuMemAllocAsync, hipMallocAsync, (void**, size_t, Handle))                       \
  X(free_async, cuMemFreeAsync, hipFreeAsync, (void*, Handle))                                     \
  X(default_pool, cuDeviceGetDefaultMemPool, hipDeviceGetDefaultMemPool, (Handle*, int))           \
  X(pool_get, cuMemPoolGetAttribute, hipMemPoolGetAttribute, (Handle, int, void*))                 \
  X(pool_set, cuMemPoolSetAttribute, hipMemPoolSetAttribute, (Handle, int, void*))                 \
  X(pool_trim, cuMemPoolTrimTo, hipMemPoolTrimTo, (Handle, size_t))                                \
  X(host_function, cuLaunchHostFunc, hipLaunchHostFunc, (Handle, void (*)(void*), void*))          \
  X(module_load, cuModuleLoadData, hipModuleLoadData, (Handle*, const void*))                      \
  X(module_kernel, cuModuleGetFunction, hipModuleGetFunction, (Handle*, Handle, const char*))      \
  X(launch, cuLaunchKernel, hipModuleLaunchKernel,                                                 \
    (Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**, \
     void**))                                                                                      \
  X(begin_capture, cuStreamBeginCapture_v2, hipStreamBeginCapture, (Handle, int))                  \
  X(end_capture, cuStreamEndCapture, hipStreamEndCapture, (Handle, Handle*))                       \
  X(instantiate, cuGraphInstantiateWithFlags, hipGraphInstantiateWithFlags,                        \
    (Handle*, Handle, unsigned long long))                                                         \
  X(graph_launch, cuGraphLaunch, hipGraphLaunch, (Handle, Handle))

struct Vendor {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define RILL_DECLARE(name, cuda, hip, parameters) int(*name) parameters;
  RILL_BENCH_CALLS(RILL_DECLARE)
#undef RILL_DECLARE
};

/// Nothing on a backend that has no vendor library. It bypasses rill's HIP drop-in.
std::optional<Vendor> load_vendor(const rill::BackendInfo& backend);
/// The same calls through the drop-in, if it is in the process.
std::optional<Vendor> load_dropin(const rill::BackendInfo& backend);

[[noreturn]] void fail_raw(int code);
inline void check(int code) {
  if (code != 0) fail_raw(code);
}

/// Native streams that have each been used, and untimed native events, on the current device.
struct RawObjects {
  RawObjects(const Vendor& vendor, size_t stream_count, size_t event_count, bool blocking = false);
  ~RawObjects();
  RawObjects(const RawObjects&) = delete;
  RawObjects& operator=(const RawObjects&) = delete;

  void synchronize() const;

  const Vendor& vendor;
  std::vector<Handle> streams, events;
};

}  // namespace bench
