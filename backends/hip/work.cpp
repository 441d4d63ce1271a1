#include "backends/hip/work.hpp"

#include <algorithm>
#include <map>
#include <memory>
#include <mutex>
#include <shared_mutex>

#include "backends/hip/capture.hpp"
#include "backends/hip/topology.hpp"
#include "base/immortal.hpp"

namespace rill::backends::rocm {
namespace {

/// Where the per-thread handle cannot be launched on, a stream of the thread's own takes the
/// launch, between two waits that keep it in that stream's order.
template <class Launch>
int with_explicit_stream(Handle stream, Launch launch) {
  if (stream != RILL_PER_THREAD_STREAM || !api.per_thread_crashes) return launch(stream);
  struct StandIn {
    Handle stream = nullptr, event = nullptr;
    ~StandIn() {
      if (event) api.hipEventDestroy(event);
      if (stream) api.hipStreamDestroy(stream);
    }
    int order(Handle first, Handle second) const {
      const int code = api.hipEventRecord(event, first);
      return code ? code : api.hipStreamWaitEvent(second, event, 0);
    }
  };
  thread_local std::map<int, StandIn> by_device;
  int device = 0;
  int code = api.hipGetDevice(&device);
  StandIn& own = by_device[device];
  if (!code && !own.stream) code = api.hipStreamCreateWithPriority(&own.stream, kNonBlocking, 0);
  if (!code && !own.event) code = api.hipEventCreateWithFlags(&own.event, kDisableTiming);
  if (!code) code = own.order(stream, own.stream);
  if (!code) code = launch(own.stream);
  return code ? code : own.order(own.stream, stream);
}

struct ArgumentLock : std::shared_mutex {};

/// A kernel's arguments pass through one buffer that all its launches share. Adding a node,
/// instantiating and launching a graph write to it unlocked, so that a launch on another thread can
/// run with the graph's arguments, or the reverse (fixed by ROCm/clr de95625f0).
template <class Call>
int with_arguments(bool of_graph, Call call) {
  if (!api.graphs_mix_arguments) return call();
  auto& mutex = base::immortal<ArgumentLock>();
  std::unique_lock alone(mutex, std::defer_lock);
  std::shared_lock together(mutex, std::defer_lock);
  of_graph ? alone.lock() : together.lock();
  return call();
}

struct ExecutableLock : std::mutex {};

/// hipGraphExecDestroy frees an executable before it takes the address off its list of valid ones.
/// One that another thread makes at that address meanwhile could never be launched.
std::unique_lock<std::mutex> lock_executables() {
  if (!api.executables_unlisted_late) return {};
  return std::unique_lock<std::mutex>(base::immortal<ExecutableLock>());
}

KernelNode kernel_node(Handle kernel, const rill_launch_shape& shape, void* const* arguments) {
  static void* none = nullptr;  // a node must have an argument list
  const uint32_t *grid = shape.grid, *block = shape.block;
  void* const function = built_in_function(kernel);
  return {.block = {block[0], block[1], block[2]},
          .function = function ? function : kernel,
          .grid = {grid[0], grid[1], grid[2]},
          .arguments = arguments ? const_cast<void**>(arguments) : &none,
          .shared_bytes = shape.shared_bytes};
}

int launch_or_capture(Handle stream, Handle kernel, const rill_launch_shape* shape,
                      void** arguments) {
  const uint32_t *grid = shape->grid, *block = shape->block;
  void* const function = built_in_function(kernel);
  const bool by_hand = (api.launches_escape_capture && !function) ||
                       (api.per_thread_crashes && stream == RILL_PER_THREAD_STREAM);
  if (by_hand && is_capturing(stream)) {
    return capture_kernel(stream, kernel_node(kernel, *shape, arguments));
  }
  return with_explicit_stream(stream, [&](Handle target) {
    if (function)
      return api.hipLaunchKernel(function, {grid[0], grid[1], grid[2]},
                                 {block[0], block[1], block[2]}, arguments, shape->shared_bytes,
                                 target);
    return api.hipModuleLaunchKernel(kernel, grid[0], grid[1], grid[2], block[0], block[1],
                                     block[2], shape->shared_bytes, target, arguments, nullptr);
  });
}

bool is_pinned(const void* pointer) {
  PointerAttributes attributes{};
  if (api.hipPointerGetAttributes(&attributes, pointer) != 0) {
    forget_error();
    return false;
  }
  return attributes.memory_type == api.host_memory_type;
}

}  // namespace

// Not hipMemcpyPeerAsync, which runs at once instead of being captured.
int copy(Handle stream, const rill_copy_region& region) {
  const bool wraps =
      api.wide_pitches_wrap && std::max(region.to_pitch, region.from_pitch) * region.rows >> 32;
  if (region.rows > 1 && !wraps &&
      !(api.rectangles_misplace_pinned && (is_pinned(region.to) || is_pinned(region.from)))) {
    const int code =
        api.hipMemcpy2DAsync(region.to, region.to_pitch, region.from, region.from_pitch,
                             region.row_bytes, region.rows, kCopyDefault, stream);
    // 5.7 and 6.0 refuse a valid rectangle far into its allocation. That one goes row by row.
    if (code != kInvalidValue) return code;
    forget_error();
  }
  for (size_t row = 0; row < region.rows; ++row)
    if (const int code =
            api.hipMemcpyAsync(static_cast<char*>(region.to) + row * region.to_pitch,
                               static_cast<const char*>(region.from) + row * region.from_pitch,
                               region.row_bytes, kCopyDefault, stream))
      return code;
  return 0;
}

int fill(Handle stream, void* to, uint32_t value, size_t width, size_t count) {
  switch (width) {
    case 1: return api.hipMemsetD8Async(to, value, count, stream);
    case 2: return api.hipMemsetD16Async(to, value, count, stream);
    default: return api.hipMemsetD32Async(to, static_cast<int>(value), count, stream);
  }
}

int call(Handle stream, HostNode call) {
  if (api.hipLaunchHostFunc) return api.hipLaunchHostFunc(stream, call.function, call.user);
  // A stream callback would run at once instead of being captured.
  if (is_capturing(stream)) return capture_host_function(stream, call);
  const StreamCallback run = [](Handle, int, void* pointer) {
    const std::unique_ptr<HostNode> owned(static_cast<HostNode*>(pointer));
    owned->function(owned->user);
  };
  auto* owned = new HostNode(call);
  const int code = api.hipStreamAddCallback(stream, run, owned, 0);
  if (code) delete owned;
  return code;
}

int launch(Handle stream, Handle kernel, const rill_launch_shape* shape, void** arguments) {
  return with_arguments(api.graphs_mix_arguments && is_capturing(stream),
                        [&] { return launch_or_capture(stream, kernel, shape, arguments); });
}

int launch_cooperative(Handle stream, Handle kernel, const rill_launch_shape* shape,
                       void** arguments) {
  const uint32_t *grid = shape->grid, *block = shape->block;
  const void* function = built_in_function(kernel);
  int possible = 0;
  api.hipDeviceGetAttribute(&possible, kHasCooperative, api.hipGetStreamDeviceId(stream));
  if (!possible || (!function && !api.hipModuleLaunchCooperativeKernel)) return kNotSupported;
  if (api.cooperative_escapes_capture && is_capturing(stream)) return kCaptureUnsupported;
  const auto run = [&](Handle target) {
    return function ? api.hipLaunchCooperativeKernel(function, {grid[0], grid[1], grid[2]},
                                                     {block[0], block[1], block[2]}, arguments,
                                                     shape->shared_bytes, target)
                    : api.hipModuleLaunchCooperativeKernel(kernel, grid[0], grid[1], grid[2],
                                                           block[0], block[1], block[2],
                                                           shape->shared_bytes, target, arguments);
  };
  return with_arguments(false, [&] { return with_explicit_stream(stream, run); });
}

int set_launch(Handle node, const rill_launch* launch) {
  const KernelNode parameters = kernel_node(launch->kernel, launch->shape, launch->arguments);
  return with_arguments(true, [&] { return api.hipGraphKernelNodeSetParams(node, &parameters); });
}

int append_launch(Handle* graph, Handle* node, const rill_launch* launch) {
  if (const int code = *graph ? 0 : api.hipGraphCreate(graph, 0)) return code;
  const KernelNode parameters = kernel_node(launch->kernel, launch->shape, launch->arguments);
  const Handle previous = *node;
  return with_arguments(true, [&] {
    return api.hipGraphAddKernelNode(node, *graph, previous ? &previous : nullptr, previous ? 1 : 0,
                                     &parameters);
  });
}

int instantiate(Handle graph, Handle* executable) {
  const auto make = [executable](Handle source) {
    const auto lock = lock_executables();
    return api.hipGraphInstantiate(executable, source, nullptr, nullptr, 0);
  };
  return with_arguments(true, [&] {
    if (api.branches_race || api.branches_crash) return with_chain(graph, make);
    return api.roots_start_early ? with_one_root(graph, make) : make(graph);
  });
}

int destroy_executable(Handle executable) {
  const auto lock = lock_executables();
  return api.hipGraphExecDestroy(executable);
}

int launch_graph(Handle executable, Handle stream) {
  const auto run = [executable](Handle target) { return api.hipGraphLaunch(executable, target); };
  return with_arguments(true, [&] { return with_explicit_stream(stream, run); });
}

}  // namespace rill::backends::rocm
