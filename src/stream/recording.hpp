// Recording an event on a stream. The event then refers to that stream until it is recorded
// elsewhere or returns to the context's pool.
#pragma once

#include "src/stream/stream.hpp"

namespace rill::core {

/// Records an event that refers to the stream already, and is not a marker. `native` is the stream,
/// or a stream that stands in for it.
[[gnu::always_inline]] inline void record_again(Stream& stream, Event& event, void* native)
    RILL_REQUIRES(stream.submit_mutex) {
  const uint64_t sequence = stream.timeline.issue();
  stream.context.call<&rill_backend::record>(event.native, native);
  stream.last_event.store(&event, std::memory_order_relaxed);
  event.sequence = sequence;
  event.operations = stream.room.operations();
  event.proxied = false;
  if (event.capture) [[unlikely]]
    event.capture.reset();
  if (event.load() != Event::State::shared) [[likely]]
    event.state.store(Event::State::pending, std::memory_order_release);
}

/// Records an event that is new to the stream, or is a marker.
void record_and_bind(Stream& stream, Event& event, void* native) RILL_REQUIRES(stream.submit_mutex);

/// Records any event, and gives the record the stream's next number.
[[gnu::always_inline]] inline void record_numbered(Stream& stream, Event& event, void* native)
    RILL_REQUIRES(stream.submit_mutex) {
  if (event.owner == &stream && !event.is_marker()) [[likely]]
    record_again(stream, event, native);
  else
    record_and_bind(stream, event, native);
}

/// The same under the submit lock, and with a proxy if the stream needs one. The caller sees to
/// captures and to the null stream's order.
[[gnu::always_inline]] inline void record_natively(Stream& stream, Event& event, void* native) {
  const base::Lock lock(stream.submit_mutex);
  record_numbered(stream, event, native);
  stream.timeline.mark_dirty();
  if (stream.has(Stream::kProxied)) [[unlikely]]
    stream.proxies->record_proxy(event);
}

/// Makes the event refer to the stream, for a record that the driver does not run.
void bind(Stream& stream, Event& event);
/// Disposes of an event that was last recorded on the stream.
void drop_event(Stream& stream, Event& event) noexcept;
/// Gives the stream's spare events and finished markers to the context's pool. After `for_good`,
/// the stream keeps none again.
void drop_unused_events(Stream& stream, bool for_good) noexcept;

}  // namespace rill::core
