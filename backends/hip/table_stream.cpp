// The table's functions for streams and events.
#include <algorithm>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "backends/hip/capture.hpp"
#include "backends/hip/helper_streams.hpp"
#include "backends/hip/table.hpp"
#include "backends/hip/work.hpp"
#include "base/immortal.hpp"

namespace rill::backends::rocm {
namespace {

int answer(int code, int* ready) {
  *ready = code == 0;
  return code == kNotReady && api.errors_stick ? 0 : unless(kNotReady, code);
}

/// A marker on an idle null stream finishes at once. While an earlier one has not, there is no need
/// for another.
int query_by_marker(void* context, int* ready) {
  struct Markers {
    std::mutex mutex;
    std::map<void*, Handle> of_context;
  };
  auto& markers = base::immortal<Markers>();
  const std::unique_lock lock(markers.mutex, std::try_to_lock);
  if (!lock) return 0;
  Handle& event = markers.of_context[context];
  int code = event ? 0 : api.hipEventCreateWithFlags(&event, kDisableTiming);
  if (!code) code = answer(api.hipEventQuery(event), ready);
  if (code || !std::exchange(*ready, 0) || (code = api.hipEventRecord(event, nullptr))) return code;
  const auto limit = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
  while (!(code = answer(api.hipEventQuery(event), ready)) && !*ready &&
         std::chrono::steady_clock::now() < limit)
    std::this_thread::yield();
  return code;
}

}  // namespace

void add_stream_functions(rill_backend& table) {
  table.stream_create = [](void* context, int blocking, int priority, void** stream) {
    if (priority == RILL_HELPER_PRIORITY)
      return on_device(context, create_helper_stream, context, stream);
    const int code = on_device(context, api.hipStreamCreateWithPriority, stream,
                               blocking ? 0 : kNonBlocking, -std::clamp(priority, -1, 1));
    if (!code && !blocking) try_empty_fill(context, *stream);
    return code;
  };
  table.stream_destroy = [](void* context, void* stream) {
    return is_masked_stream(context, stream) ? 0 : on_device(context, api.hipStreamDestroy, stream);
  };
  table.stream_synchronize = [](void* context, void* stream) {
    return on_stream(context, stream, api.hipStreamSynchronize, stream);
  };
  table.stream_query = [](void* context, void* stream, int* ready) {
    return on_stream(context, stream, [&] {
      const int code = answer(api.hipStreamQuery(stream), ready);
      return code || *ready || stream || !api.null_query_adds_marker
                 ? code
                 : query_by_marker(context, ready);
    });
  };
  table.event_create = [](void* context, int timed, void** event) {
    return on_device(context, api.hipEventCreateWithFlags, event, timed ? 0 : kDisableTiming);
  };
  table.event_destroy = [](void*, void* event) {
    forget_captured_event(event);
    return api.hipEventDestroy(event);
  };
  table.record = [](void* context, void* event, void* stream) {
    return on_stream(context, stream, api.hipEventRecord, event, stream);
  };
  table.wait = [](void* context, void* stream, void* event) {
    return on_stream(context, stream, api.hipStreamWaitEvent, stream, event, 0);
  };
  table.event_query = [](void*, void* event, int* ready) {
    return answer(api.hipEventQuery(event), ready);
  };
  // 5.7 and 6.0 refuse it, harmlessly, while any stream captures in global mode.
  table.event_synchronize = [](void*, void* event) {
    return unless(kCaptureUnsupported, api.hipEventSynchronize(event));
  };
  table.elapsed = [](void*, void* start, void* stop, int64_t* nanoseconds) {
    float milliseconds = 0;
    const int code = api.hipEventElapsedTime(&milliseconds, start, stop);
    *nanoseconds = static_cast<int64_t>(milliseconds * 1e6);
    return code;
  };
  table.call = [](void* context, void* stream, rill_callback function, void* user) {
    return on_device(context, call, stream, HostNode{function, user});
  };
  table.owns_stream = [](void* context, void* stream, int* owns) {
    int current = 0;
    api.hipGetDevice(&current);  // the next call does not set a new thread up
    const int device = api.hipGetStreamDeviceId(stream);
    *owns = device == device_of(context);
    return device < 0 ? kInvalidHandle : 0;
  };
}

}  // namespace rill::backends::rocm
