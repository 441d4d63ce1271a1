#include "src/stream/stream.hpp"

namespace rill::core {

uint64_t new_id() {
  static std::atomic<uint64_t> last{0};
  return ++last;
}

Stream::Stream(Context& context, void* native, uint32_t traits, Ownership ownership,
               const rill_stream_options& options, std::unique_ptr<StreamObserver> observer,
               ProxyStreams& proxy_streams)
    : TimelineOwner(context),
      native(native),
      traits_(traits | (observer ? kObserved : 0U)),
      ownership(ownership),
      proxies(context.has_quirk(RILL_QUIRK_EVENTS_READ_STREAM)
                  ? std::make_unique<Proxies>(proxy_streams, timeline, submit_mutex)
                  : nullptr),
      observer(std::move(observer)),
      id(new_id()),
      name(options.name && *options.name ? options.name : fmt::format("stream {}", id)),
      ordering(options.ordering),
      priority(options.priority) {}

uint64_t Stream::passed() const {
  const bool detached = (traits() & (kDetached | kLost)) == kDetached;
  const uint64_t completed = timeline.completed();
  return (detached && completed >= timeline.marked()) || context.at_rest() ? UINT64_MAX : completed;
}

bool Stream::has_room_for(size_t pairs) {
  if (context.queue_depth == 0) return true;
  // A shared stream gets a marker after each pair, and so does the null stream.
  const size_t records = context.has_quirk(RILL_QUIRK_RECORDS_FILL_QUEUE)
                             ? timeline.pending_markers() + has(kShared | kNull)
                             : 0;
  return 4 * (room.host_calls + pairs) + records <= 4 * context.queue_depth + 1;
}

uint64_t Stream::probe_capture() {
  rill_capture_status status = RILL_CAPTURE_NONE;
  uint64_t native_id = 0;
  void* graph = nullptr;
  context.call<&rill_backend::capture_info>(native, &status, &native_id, &graph);
  return status == RILL_CAPTURE_NONE ? 0 : native_id + 1;
}

bool Stream::is_idle_in_driver(const Relaxed&) {
  if (has(kDetached | kThreadBound))  // the driver cannot be asked about the stream itself
    return !has(kLost) && timeline.passed(timeline.marked());
  if (has(kCapturing) || (has(kMayCapture | kNull) && probe_capture())) return false;
  int is_idle = 0;
  try {
    // Not through `call`, which would send the launches that a loop is holding.
    context.check(context.ops.stream_query(context.native, native, &is_idle));
  } catch (const Failure& failure) {
    // HIP 5.7 and 6.0 refuse, harmlessly, while any stream captures in global mode.
    if (failure.status != RILL_ERROR_CAPTURE) throw;
  }
  return is_idle;
}

void Stream::time_out(const Wait& wait) const {
  context.fail(RILL_ERROR_TIMEOUT, "stream '{}' is still busy after {:g} s", name, wait.seconds());
}

void Stream::fail_capturing() const {
  if (has(kNull))
    context.fail(RILL_ERROR_CAPTURE,
                 "the null stream cannot be used while a blocking stream is capturing");
  context.fail(RILL_ERROR_CAPTURE,
               "stream '{}' is capturing, so its work does not run; end the capture and launch "
               "the graph",
               name);
}

StreamMemory& Stream::attach(std::unique_ptr<StreamMemory> memory) {
  StreamMemory* first = nullptr;
  return memory_.compare_exchange_strong(first, memory.get()) ? *memory.release() : *first;
}

}  // namespace rill::core
