// The backend table over the host's own threads and memory.
#include <unistd.h>

#include <array>
#include <bit>
#include <cstdio>
#include <cstring>
#include <utility>

#include "backends/backend.hpp"
#include "backends/host/capture.hpp"
#include "backends/host/memory.hpp"
#include "backends/host/table.hpp"
#include "base/immortal.hpp"
#include "base/settings.hpp"

namespace rill::backends::cpu {
namespace {

constexpr unsigned kMostDevices = 64;

void load(rill_driver_info& info) {
  info.devices = base::number_setting("RILL_HOST_DEVICES", 1, 1, kMostDevices);
  set_pool_size(
      base::number_setting("RILL_HOST_THREADS", std::max(8U, base::usable_cpus()), 8, 4096));
  info.version = rill_version();
  info.capabilities = RILL_CAPABILITY_HOST_KERNELS | RILL_CAPABILITY_GRAPH_OWNERSHIP;
  info.fills_regions = info.has_managed_memory = 1;
}

int describe(void*, int ordinal, rill_device_info* info) {
  // The limits are a GPU's, so that a program that is right here is right there.
  *info = {.size = info->size,
           .name = "Host threads",
           .architecture = "host",
           .warp_size = 1,
           .max_block_threads = 1024,
           .max_block = {1024, 1024, 1024},
           .max_grid = {UINT32_MAX, 65535, 65535},
           .max_multiprocessor_threads = 1,
           .highest_priority = 1,
           .reaches_ordinary_memory = 1,
           .has_cooperative_launch = 1,
           .has_cluster_launch = 1,
           .cache_bytes = static_cast<size_t>(std::max(sysconf(_SC_LEVEL2_CACHE_SIZE), 0L))};
  std::memcpy(info->uuid, "rill-host", 9);
  info->uuid[15] = ordinal;
  info->memory = total_memory();
  info->multiprocessors = static_cast<int>(base::usable_cpus());
  return kOk;
}

int open(void*, int ordinal, void** context) {
  struct Devices {
    base::Mutex mutex{base::Rank::backend_device};
    std::unique_ptr<Device> opened[kMostDevices] RILL_GUARDED_BY(mutex);
  };
  auto& devices = base::immortal<Devices>();
  const base::Lock lock(devices.mutex);
  if (!start_pool()) return kNoThread;
  if (!devices.opened[ordinal]) devices.opened[ordinal] = std::make_unique<Device>(ordinal);
  *context = devices.opened[ordinal].get();
  return kOk;
}

rill_status explain(void*, int code, const char** text) {
  const auto means = [text](rill_status status, const char* words) {
    *text = words;
    return status;
  };
  const auto capture = [&](const char* words) { return means(RILL_ERROR_CAPTURE, words); };
  switch (code) {
    case kOutOfMemory: return means(RILL_ERROR_OUT_OF_MEMORY, "out of host memory");
    case kKernelFault: return means(RILL_ERROR_DEVICE_FAULT, "a host kernel failed");
    case kNotFinished: return means(RILL_ERROR_INVALID_STATE, "an event has no time yet");
    case kBadShape:
      return means(RILL_ERROR_INVALID_ARGUMENT,
                   "a GPU allows 1,024 threads a block and 65,535 blocks in y and z");
    case kBadPointer: return means(RILL_ERROR_INVALID_ARGUMENT, "not an allocation");
    case kNoThread: return means(RILL_ERROR_DRIVER, "the system refuses to start a thread");
    case kCaptureUnsupported: return capture("not allowed during a capture");
    case kCaptureInvalidated: return capture("an earlier error invalidated the capture");
    case kCaptureUnjoined: return capture("a forked stream was not joined");
    case kCaptureIsolation: return capture("the event is from outside the capture");
    case kCaptureImplicit: return capture("the null stream was used during a capture");
    case kCaptureUnmatched: return capture("the capture began on another stream or thread");
    case kCapturedEvent: return capture("the event was recorded in a capture");
    default: return means(RILL_ERROR_DRIVER, "unknown error");
  }
}

int allocate_memory(void* context, rill_memory_kind kind, size_t bytes, void** pointer) {
  if (const Code code = check_unsafe_call()) return code;
  return allocate(device(context).ordinal, kind, bytes, pointer);
}

int deallocate_memory(void* context, rill_memory_kind, void* pointer) {
  if (const Code code = check_unsafe_call()) return code;
  device(context).drain();
  return deallocate(pointer);
}

int stream_create(void* context, int blocking, int priority, void** stream) {
  *stream = &device(context).create_stream(blocking, priority > 0);
  return kOk;
}

int stream_destroy(void* context, void* stream) {
  device(context).destroy_stream(stream_of(context, stream));
  return kOk;
}

int stream_query(void* context, void* stream, int* ready) {
  if (const Code code = check_unsafe_call()) return code;
  return device(context).query(stream_of(context, stream), ready);
}

int event_create(void*, int timed, void** event) {
  *event = new Event{.timed = timed != 0};
  return kOk;
}

int record(void* context, void* event, void* stream) {
  return device(context).record(event_of(event), stream_of(context, stream));
}

int wait(void* context, void* stream, void* event) {
  return device(context).wait(stream_of(context, stream), event_of(event));
}

int event_query(void* context, void* event, int* ready) {
  if (const Code code = check_unsafe_call()) return code;
  return device(context).query(event_of(event), ready);
}

int elapsed(void*, void* start, void* stop, int64_t* nanoseconds) {
  for (const Event* event : {&event_of(start), &event_of(stop)})
    if (!event->stamp || event->capture || !event->point.passed()) return kNotFinished;
  *nanoseconds = std::chrono::nanoseconds(*event_of(stop).stamp - *event_of(start).stamp).count();
  return kOk;
}

int submit(void* context, void* stream, const rill_node_info& info, Work work) {
  return device(context).submit(stream_of(context, stream), std::move(work), info);
}

int copy(void* context, void* stream, const rill_copy_region* region) {
  return submit(context, stream, {.kind = RILL_NODE_COPY, .to = region->to, .from = region->from},
                [copy = *region] {
                  for (size_t row = 0; row < copy.rows; ++row)
                    std::memcpy(static_cast<char*>(copy.to) + row * copy.to_pitch,
                                static_cast<const char*>(copy.from) + row * copy.from_pitch,
                                copy.row_bytes);
                  return true;
                });
}

int fill(void* context, void* stream, const rill_fill_region* region) {
  std::array<char, 64> pattern{};
  std::memcpy(pattern.data(), region->pattern, region->pattern_bytes);
  return submit(context, stream, {.kind = RILL_NODE_FILL}, [fill = *region, pattern] {
    char* const first = static_cast<char*>(fill.to);
    std::memcpy(first, pattern.data(), fill.pattern_bytes);
    // It doubles what is there only while that stays in the cache.
    for (size_t done = fill.pattern_bytes, step = done; done < fill.row_bytes; done += step) {
      step = std::min(done <= 16 << 10 ? done : step, fill.row_bytes - done);
      std::memcpy(first + done, first, step);
    }
    for (size_t row = 1; row < fill.rows; ++row)
      std::memcpy(first + row * fill.pitch, first, fill.row_bytes);
    return true;
  });
}

int call(void* context, void* stream, rill_callback function, void* user) {
  return submit(context, stream, {.kind = RILL_NODE_HOST_FUNCTION}, [=] {
    function(user);
    return true;
  });
}

// One call is the whole grid, so its blocks can be cooperative or form clusters as they are.
int launch(void* context, void* stream, const rill_launch* launch) {
  Work work = kernel_work(*launch);
  return work ? submit(context, stream, {.kind = RILL_NODE_KERNEL}, std::move(work)) : kBadShape;
}

constexpr rill_backend kTable{
    .size = sizeof(rill_backend),
    .name = "host",
    .load = load_entry<load>,
    .describe = describe,
    .open = entry<open>,
    .explain = explain,
    .can_access = [](void*, void*, int* can) -> int {
      *can = 1;
      return kOk;
    },
    .enable_access = [](void* context, void* peer) -> int {
      device(context).peers |= uint64_t{1} << device(peer).ordinal;
      return kOk;
    },
    .has_access = [](void* context, void* peer, const void*, int* has) -> int {
      *has = static_cast<int>(device(context).peers >> device(peer).ordinal & 1);
      return kOk;
    },
    .available_memory = [](void*, size_t* bytes) -> int {
      *bytes = available_memory();
      return kOk;
    },
    .allocate = entry<allocate_memory>,
    .deallocate = entry<deallocate_memory>,
    .describe_pointer = [](void*, const void* pointer, rill_pointer_info* info) -> int {
      *info = describe_pointer(pointer);
      return kOk;
    },
    .pin = [](void* context, void* pointer,
              size_t bytes) { return entry<pin>(device(context).ordinal, pointer, bytes); },
    .unpin = [](void*, void* pointer) -> int { return unpin(pointer); },
    .stream_create = entry<stream_create>,
    .stream_destroy = entry<stream_destroy>,
    .stream_query = entry<stream_query>,
    .owns_stream = [](void* context, void* stream, int* owns) -> int {
      *owns = device(context).owns(stream);
      return kOk;
    },
    .stream_id = [](void* context, void* stream, uint64_t* id) -> int {
      Stream& asked = stream_of(context, stream);
      rill_capture_status status{};
      void* graph = nullptr;
      capture_info(asked, &status, id, &graph);
      if (status != RILL_CAPTURE_NONE) return invalidate_capture(asked, kCaptureUnsupported);
      *id = asked.id;
      return kOk;
    },
    .event_create = entry<event_create>,
    .event_destroy = destroy<Event>,
    .record = entry<record>,
    .wait = entry<wait>,
    .event_query = entry<event_query>,
    .elapsed = elapsed,
    .copy = entry<copy>,
    .fill = entry<fill>,
    .call = entry<call>,
    .launch = entry<launch>,
    .kernel_occupancy = [](void*, void*, uint32_t, size_t, uint32_t* blocks) -> int {
      *blocks = 1;
      return kOk;
    },
};

}  // namespace

Work kernel_work(const rill_launch& launch) {
  const auto& [kernel, shape, arguments, bytes, count, cooperative, cluster, programmatic] = launch;
  if (1.0 * shape.block[0] * shape.block[1] * shape.block[2] > 1024 || shape.grid[1] > 65535 ||
      shape.grid[2] > 65535)
    return nullptr;
  // One block: a pointer to each argument, then their values. A type's alignment divides its size.
  const auto alignment = [](size_t size) { return size_t{1} << std::countr_zero(size | 4096); };
  size_t room = count * sizeof(void*);
  for (size_t i = 0; i < count; ++i) room += bytes[i] + alignment(bytes[i]);
  const std::shared_ptr<void*[]> block = std::make_shared<void*[]>(room / sizeof(void*) + 1);
  void** pointers = block.get();
  void* next = pointers + count;
  for (size_t i = 0; i < count; ++i) {
    pointers[i] =
        std::memcpy(std::align(alignment(bytes[i]), bytes[i], next, room), arguments[i], bytes[i]);
    next = static_cast<char*>(next) + bytes[i];
  }
  return [block, pointers, body = *static_cast<rill_host_kernel*>(kernel), given = launch.shape] {
    return body.function(&given, pointers, body.user) == 0;
  };
}

}  // namespace rill::backends::cpu

rill_backend rill::backends::host() {
  rill_backend table = cpu::kTable;
  cpu::add_graph_functions(table);
  return table;
}
