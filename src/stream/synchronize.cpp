#include "src/stream/synchronize.hpp"

#include "src/stream/event_queries.hpp"
#include "src/stream/ordering.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {
namespace {

using namespace std::chrono_literals;

void check_not_capturing(Stream& stream, uint32_t probed_if) {
  if (stream.has(Stream::kOwnCapture) || (stream.has(probed_if) && stream.probe_capture()))
    stream.fail_capturing();
}

/// Asks the driver, which sees work that has no marker yet.
bool driver_says_idle(Stream& stream) {
  Context& context = stream.context;
  const EmulatedOrder* order = stream.has(Stream::kNull) ? context.emulated_order.load() : nullptr;
  int idle = 0;
  const auto ask = [&] {
    if (stream.has(Stream::kOwnCapture)) return;
    const uint64_t end = stream.position();
    stream.timeline.reserve(end);
    const Relaxed relaxed(context);
    context.call<&rill_backend::stream_query>(stream.native, &idle);
    if (idle && order) context.call<&rill_backend::stream_query>(order->join_stream(), &idle);
    if (idle) stream.timeline.complete(end);
  };
  // The question would block behind a call that is stuck on a full queue. A thread that brings work
  // answers it anyway. One that only asks or records is done soon, unless it is stuck too.
  if (stream.try_exclusively(ask)) return idle;
  const Clock::time_point patience = Clock::now() + 50ms;
  while (!stream.is_getting_work && Clock::now() < patience && !stream.try_exclusively(ask))
    std::this_thread::sleep_for(10us);
  return idle;
}

/// The driver's own wait ends some microseconds sooner than polling does, but it never sleeps. So a
/// stream's waits use it once a few in a row have been short.
class WaitHistory {
 public:
  WaitHistory(Stream& stream, Wait& wait)
      : short_waits_(stream.short_waits),
        is_kept_(stream.context.backend.driver().waits_for_events &&
                 wait.is_plain(stream.context)) {
    if (stream.room.host_calls.load(std::memory_order_relaxed) > 0) wait.expect_host_work();
  }
  ~WaitHistory() {
    if (!is_kept_) return;
    const int count = std::min(short_waits_.load(std::memory_order_relaxed) + 1, kEnough);
    short_waits_.store(Clock::now() - start_ < kLongWait ? count : 0, std::memory_order_relaxed);
  }

  bool favours_driver() const {
    return is_kept_ && short_waits_.load(std::memory_order_relaxed) == kEnough;
  }

 private:
  static constexpr int kEnough = 4;

  std::atomic<uint8_t>& short_waits_;
  const bool is_kept_;
  const Clock::time_point start_ = Clock::now();
};

/// Returns once the event has finished, or `is_over` is true.
template <class IsOver>
void poll_event(Event& event, Wait& wait, IsOver is_over) {
  const Stream* stream = stream_of(event);
  if (wait.until(
          &event.context, [&] { return is_over() || has_finished(event); },
          stream ? stream->name.c_str() : nullptr))
    return;
  if (stream_of(event)) stream_of(event)->time_out(wait);
  event.context.fail(RILL_ERROR_TIMEOUT, "a borrowed event is still pending after {:g} s",
                     wait.seconds());
}

/// The null stream's order covers other streams' work with no wait that rill has seen. Before a
/// wait for the null stream this gives those their markers, and afterwards it retires them.
void sweep_null_ordered(Context& context, bool may_mark) {
  context.with_releases->visit(SIZE_MAX, [may_mark](TimelineOwner& stream) {
    if (static_cast<Stream&>(stream).ordering != RILL_ORDERING_NONE) Sweep{may_mark}(stream);
  });
}

void retire_covered(Stream& stream, uint64_t sequence, Wait& wait) {
  Context& context = stream.context;
  retire_after_wait(stream, sequence, wait);
  if (stream.has(Stream::kNull))
    sweep_null_ordered(context, false);
  else if (stream.ordering != RILL_ORDERING_NONE && !context.streams->null().releases.idle())
    poll_and_retire(context.streams->null());
  release_deferred(context);
}

/// Takes an idle stream out of the null stream's search, where there are enough for that to pay.
void leave_null_search(Stream& stream, const Wait& wait) {
  constexpr size_t kFewStreams = 16;
  Context& context = stream.context;
  // Other code may give a shared stream work at any moment, and the driver would wait for that too.
  if (context.streams->size() <= kFewStreams ||
      stream.has(Stream::kNull | Stream::kThreadBound | Stream::kClosed) ||
      (wait.limited() && stream.has(Stream::kMayCapture)))
    return;
  stream.try_exclusively([&] {
    const Relaxed relaxed(context);
    if (!stream.is_idle_in_driver(relaxed)) return;
    context.call<&rill_backend::stream_synchronize>(stream.native);
    // Otherwise the next null-stream operation would record an event on it. This query must not
    // throw.
    if (stream.has(Stream::kEmulatedOrder))
      context.emulated_order.load()->try_forget(stream.order_member, [&] {
        int is_idle = 0;
        return context.ops.stream_query(context.native, stream.native, &is_idle) == 0 && is_idle;
      });
  });
}

void conclude_wait(Event& event, Wait& wait) {
  Context& context = event.context;
  context.check_alive();
  const bool shared = event.load() == Event::State::shared;
  if (shared) context.synchronize_event(event.native, Relaxed(context));
  if (!stream_of(event)) return;
  const StreamPtr stream(*stream_of(event));  // a release may destroy the event
  if (shared) {
    stream->timeline.advance();  // other code may have recorded it again, so it proves nothing
    // On HIP an earlier record can be seen to finish a moment after a later one.
    if (context.has_quirk(RILL_QUIRK_EVENTS_READ_STREAM) && !stream->releases.idle())
      static_cast<void>(Wait(200ms).until(&context, [&] {
        stream->timeline.advance();
        return stream->timeline.oldest_marker() > event.sequence;
      }));
  } else {
    stream->timeline.synchronize_in_driver(event);
  }
  retire_covered(*stream, std::min(event.sequence, stream->timeline.completed()), wait);
}

}  // namespace

bool ready(Stream& handle) {
  Stream& stream = resolve(handle);
  Timeline& timeline = stream.timeline;
  stream.context.check_alive();
  if (stream.has(Stream::kNull)) {
    Wait briefly(1ms);
    if (!gather_emulated(stream, briefly)) return false;
  }
  check_not_capturing(stream, Stream::kMayCapture | Stream::kNull);
  bool idle =
      !timeline.dirty() && !stream.has(Stream::kHiddenWork) && timeline.passed(timeline.marked());
  try {
    idle = idle || driver_says_idle(stream);
  } catch (const Failure& failure) {
    // HIP to 6.0 refuses the question while any other stream captures in global mode.
    if (failure.status != RILL_ERROR_CAPTURE) throw;
    if (!timeline.passed(timeline.marked())) return false;
    Wait briefly(1ms);
    const uint64_t end = checkpoint(stream);
    idle = briefly.until(&stream.context, [&] { return timeline.passed(end); });
  }
  retire(stream);
  return idle;
}

void await(Stream& stream, uint64_t sequence, Wait& wait) {
  Timeline& timeline = stream.timeline;
  if (sequence <= timeline.completed()) return;
  auto marking = try_ensure_marker(stream, sequence);
  const WaitHistory history(stream, wait);
  if (marking == Marking::placed && history.favours_driver() && timeline.wait_in_driver(sequence))
    return;
  const bool passed = wait.until(
      &stream.context,
      [&] {
        if (marking == Marking::busy) marking = try_ensure_marker(stream, sequence);
        if (marking == Marking::unobservable) stream.fail_capturing();
        return timeline.passed(sequence);
      },
      stream.name.c_str());
  if (!passed) stream.time_out(wait);
}

uint64_t await_work(Stream& stream, Wait& wait) {
  stream.context.check_alive();
  if (stream.has(Stream::kNull)) {
    sweep_null_ordered(stream.context, true);
    if (!gather_emulated(stream, wait)) stream.time_out(wait);
  }
  check_not_capturing(stream, Stream::kSeenCapture);
  // Raw work on a thread's own stream is that thread's, so only it may ask for a marker.
  if (stream.has(Stream::kThreadBound)) stream.timeline.mark_dirty();
  const uint64_t end = stream.position();
  await(stream, end, wait);
  stream.room.early_uploads.store(0, std::memory_order_relaxed);
  return end;
}

void conclude_wait(Stream& stream, uint64_t sequence, Wait& wait) {
  stream.timeline.synchronize_in_driver(sequence);
  retire_covered(stream, sequence, wait);
}

void synchronize(Stream& handle, Wait& wait) {
  const StreamPtr stream(resolve(handle));  // a release may destroy the handle
  conclude_wait(*stream, await_work(*stream, wait), wait);
  if (stream->context.has_quirk(RILL_QUIRK_NULL_SEARCHES_USED_STREAMS))
    leave_null_search(*stream, wait);
}

void synchronize(Event& event, Wait& wait) {
  // A hook may record the event elsewhere, and so let go of its stream.
  const StreamPtr stream =
      event.load() == Event::State::pending ? StreamPtr(*stream_of(event)) : StreamPtr();
  std::optional<WaitHistory> history;
  if (stream && event.sequence > stream->timeline.completed()) history.emplace(*stream, wait);
  if (history && history->favours_driver()) stream->timeline.wait_in_driver(event);
  poll_event(event, wait, [] { return false; });
  history.reset();
  conclude_wait(event, wait);
}

// The flag proves nothing of the timeline, since another thread's work may lie between the kernel
// that sets it and the record.
void synchronize_until(Event& event, const uint32_t& flag, Wait& wait) {
  Context& context = event.context;
  check_not_captured(event);
  // A batching engine has to see a wait: it sends what it holds, and begins a new step.
  if (context.batch_probe.load(std::memory_order_relaxed))
    context.synchronize_event(nullptr, Relaxed(context));
  const auto is_set = [&] { return __atomic_load_n(&flag, __ATOMIC_ACQUIRE) != 0; };
  poll_event(event, wait, is_set);
  if (!is_set()) conclude_wait(event, wait);
}

size_t synchronize_any(rill_event* const* events, size_t count, Wait& wait) {
  const auto event = [events](size_t i) -> Event& { return static_cast<Event&>(*events[i]); };
  const Context* context = &event(0).context;
  wait.take_policy_from(*context);
  for (size_t i = 1; i < count; ++i)
    if (&event(i).context != context) context = nullptr;
  size_t index = 0;
  const auto any_ready = [&] {
    for (index = 0; index < count; ++index)
      if (has_finished(event(index))) return true;
    return false;
  };
  if (!wait.until(context, any_ready))
    event(0).context.fail(RILL_ERROR_TIMEOUT,
                          "all {} events are still pending after {:g} s, the first on stream '{}'",
                          count, wait.seconds(),
                          stream_of(event(0)) ? stream_of(event(0))->name.c_str() : "unknown");
  conclude_wait(event(index), wait);
  return index;
}

}  // namespace rill::core
