#include "src/stream/event_queries.hpp"

#include "src/stream/stream_set.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {
namespace {

bool query(Context& context, void* native) {
  int ready = 0;
  const Relaxed relaxed(context);
  context.call<&rill_backend::event_query>(native, &ready);
  return ready;
}

}  // namespace

bool is_captured(Event& event) {
  return event.load() == Event::State::captured ||
         (event.load() == Event::State::shared &&
          capture_calls(event.context).is_in_open_capture(event));
}

void check_not_captured(Event& event) {
  if (is_captured(event))
    event.context.fail(RILL_ERROR_CAPTURE,
                       "the event was recorded in a capture, so it marks a place in a graph and "
                       "never completes; record one after launching the graph. To capture a "
                       "reduction, give it a buffer for its result");
}

bool has_finished(Event& event) {
  switch (event.load()) {
    case Event::State::done: return true;
    case Event::State::pending:
      if (!stream_of(event)->timeline.query(event)) return false;
      event.state.store(Event::State::done, std::memory_order_release);
      return true;
    default:
      check_not_captured(event);
      event.context.check_alive();
      return query(event.context, event.native);
  }
}

bool ask_ready(Event& event) {
  if (!has_finished(event)) return false;
  const bool shared = event.load() == Event::State::shared;
  if (!stream_of(event) || !(shared || stream_of(event)->may_retire())) return true;
  const StreamPtr stream(*stream_of(event));  // a release may destroy the event
  // Other code may have recorded a shared event again, so that proves nothing of its stream.
  shared ? poll_and_retire(*stream) : retire(*stream);
  return true;
}

int64_t elapsed(Event& start, Event& stop) {
  Context& context = start.context;
  if (&stop.context != &context)
    fail(RILL_ERROR_WRONG_DEVICE, "one event belongs to {} and the other to {}", context.id(),
         stop.context.id());
  for (Event* event : {&start, &stop}) {
    if (!event->timed)
      context.fail(RILL_ERROR_INVALID_ARGUMENT, "an event is untimed; create both with timing on");
    if (!event->owner && event->load() != Event::State::shared)
      context.fail(RILL_ERROR_INVALID_STATE, "an event was never recorded");
    check_not_captured(*event);
  }
  context.check_alive();
  int64_t nanoseconds = 0;
  const Relaxed relaxed(context);
  // The driver says whether they have finished: `ready` may ask a proxy event, and that can lag.
  try {
    context.call<&rill_backend::elapsed>(start.native, stop.native, &nanoseconds);
  } catch (const Failure& failure) {
    if (failure.status != RILL_ERROR_INVALID_STATE) throw;
    context.fail(failure.status, "an event has not finished; synchronize it first");
  }
  return nanoseconds;
}

}  // namespace rill::core
