// The CUDA driver's types and constants, so that rill needs no SDK. A test checks them against
// cuda.h.
#pragma once

#include <cstddef>

namespace rill::base::cu {

using Handle = void*;
using Address = unsigned long long;
using HostFunction = void (*)(void*);

struct LaunchAttribute {
  int id;
  alignas(8) unsigned value[16];
};

struct LaunchConfig {
  unsigned grid[3], block[3], shared_bytes;
  Handle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct KernelNode {
  Handle kernel;
  unsigned grid[3], block[3], shared_bytes;
  void **arguments, **extra;
};

struct EdgeData {
  unsigned char from_port, to_port, type, reserved[5];
};

struct FillNode {
  Address address;
  size_t pitch;
  unsigned value, element_bytes;
  size_t width, height;
};

struct Copy2D {
  struct Side {
    size_t x, y;
    int memory_type;
    const void* host;
    Address device;
    Handle array;
    size_t pitch;
  };
  Side from, to;
  size_t row_bytes, rows;
};

/// With contexts for a copy between devices, and with null in their places otherwise.
struct Copy3D {
  struct Side {
    size_t x, y, z, level;
    int memory_type;
    const void* host;
    Address device;
    Handle array, context;
    size_t pitch, height;
  };
  Side from, to;
  size_t row_bytes, rows, layers;
};

// X(our name, cuda.h's name, value)
#define RILL_CUDA_CONSTANTS(X)                                                           \
  X(kInvalidValue, CUDA_ERROR_INVALID_VALUE, 1)                                          \
  X(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY, 2)                                           \
  X(kDeinitialized, CUDA_ERROR_DEINITIALIZED, 4)                                         \
  X(kStubLibrary, CUDA_ERROR_STUB_LIBRARY, 34)                                           \
  X(kNoDevice, CUDA_ERROR_NO_DEVICE, 100)                                                \
  X(kInvalidImage, CUDA_ERROR_INVALID_IMAGE, 200)                                        \
  X(kNoBinaryForGpu, CUDA_ERROR_NO_BINARY_FOR_GPU, 209)                                  \
  X(kEccUncorrectable, CUDA_ERROR_ECC_UNCORRECTABLE, 214)                                \
  X(kPeerAccessUnsupported, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED, 217)                     \
  X(kInvalidPtx, CUDA_ERROR_INVALID_PTX, 218)                                            \
  X(kNvlinkUncorrectable, CUDA_ERROR_NVLINK_UNCORRECTABLE, 220)                          \
  X(kUnsupportedPtx, CUDA_ERROR_UNSUPPORTED_PTX_VERSION, 222)                            \
  X(kContained, CUDA_ERROR_CONTAINED, 226)                                               \
  X(kInvalidSource, CUDA_ERROR_INVALID_SOURCE, 300)                                      \
  X(kInvalidHandle, CUDA_ERROR_INVALID_HANDLE, 400)                                      \
  X(kIllegalState, CUDA_ERROR_ILLEGAL_STATE, 401)                                        \
  X(kNotFound, CUDA_ERROR_NOT_FOUND, 500)                                                \
  X(kNotReady, CUDA_ERROR_NOT_READY, 600)                                                \
  X(kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                    \
  X(kLaunchOutOfResources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 701)                      \
  X(kLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                      \
  X(kPeerAlreadyEnabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED, 704)                    \
  X(kContextDestroyed, CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)                             \
  X(kAssert, CUDA_ERROR_ASSERT, 710)                                                     \
  X(kHardwareStack, CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                \
  X(kLaunchFailed, CUDA_ERROR_LAUNCH_FAILED, 719)                                        \
  X(kTensorMemoryLeak, CUDA_ERROR_TENSOR_MEMORY_LEAK, 721)                               \
  X(kNotSupported, CUDA_ERROR_NOT_SUPPORTED, 801)                                        \
  X(kMpsClientTerminated, CUDA_ERROR_MPS_CLIENT_TERMINATED, 810)                         \
  X(kCaptureUnsupported, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, 900)                     \
  X(kCaptureImplicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, 906)                           \
  X(kCaptureWrongThread, CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD, 908)                    \
  X(kUpdateFailure, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE, 910)                           \
  X(kExternalDevice, CUDA_ERROR_EXTERNAL_DEVICE, 911)                                    \
  X(kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                      \
  X(kComputeMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                     \
  X(kComputeMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                     \
  X(kMostShared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)              \
  X(kBlockThreads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1)                         \
  X(kBlockX, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 2)                                     \
  X(kGridX, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, 5)                                       \
  X(kWarpSize, CU_DEVICE_ATTRIBUTE_WARP_SIZE, 10)                                        \
  X(kCacheBytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 38)                                  \
  X(kMultiprocessorThreads, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 39)      \
  X(kMultiprocessorShared, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR, 81) \
  X(kReachesPageable, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 88)                    \
  X(kHasCooperative, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH, 95)                         \
  X(kKernelThreads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0)                          \
  X(kLocalBytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, 3)                                  \
  X(kRegisters, CU_FUNC_ATTRIBUTE_NUM_REGS, 4)                                           \
  X(kCarveout, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT, 9)                    \
  X(kAccessPolicy, CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, 1)                          \
  X(kPriority, CU_LAUNCH_ATTRIBUTE_PRIORITY, 8)                                          \
  X(kSyncDomainMap, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP, 9)                          \
  X(kSyncDomain, CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN, 10)                                \
  X(kLazyPeerAccess, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS, 1)                              \
  X(kCooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, 2)                                    \
  X(kCluster, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, 4)                                  \
  X(kIgnoredAttribute, CU_LAUNCH_ATTRIBUTE_IGNORE, 0)                                    \
  X(kClusterPolicy, CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE, 5)         \
  X(kProgrammatic, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, 6)             \
  X(kProgrammaticPort, CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC, 1)                        \
  X(kProgrammaticType, CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC, 1)                         \
  X(kPtxVersion, CU_FUNC_ATTRIBUTE_PTX_VERSION, 5)                                       \
  X(kRequiredClusterX, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, 11)                     \
  X(kExtraEnd, CU_LAUNCH_PARAM_END_AS_INT, 0)                                            \
  X(kExtraBuffer, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)                              \
  X(kExtraBufferSize, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)                             \
  X(kErrorLog, CU_JIT_ERROR_LOG_BUFFER, 5)                                               \
  X(kErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, 6)                               \
  X(kCooperativeTooLarge, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE, 720)                  \
  X(kInvalidCluster, CUDA_ERROR_INVALID_CLUSTER_SIZE, 912)                               \
  X(kKernelNode, CU_GRAPH_NODE_TYPE_KERNEL, 0)                                           \
  X(kRecordNode, CU_GRAPH_NODE_TYPE_EVENT_RECORD, 7)                                     \
  X(kAllocationNode, CU_GRAPH_NODE_TYPE_MEM_ALLOC, 10)                                   \
  X(kFreeNode, CU_GRAPH_NODE_TYPE_MEM_FREE, 11)                                          \
  X(kConditionalNode, CU_GRAPH_NODE_TYPE_CONDITIONAL, 13)                                \
  X(kRecordExternal, CU_EVENT_RECORD_EXTERNAL, 1)                                        \
  X(kWaitExternal, CU_EVENT_WAIT_EXTERNAL, 1)                                            \
  X(kNodePriorities, CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY, 8)                   \
  X(kNonBlocking, CU_STREAM_NON_BLOCKING, 1)                                             \
  X(kDisableTiming, CU_EVENT_DISABLE_TIMING, 2)                                          \
  X(kInterprocess, CU_EVENT_INTERPROCESS, 4)                                             \
  X(kHostPortable, CU_MEMHOSTALLOC_PORTABLE, 1)                                          \
  X(kRegisterPortable, CU_MEMHOSTREGISTER_PORTABLE, 1)                                   \
  X(kAttachGlobal, CU_MEM_ATTACH_GLOBAL, 1)                                              \
  X(kCpuDevice, CU_DEVICE_CPU, -1)                                                       \
  X(kSetReadMostly, CU_MEM_ADVISE_SET_READ_MOSTLY, 1)                                    \
  X(kUnsetReadMostly, CU_MEM_ADVISE_UNSET_READ_MOSTLY, 2)                                \
  X(kSetPreferred, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, 3)                              \
  X(kUnsetPreferred, CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION, 4)                          \
  X(kSetAccessedBy, CU_MEM_ADVISE_SET_ACCESSED_BY, 5)                                    \
  X(kUnsetAccessedBy, CU_MEM_ADVISE_UNSET_ACCESSED_BY, 6)                                \
  X(kMemoryHost, CU_MEMORYTYPE_HOST, 1)                                                  \
  X(kMemoryDevice, CU_MEMORYTYPE_DEVICE, 2)                                              \
  X(kMemoryUnified, CU_MEMORYTYPE_UNIFIED, 4)                                            \
  X(kPointerContext, CU_POINTER_ATTRIBUTE_CONTEXT, 1)                                    \
  X(kPointerMemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                             \
  X(kPointerOnDevice, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, 3)                            \
  X(kPointerIsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                               \
  X(kPointerOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                             \
  X(kPointerRangeStart, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, 11)                       \
  X(kPointerRangeSize, CU_POINTER_ATTRIBUTE_RANGE_SIZE, 12)                              \
  X(kPointerPool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, 17)                               \
  X(kStaticShared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                               \
  X(kMaxDynamicShared, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)               \
  X(kCaptureGlobal, CU_STREAM_CAPTURE_MODE_GLOBAL, 0)                                    \
  X(kCaptureThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, 1)                         \
  X(kCaptureRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED, 2)                                  \
  X(kCaptureActive, CU_STREAM_CAPTURE_STATUS_ACTIVE, 1)                                  \
  X(kCaptureInvalidated, CU_STREAM_CAPTURE_STATUS_INVALIDATED, 2)                        \
  X(kSetDependencies, CU_STREAM_SET_CAPTURE_DEPENDENCIES, 1)                             \
  X(kNoDestructorSync, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC, 1)                             \
  X(kUserObjectMove, CU_GRAPH_USER_OBJECT_MOVE, 1)                                       \
  X(kLegacyStreamSymbols, CU_GET_PROC_ADDRESS_LEGACY_STREAM, 1)

#define RILL_DEFINE(name, vendor_name, value) inline constexpr int name = value;
RILL_CUDA_CONSTANTS(RILL_DEFINE)
#undef RILL_DEFINE

/// What a capture makes of a launch with kProgrammatic that follows a kernel.
inline constexpr EdgeData kProgrammaticEdge{kProgrammaticPort, 0, kProgrammaticType, {}};

}  // namespace rill::base::cu
