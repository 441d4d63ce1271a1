// The backend table over the CUDA driver API.
#include <new>

#include "backends/backend.hpp"
#include "backends/cuda/device_record.hpp"
#include "backends/cuda/empty_module.hpp"
#include "backends/cuda/kernels.hpp"
#include "backends/cuda/memory.hpp"
#include "backends/cuda/nodes.hpp"
#include "base/immortal.hpp"

namespace rill::backends::cu {
namespace {

int answer(int code, int* ready) {
  *ready = code == 0;
  return code == kNotReady ? 0 : code;
}

void load(rill_driver_info& info) {
  struct Loaded {
    VendorLibrary library;
    int devices = load_driver(library, api);
  };
  const Loaded& loaded = base::immortal<Loaded>();
  loaded.library.describe(info);
  info.devices = loaded.devices;
  info.capabilities = RILL_CAPABILITY_MODULES | RILL_CAPABILITY_FAST_GRAPHS;
  if (api.cuUserObjectCreate && api.cuUserObjectRelease && api.cuGraphRetainUserObject)
    info.capabilities |= RILL_CAPABILITY_GRAPH_OWNERSHIP;
  info.queue_depth = 48;        // driver 580 blocks at the 57th pair
  info.operation_depth = 1020;  // and at the 1,023rd launch
  info.call_depth = 56;
  info.copies_layers = info.fills_regions = info.has_managed_memory = 1;
  info.waits_for_events = info.uploads_pageable_memory = 1;
}

int describe(void*, int ordinal, rill_device_info* info) {
  int device = 0;
  size_t memory = 0;
  int code = api.cuDeviceGet(&device, ordinal);
  if (!code) code = api.cuDeviceGetName(info->name, sizeof info->name, device);
  if (!code) code = api.cuDeviceGetUuid(info->uuid, device);
  if (!code) code = api.cuDeviceGetPCIBusId(info->pci_id, sizeof info->pci_id, device);
  if (!code) code = api.cuDeviceTotalMem(&memory, device);
  if (!code) code = api.cuDeviceGetAttribute(&info->multiprocessors, kMultiprocessors, device);
  if (!code) code = api.cuDeviceGetAttribute(&info->compute_major, kComputeMajor, device);
  if (!code) code = api.cuDeviceGetAttribute(&info->compute_minor, kComputeMinor, device);
  info->memory = memory;
  if (!code) describe_limits(device, *info);
  return code;
}

int open(void*, int ordinal, void** context) {
  Context opened{};
  int code = api.cuDeviceGet(&opened.device, ordinal);
  if (!code) code = api.cuDevicePrimaryCtxRetain(&opened.handle, opened.device);
  if (!code && api.cuCtxGetId) code = api.cuCtxGetId(opened.handle, &opened.id);
  if (code) return code;
  *context = new (std::nothrow) Context(opened);
  return *context ? 0 : kOutOfMemory;
}

int check_context(void* context) {
  unsigned flags = 0;
  int active = 0;
  unsigned long long id = of(context).id;
  int code = api.cuDevicePrimaryCtxGetState(of(context).device, &flags, &active);
  if (!code && active && api.cuCtxGetId) code = api.cuCtxGetId(of(context).handle, &id);
  if (code) return code;
  return active && id == of(context).id ? 0 : kContextDestroyed;
}

rill_status explain(void*, int code, const char** text) {
  api.cuGetErrorName(code, text);
  if (code >= kHardwareStack && code <= kLaunchFailed) return RILL_ERROR_DEVICE_FAULT;
  if (code >= kCaptureUnsupported && code <= kCaptureWrongThread) return RILL_ERROR_CAPTURE;
  switch (code) {
    case kInvalidValue:
    case kCooperativeTooLarge:
    case kInvalidCluster:
    case kLaunchOutOfResources: return RILL_ERROR_INVALID_ARGUMENT;
    case kInvalidHandle: return RILL_ERROR_INVALID_HANDLE;
    case kIllegalState:
    case kNotReady: return RILL_ERROR_INVALID_STATE;
    case kOutOfMemory: return RILL_ERROR_OUT_OF_MEMORY;
    case kInvalidImage:
    case kNoBinaryForGpu:
    case kInvalidPtx:
    case kUnsupportedPtx:
    case kInvalidSource: return RILL_ERROR_INVALID_MODULE;
    case kNotFound: return RILL_ERROR_NOT_FOUND;
    case kPeerAccessUnsupported:
    case kNotSupported: return RILL_ERROR_UNSUPPORTED;
    case kEccUncorrectable:
    case kNvlinkUncorrectable:
    case kContained:
    case kIllegalAddress:
    case kLaunchTimeout:
    case kAssert:
    case kMpsClientTerminated:
    case kExternalDevice:
    case kTensorMemoryLeak: return RILL_ERROR_DEVICE_FAULT;
    case kDeinitialized:
    case kContextDestroyed: return RILL_ERROR_CONTEXT_LOST;
    default: return RILL_ERROR_DRIVER;
  }
}

constexpr int kModes[] = {kCaptureThreadLocal, kCaptureGlobal, kCaptureRelaxed};

int exchange_capture_mode(void*, rill_capture_mode* mode) {
  int native = kModes[*mode];
  const int code = api.cuThreadExchangeStreamCaptureMode(&native);
  *mode = static_cast<rill_capture_mode>(kModes[native]);  // the table is its own inverse
  return code;
}

int capture_info(void* context, void* stream, rill_capture_status* status, uint64_t* id,
                 void** graph) {
  int native = 0;
  int code = on_stream(context, stream, api.cuStreamIsCapturing, stream, &native);
  if (native == 0 && code == 0) [[likely]] {
    *status = RILL_CAPTURE_NONE;
    return 0;
  }
  if (native == kCaptureActive && code == 0)
    code = in_context(context, api.cuStreamGetCaptureInfo, stream, &native, id, graph, nullptr,
                      nullptr);
  *status = code == kCaptureImplicit ? RILL_CAPTURE_INVALIDATED
                                     : static_cast<rill_capture_status>(native);
  return code == kCaptureImplicit ? 0 : code;
}

int capture_graph(void* context, void* stream, void* child) {
  return in_context(context, [&] {
    int status = 0;
    Handle graph = nullptr, node = nullptr;
    const Handle* after = nullptr;
    size_t count = 0;
    int code = api.cuStreamGetCaptureInfo(stream, &status, nullptr, &graph, &after, &count);
    if (!code && status != kCaptureActive) code = kCaptureUnsupported;
    if (!code) code = api.cuGraphAddChildGraphNode(&node, graph, after, count, child);
    return code ? code : api.cuStreamUpdateCaptureDependencies(stream, &node, 1, kSetDependencies);
  });
}

int executable_update(void* context, void* executable, void* graph, int* updated) {
  if (!api.cuGraphExecUpdate) return 0;
  Handle node = nullptr;
  int why = 0;
  const int code = in_context(context, api.cuGraphExecUpdate, executable, graph, &node, &why);
  *updated = code == 0;
  return code == kUpdateFailure ? 0 : code;
}

int graph_retain(void* context, void* graph, rill_callback release, void* user) {
  // A user object always runs its destructor, but `release` must not run after a failure.
  struct Release {
    rill_callback release;
    void* user;
  };
  auto* object_release = new (std::nothrow) Release{nullptr, user};
  if (!object_release) return kOutOfMemory;
  const HostFunction destroy = [](void* pointer) {
    const auto* dead = static_cast<Release*>(pointer);
    if (dead->release) dead->release(dead->user);
    delete dead;
  };
  Handle object = nullptr;
  int code = in_context(context, api.cuUserObjectCreate, &object, object_release, destroy, 1,
                        kNoDestructorSync);
  if (code) {
    delete object_release;
    return code;
  }
  code = in_context(context, api.cuGraphRetainUserObject, graph, object, 1, 0);
  if (!code) object_release->release = release;
  on_handle(context, api.cuUserObjectRelease, object, 1);
  return code;
}

constexpr rill_backend kTable{
    .size = sizeof(rill_backend),
    .name = "cuda",
    .load = load_entry<load>,
    .describe = describe,
    .open = open,
    .explain = explain,
    .prepare =
        [](void* context) {
          create_stream_for_frees(context);
          return load_fill_kernels(context);
        },
    .priority_range =
        [](void* context, int32_t* lowest, int32_t* highest) {
          const int code = in_context(context, api.cuCtxGetStreamPriorityRange, lowest, highest);
          *lowest = -*lowest;
          *highest = -*highest;
          return code;
        },
    .native_context =
        [](void* context, void** native) {
          *native = of(context).handle;
          return 0;
        },
    .enter = [](void* context, void**) { return api.cuCtxPushCurrent(of(context).handle); },
    .leave = [](void*, void* popped) { return api.cuCtxPopCurrent(&popped); },
    .check_context = check_context,
    .can_access =
        [](void* context, void* peer, int* can) {
          return api.cuDeviceCanAccessPeer(can, of(context).device, of(peer).device);
        },
    .enable_access =
        [](void* context, void* peer) {
          const int code = in_context(context, api.cuCtxEnablePeerAccess, of(peer).handle, 0);
          return code == kPeerAlreadyEnabled ? 0 : code;
        },
    .has_access = has_access,
    .available_memory =
        [](void* context, size_t* bytes) {
          size_t total = 0;
          return in_context(context, api.cuMemGetInfo, bytes, &total);
        },
    .allocate = allocate,
    .deallocate =
        [](void* context, rill_memory_kind kind, void* pointer) {
          return kind == RILL_MEMORY_PINNED ? in_context(context, api.cuMemFreeHost, pointer)
                                            : in_context(context, api.cuMemFree, address(pointer));
        },
    .load_empty_module = load_empty_module,
    .deallocate_unused = deallocate_unused,
    .describe_pointer = describe_pointer,
    .may_continue = may_continue,
    .pin =
        [](void* context, void* pointer, size_t bytes) {
          return in_context(context, api.cuMemHostRegister, pointer, bytes, kRegisterPortable);
        },
    .unpin = [](void* context,
                void* pointer) { return in_context(context, api.cuMemHostUnregister, pointer); },
    .prefetch = prefetch,
    .advise = advise,
    .ipc_export = ipc_export,
    .ipc_open = ipc_open,
    .ipc_close =
        [](void* context, void* start) {
          return in_context(context, api.cuIpcCloseMemHandle, address(start));
        },
    .stream_create =
        [](void* context, int blocking, int priority, void** stream) {
          // Lower numbers run sooner, and the driver clamps them.
          return in_context(context, api.cuStreamCreateWithPriority, stream,
                            blocking ? 0 : kNonBlocking, -priority);
        },
    .stream_destroy = [](void* context,
                         void* stream) { return in_context(context, api.cuStreamDestroy, stream); },
    .stream_query =
        [](void* context, void* stream, int* ready) {
          return answer(on_stream(context, stream, api.cuStreamQuery, stream), ready);
        },
    .owns_stream =
        [](void* context, void* stream, int* owns) {
          Handle owner = nullptr, green = nullptr;
          const int code = api.cuStreamGetCtx_v2
                               ? on_handle(context, api.cuStreamGetCtx_v2, stream, &owner, &green)
                               : on_handle(context, api.cuStreamGetCtx, stream, &owner);
          *owns = owner == of(context).handle;
          return code;
        },
    .stream_id =
        [](void* context, void* stream, uint64_t* id) {
          unsigned long long number = 0;
          const int code = api.cuStreamGetId
                               ? on_stream(context, stream, api.cuStreamGetId, stream, &number)
                               : 0;
          *id = number;
          return code;
        },
    .event_create =
        [](void* context, int timed, void** event) {
          return in_context(context, api.cuEventCreate, event, timed ? 0 : kDisableTiming);
        },
    .event_destroy = [](void* context,
                        void* event) { return in_context(context, api.cuEventDestroy, event); },
    .record =
        [](void* context, void* event, void* stream) {
          return on_stream(context, stream, api.cuEventRecord, event, stream);
        },
    .record_device = record_device,
    .wait =
        [](void* context, void* stream, void* event) {
          return on_stream(context, stream, api.cuStreamWaitEvent, stream, event, 0);
        },
    .event_query =
        [](void* context, void* event, int* ready) {
          return answer(on_handle(context, api.cuEventQuery, event), ready);
        },
    .elapsed =
        [](void* context, void* start, void* stop, int64_t* nanoseconds) {
          float milliseconds = 0;
          const int code = on_handle(context, api.cuEventElapsedTime, &milliseconds, start, stop);
          *nanoseconds = static_cast<int64_t>(milliseconds * 1e6);
          return code;
        },
    .event_synchronize =
        [](void* context, void* event) {
          return on_handle(context, api.cuEventSynchronize, event);
        },
    .copy = copy,
    .fill = fill,
    .call =
        [](void* context, void* stream, rill_callback function, void* user) {
          return on_stream(context, stream, api.cuLaunchHostFunc, stream, function, user);
        },
    .capture_begin =
        [](void* context, void* stream, rill_capture_mode mode) {
          return in_context(context, api.cuStreamBeginCapture, stream, kModes[mode]);
        },
    .capture_end =
        [](void* context, void* stream, void** graph) {
          return in_context(context, api.cuStreamEndCapture, stream, graph);
        },
    .capture_info = capture_info,
    .capture_graph = capture_graph,
    .graph_clone = [](void* context, void* graph,
                      void** clone) { return in_context(context, api.cuGraphClone, clone, graph); },
    .graph_destroy = [](void* context,
                        void* graph) { return in_context(context, api.cuGraphDestroy, graph); },
    .graph_nodes =
        [](void* context, void* graph, size_t* count) {
          return on_handle(context, api.cuGraphGetNodes, graph, nullptr, count);
        },
    .graph_instantiate =
        [](void* context, void* graph, int priorities, void** executable) {
          return in_context(context, api.cuGraphInstantiateWithFlags, executable, graph,
                            priorities && api.version >= 11070 ? kNodePriorities : 0);
        },
    .executable_launch =
        [](void* context, void* executable, void* stream) {
          return on_stream(context, stream, api.cuGraphLaunch, executable, stream);
        },
    .executable_destroy =
        [](void* context, void* executable) {
          return in_context(context, api.cuGraphExecDestroy, executable);
        },
    .exchange_capture_mode = exchange_capture_mode,
    .graph_retain = graph_retain,
    .executable_update = executable_update,
};

}  // namespace
}  // namespace rill::backends::cu

rill_backend rill::backends::cuda() {
  rill_backend table = cu::kTable;
  cu::add_kernel_functions(table);
  cu::add_node_functions(table);
  return table;
}
