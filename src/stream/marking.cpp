#include "src/stream/marking.hpp"

#include "src/stream/null_order.hpp"
#include "src/stream/recording.hpp"
#include "src/support/process.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {
namespace {

// With this many markers unpolled, a submission polls. With the second, so does placing a marker.
constexpr uint32_t kManyMarkers = 64, kMostMarkers = 256;

/// False if the stream turns out to be capturing.
bool record_marker(Stream& stream, Event& event) RILL_REQUIRES(stream.submit_mutex) {
  record_numbered(stream, event,
                  stream.has(Stream::kNull) ? null_marker_stream(stream) : stream.native);
  event.spare = true;
  // Another thread may have begun a capture just now, and a captured record reports "done".
  if (stream.has(Stream::kShared) && stream.probe_capture()) return false;
  if (stream.has(Stream::kProxied)) stream.proxies->record_proxy(event);
  return true;
}

bool ensure_marker_locked(Stream& stream, uint64_t sequence) RILL_REQUIRES(stream.submit_mutex) {
  if (stream.timeline.marked() >= sequence) return true;
  if (!stream.takes_markers()) return false;
  stream.timeline.mark_dirty();
  return mark_locked(stream).value_or(0) >= sequence;
}

}  // namespace

[[gnu::hot]] std::optional<uint64_t> mark(Stream& stream) {
  stream.context.check_alive();
  base::Lock lock(stream.submit_mutex);
  const std::optional<uint64_t> sequence = mark_locked(stream);
  lock.unlock();
  if (stream.timeline.unpolled_markers() >= kMostMarkers) stream.timeline.advance();
  return sequence;
}

[[gnu::hot]] std::optional<uint64_t> mark_locked(Stream& stream) {
  Timeline& timeline = stream.timeline;
  if (!stream.takes_markers() || !(timeline.dirty() || stream.has(Stream::kHiddenWork)))
    return timeline.marked();
  if (stream.has(Stream::kMayCapture | Stream::kNull) && stream.probe_capture())
    return std::nullopt;

  EventPtr event(static_cast<Event*>(timeline.take_reusable_marker()));
  if (!event) event = stream.spares.take(stream.context);
  const uint64_t before = timeline.begin_marker();
  try {
    if (record_marker(stream, *event)) {
      const uint64_t sequence = event->sequence;
      timeline.add_own_marker(*event);
      static_cast<void>(event.release());
      stream.room.note_marker();
      return sequence;
    }
  } catch (const Failure& failure) {
    timeline.cancel_marker(before);
    if (failure.status == RILL_ERROR_CAPTURE) return std::nullopt;
    throw;
  } catch (...) {
    timeline.cancel_marker(before);
    throw;
  }
  timeline.cancel_marker(before);
  return std::nullopt;
}

bool ensure_marker(Stream& stream, uint64_t sequence) {
  if (sequence <= stream.timeline.completed()) return true;
  stream.context.check_alive();
  const base::Lock lock(stream.submit_mutex);
  return ensure_marker_locked(stream, sequence);
}

Marking try_ensure_marker(Stream& stream, uint64_t sequence) {
  Timeline& timeline = stream.timeline;
  if (sequence <= timeline.completed()) return Marking::placed;
  stream.context.check_alive();
  // Once another thread has placed the marker, there is no point in waiting for the lock.
  if (sequence <= timeline.marked() && stream.is_getting_work.load(std::memory_order_relaxed))
    return Marking::placed;
  bool placed = false;
  if (stream.try_exclusively(
          [&]() RILL_UNCHECKED { placed = ensure_marker_locked(stream, sequence); }))
    return placed ? Marking::placed : Marking::unobservable;
  timeline.request_marker(sequence);
  return Marking::busy;
}

bool offer_marker(Stream& stream, uint64_t sequence) {
  return sequence > std::max(stream.timeline.marked(), stream.timeline.completed()) &&
         stream.takes_markers() && stream.has_room_for(0) &&
         try_ensure_marker(stream, sequence) == Marking::placed;
}

uint64_t position_with_marker(Stream& stream) noexcept {
  // Not an optional: g++ 12 drops the initial value of a struct that is assigned the result of a
  // call, also where that call throws.
  constexpr uint64_t kNone = UINT64_MAX;
  uint64_t marker = kNone;
  or_report("release", [&] { marker = mark(stream).value_or(kNone); });
  return marker != kNone ? marker : stream.position();
}

uint64_t position_for_release(Stream& stream) noexcept {
  // On a shared stream raw work may come next, and the native stream may be gone before rill looks
  // again. On the null stream, a wait for any stream that follows it has to find a marker.
  const bool marks_now = stream.has(Stream::kShared | Stream::kNull) &&
                         !stream.has(Stream::kClosed) && may_call_driver();
  return marks_now ? position_with_marker(stream) : stream.position();
}

void release_after_work(Stream& stream, std::unique_ptr<PendingRelease> item) noexcept {
  release_at(stream, position_for_release(stream), std::move(item));
}

void poll_if_due(Stream& stream) noexcept {
  const bool has_releases = !stream.releases.idle();
  if (!(has_releases && stream.releases.is_time_to_poll()) &&
      stream.timeline.unpolled_markers() < kManyMarkers)
    return;
  if (has_releases) or_report("release", [&] { offer_marker(stream, stream.releases.newest()); });
  poll_and_retire(stream);
  if (has_releases) retire_some(stream.context);
}

}  // namespace rill::core
