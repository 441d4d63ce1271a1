// Entry points for events. Recording is with the streams'.
#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/memory/idle.hpp"
#include "src/stream/event_queries.hpp"
#include "src/stream/native_handles.hpp"
#include "src/stream/synchronize.hpp"
#include "src/support/sized.hpp"
#include "src/support/wait.hpp"

using namespace rill::core;

namespace {

[[gnu::cold, gnu::noinline]] bool ready_checked(Event& event) {
  const checker::WorkSoFar work(event);
  if (!ready(event)) return false;
  work.has_finished();
  return true;
}

}  // namespace

rill_status rill_event_create(rill_context* context, const rill_event_options* options,
                              rill_event** event) {
  return entry("create event", [&] {
    rill_event*& result = required(event);
    result = RILL_CONTEXT(context).events->take(read_options(options).timed).release();
  });
}

rill_status rill_event_borrow(rill_context* context, void* native,
                              const rill_event_options* options, rill_event** event) {
  return entry("borrow event", [&] {
    rill_event*& result = required(event);
    if (!native) fail(RILL_ERROR_INVALID_HANDLE, "the native event is null");
    result = borrow_event(RILL_CONTEXT(context), native, read_options(options).timed).release();
    checker::observe([=] { checker::exported(RILL_EVENT(*event)); });
  });
}

void rill_event_destroy(rill_event* event) {
  const rill::base::tsan::Hidden hidden;
  if (!may_destroy(event)) return;
  checker::observe([=] { checker::destroying(RILL_EVENT(event)); });
  DropEvent()(static_cast<Event*>(event));
}

rill_status rill_event_describe(rill_event* handle, rill_event_info* info) {
  return accessor("describe", [&] {
    const Event& event = RILL_EVENT(handle);
    write_info(info, {.timed = event.timed, .context = &event.context});
  });
}

rill_status rill_event_native(rill_event* event, void** native) {
  return entry("native event", [&] {
    void*& result = required(native);
    result = share(RILL_EVENT(event));
    checker::observe([=] { checker::exported(RILL_EVENT(event)); });
  });
}

rill_status rill_event_ready(rill_event* event, int* is_ready) {
  return entry("ready", [&] {
    Event& asked = RILL_EVENT(event);
    required(is_ready) = checker::is_on() ? ready_checked(asked) : ready(asked);
  });
}

rill_status rill_event_synchronize(rill_event* event, const rill_wait_options* options) {
  return entry("synchronize", [&] {
    Wait wait(options);
    Context& context = RILL_EVENT(event).context;
    const checker::WorkSoFar work(RILL_EVENT(event));
    synchronize(RILL_EVENT(event), wait);
    work.has_finished();
    free_surplus_if_idle(context, wait);
  });
}

rill_status rill_event_synchronize_until(rill_event* event, const uint32_t* flag,
                                         const rill_wait_options* options) {
  // A flag says nothing of which work has finished, and the checker has to know that.
  if (checker::is_on()) return rill_event_synchronize(event, options);
  return entry("synchronize", [&] {
    Wait wait(options);
    Event& awaited = RILL_EVENT(event);
    synchronize_until(awaited, required(flag, "flag"), wait);
  });
}

rill_status rill_event_wait_any(rill_event* const* events, size_t count,
                                const rill_wait_options* options, size_t* index) {
  return entry("wait for any", [&] {
    size_t& result = required(index);
    if (!events || count == 0) fail(RILL_ERROR_INVALID_ARGUMENT, "there are no events to wait for");
    for (size_t i = 0; i < count; ++i) RILL_EVENT(events[i]);
    Wait wait(options);
    std::vector<checker::WorkSoFar> work;
    while (checker::is_on() && work.size() < count)
      work.emplace_back(RILL_EVENT(events[work.size()]));
    result = synchronize_any(events, count, wait);
    if (!work.empty()) work[result].has_finished();
  });
}

rill_status rill_event_elapsed(rill_event* start, rill_event* stop, int64_t* nanoseconds) {
  return entry("elapsed", [&] {
    required(nanoseconds) = elapsed(RILL_EVENT(start), RILL_EVENT(stop));
    for (rill_event* event : {start, stop}) checker::WorkSoFar(RILL_EVENT(event)).has_finished();
  });
}
