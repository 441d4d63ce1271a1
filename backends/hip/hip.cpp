// The backend table over the HIP runtime.
#include <algorithm>

#include "backends/backend.hpp"
#include "backends/hip/capture.hpp"
#include "backends/hip/runtime.hpp"
#include "backends/hip/work.hpp"

namespace rill::backends::rocm {
namespace {

// Record, wait and query follow an explicit stream's device. The special handles mean the current.
template <class Function, class... Arguments>
int on_stream(void* context, void* stream, Function function, Arguments... arguments) {
  if (stream && stream != RILL_PER_THREAD_STREAM) [[likely]]
    return function(arguments...);
  return on_device(context, function, arguments...);
}

/// Turns one expected error into success.
int unless(int expected, int code) {
  if (code != expected) return code;
  forget_error();
  return 0;
}

int answer(int code, int* ready) {
  *ready = code == 0;
  return code == kNotReady && api.errors_stick ? 0 : unless(kNotReady, code);
}

int describe(void*, int device, rill_device_info* info) {
  size_t memory = 0;
  int code = api.hipDeviceGetName(info->name, sizeof info->name, device);
  if (!code) code = api.hipDeviceGetUuid(info->uuid, device);
  if (!code) code = api.hipDeviceGetPCIBusId(info->pci_id, sizeof info->pci_id, device);
  if (!code) code = api.hipDeviceTotalMem(&memory, device);
  if (!code) code = api.hipDeviceGetAttribute(&info->multiprocessors, kMultiprocessors, device);
  if (!code) code = api.hipDeviceGetAttribute(&info->compute_major, kComputeMajor, device);
  if (!code) code = api.hipDeviceGetAttribute(&info->compute_minor, kComputeMinor, device);
  info->memory = memory;
  return code;
}

rill_status explain(void*, int code, const char** text) {
  *text = api.hipGetErrorName(code);
  forget_error();  // rill reports it from here on
  if (code >= kCaptureUnsupported && code <= kCaptureWrongThread) return RILL_ERROR_CAPTURE;
  switch (code) {
    case kInvalidValue:
    case kInvalidConfiguration: return RILL_ERROR_INVALID_ARGUMENT;
    case kInvalidHandle:
    case kStreamDestroyed: return RILL_ERROR_INVALID_HANDLE;
    case kIllegalState:
    case kNotReady: return RILL_ERROR_INVALID_STATE;
    case kOutOfMemory: return RILL_ERROR_OUT_OF_MEMORY;
    case kInvalidImage:
    case kNoBinaryForGpu:
    case kInvalidKernelFile:
    case kSharedObjectInit: return RILL_ERROR_INVALID_MODULE;
    case kNotFound: return RILL_ERROR_NOT_FOUND;
    case kPeerAccessUnsupported:
    case kNotSupported: return RILL_ERROR_UNSUPPORTED;
    case kEccUncorrectable:
    case kIllegalAddress:
    case kLaunchTimeout:
    case kAssert:
    case kLaunchFailure: return RILL_ERROR_DEVICE_FAULT;
    default: return RILL_ERROR_DRIVER;
  }
}

int describe_pointer(void*, const void* pointer, rill_pointer_info* info) {
  PointerAttributes attributes{};
  // An unknown pointer is an error to 5.7, and has a type below the host's from 6.0.
  const int code = api.hipPointerGetAttributes(&attributes, pointer);
  info->kind = RILL_MEMORY_ORDINARY;
  if (code || attributes.memory_type < api.host_memory_type) return unless(kInvalidValue, code);
  if (attributes.managed)
    info->kind = RILL_MEMORY_MANAGED;
  else if (attributes.memory_type == api.host_memory_type)
    info->kind = RILL_MEMORY_PINNED;
  else
    info->kind = RILL_MEMORY_DEVICE;
  info->ordinal = attributes.device;

  void* start = nullptr;
  size_t size = 0;
  if (api.hipMemGetAddressRange(&start, &size, const_cast<void*>(pointer)) != 0) forget_error();
  const size_t offset = reinterpret_cast<uintptr_t>(pointer) - reinterpret_cast<uintptr_t>(start);
  if (offset < size) info->remaining = size - offset;
  return 0;
}

// The runtime would take another vendor's image for a code object.
int module_load(void* context, const void* image, size_t bytes, void** module) {
  const std::string_view head(static_cast<const char*>(image), bytes);
  constexpr std::string_view kAmdGpuMachine{"\xe0\0", 2};
  const bool ours = head.starts_with("__CLANG_OFFLOAD_BUNDLE__") || head.starts_with("CCOB") ||
                    (head.starts_with("\177ELF") && head.substr(18).starts_with(kAmdGpuMachine));
  return ours ? on_device(context, api.hipModuleLoadData, module, image) : kInvalidImage;
}

int native_mode(rill_capture_mode mode) {
  if (mode == RILL_CAPTURE_RELAXED) return kCaptureRelaxed;
  return mode == RILL_CAPTURE_GLOBAL ? kCaptureGlobal : kCaptureThreadLocal;
}

int exchange_capture_mode(void*, rill_capture_mode* mode) {
  int native = native_mode(*mode);
  const int code = api.hipThreadExchangeStreamCaptureMode(&native);
  for (const auto candidate : {RILL_CAPTURE_THIS_THREAD, RILL_CAPTURE_GLOBAL, RILL_CAPTURE_RELAXED})
    if (native_mode(candidate) == native) *mode = candidate;
  return code;
}

int capture_status(void* context, void* stream, rill_capture_status* status, uint64_t* id,
                   void** graph) {
  *status = RILL_CAPTURE_NONE;
  if (!stream) {
    int native = 0;
    const int code = on_device(context, api.hipStreamGetCaptureInfo_v2, nullptr, &native, nullptr,
                               nullptr, nullptr, nullptr);
    if (code == kCaptureImplicit) *status = RILL_CAPTURE_INVALIDATED;
    if (code) forget_error();
    return 0;
  }
  if (!on_stream(context, stream, is_capturing, stream)) return 0;
  return on_device(context, capture_info, stream, status, id, graph);
}

int graph_retain(void*, void* graph, rill_callback release, void* user) {
  constexpr unsigned kNoDestructorSync = 1, kMove = 1;
  Handle object = nullptr;
  const int code = api.hipUserObjectCreate(&object, user, release, 1, kNoDestructorSync);
  return code ? code : api.hipGraphRetainUserObject(graph, object, 1, kMove);
}

// No executable_update: the runtime patches arguments that launches in flight still read.
constexpr rill_backend kTable{
    .size = sizeof(rill_backend),
    .name = "hip",
    .load = load_entry<load_runtime>,
    .describe = describe,
    .open =
        [](void*, int ordinal, void** context) {
          *context = reinterpret_cast<void*>(intptr_t{ordinal} + 1);
          return 0;
        },
    .explain = explain,
    .available_memory =
        [](void* context, size_t* bytes) {
          size_t total = 0;
          return on_device(context, api.hipMemGetInfo, bytes, &total);
        },
    .allocate =
        [](void* context, rill_memory_kind kind, size_t bytes, void** pointer) {
          return kind == RILL_MEMORY_PINNED
                     ? on_device(context, api.hipHostMalloc, pointer, bytes, kHostPortable)
                     : on_device(context, api.hipMalloc, pointer, bytes);
        },
    .deallocate =
        [](void* context, rill_memory_kind kind, void* pointer) {
          return on_device(context, kind == RILL_MEMORY_PINNED ? api.hipHostFree : api.hipFree,
                           pointer);
        },
    .describe_pointer = describe_pointer,
    .stream_create =
        [](void* context, int blocking, int priority, void** stream) {
          return on_device(context, api.hipStreamCreateWithPriority, stream,
                           blocking ? 0 : kNonBlocking, -std::clamp(priority, -1, 1));
        },
    .stream_destroy = [](void* context,
                         void* stream) { return on_device(context, api.hipStreamDestroy, stream); },
    .stream_query =
        [](void* context, void* stream, int* ready) {
          return on_stream(context, stream,
                           [&] { return answer(api.hipStreamQuery(stream), ready); });
        },
    .event_create =
        [](void* context, int timed, void** event) {
          return on_device(context, api.hipEventCreateWithFlags, event, timed ? 0 : kDisableTiming);
        },
    .event_destroy =
        [](void*, void* event) {
          forget_captured_event(event);
          return api.hipEventDestroy(event);
        },
    .record =
        [](void* context, void* event, void* stream) {
          return on_stream(context, stream, api.hipEventRecord, event, stream);
        },
    .wait =
        [](void* context, void* stream, void* event) {
          return on_stream(context, stream, api.hipStreamWaitEvent, stream, event, 0);
        },
    .event_query = [](void*, void* event,
                      int* ready) { return answer(api.hipEventQuery(event), ready); },
    .elapsed =
        [](void*, void* start, void* stop, int64_t* nanoseconds) {
          float milliseconds = 0;
          const int code = api.hipEventElapsedTime(&milliseconds, start, stop);
          *nanoseconds = static_cast<int64_t>(milliseconds * 1e6);
          return code;
        },
    .copy =
        [](void* context, void* stream, const rill_copy_region* region) {
          return on_device(context, copy, stream, *region);
        },
    .fill = [](void* context, void* stream, void* to, uint32_t value, size_t width,
               size_t count) { return on_device(context, fill, stream, to, value, width, count); },
    .call =
        [](void* context, void* stream, rill_callback function, void* user) {
          return on_device(context, call, stream, HostNode{function, user});
        },
    .launch =
        [](void* context, void* stream, void* kernel, const rill_launch_shape* shape,
           void* const* arguments, const size_t*, size_t) {
          return on_device(context, launch, stream, kernel, shape, const_cast<void**>(arguments));
        },
    .enter =
        [](void* context, void** previous) {
          int device = 0;
          const int code = api.hipGetDevice(&device);
          *previous = reinterpret_cast<void*>(intptr_t{device} + 1);
          return code ? code : api.hipSetDevice(device_of(context));
        },
    .leave = [](void*, void* previous) { return api.hipSetDevice(device_of(previous)); },
    .can_access =
        [](void* context, void* peer, int* can) {
          return api.hipDeviceCanAccessPeer(can, device_of(context), device_of(peer));
        },
    .enable_access =
        [](void* context, void* peer) {
          return unless(kPeerAlreadyEnabled,
                        on_device(context, api.hipDeviceEnablePeerAccess, device_of(peer), 0));
        },
    .owns_stream =
        [](void* context, void* stream, int* owns) {
          const int device = api.hipGetStreamDeviceId(stream);
          *owns = device == device_of(context);
          return device < 0 ? kInvalidHandle : 0;
        },
    .module_load = module_load,
    .module_unload = [](void* context,
                        void* module) { return on_device(context, api.hipModuleUnload, module); },
    .module_kernel =
        [](void* context, void* module, const char* name, void** kernel) {
          return on_device(context, api.hipModuleGetFunction, kernel, module, name);
        },
    .capture_begin =
        [](void* context, void* stream, rill_capture_mode mode) {
          return on_device(context, capture_begin, stream, native_mode(mode));
        },
    .capture_end = [](void* context, void* stream,
                      void** graph) { return on_device(context, capture_end, stream, graph); },
    .capture_info = capture_status,
    .capture_graph = [](void* context, void* stream,
                        void* graph) { return on_device(context, capture_graph, stream, graph); },
    .graph_clone = [](void* context, void* graph,
                      void** clone) { return on_device(context, api.hipGraphClone, clone, graph); },
    .graph_destroy = [](void* context,
                        void* graph) { return on_device(context, api.hipGraphDestroy, graph); },
    .graph_nodes = [](void*, void* graph,
                      size_t* count) { return api.hipGraphGetNodes(graph, nullptr, count); },
    .graph_instantiate =
        [](void* context, void* graph, void** executable) {
          return on_device(context, instantiate, graph, executable);
        },
    .executable_launch =
        [](void* context, void* executable, void* stream) {
          return on_device(context, launch_graph, executable, stream);
        },
    .executable_destroy =
        [](void* context, void* executable) {
          return on_device(context, api.hipGraphExecDestroy, executable);
        },
    .graph_retain = graph_retain,
    .capture_record =
        [](void* context, void* event, void* stream) {
          return on_device(context, capture_record, event, stream);
        },
    .capture_wait = [](void* context, void* stream,
                       void* event) { return on_device(context, capture_wait, stream, event); },
    .exchange_capture_mode = exchange_capture_mode,
};

}  // namespace
}  // namespace rill::backends::rocm

const rill_backend& rill::backends::hip() { return rocm::kTable; }
