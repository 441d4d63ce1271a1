#include "src/stream/step.hpp"

#include "src/stream/stream.hpp"
#include "src/support/wait.hpp"

namespace rill::core {
namespace {

/// The step's thread may be waiting for this one, where rill cannot see it.
constexpr std::chrono::seconds kWaitForStep{10};

/// It serves no hooks, because the caller may hold a lock. False if `limit` ends it.
template <class Done>
bool await_other_thread(Context& context, Wait* limit, Done done) {
  for (const Clock::time_point start = Clock::now(); !done();) {
    const Clock::duration waited = Clock::now() - start;
    if (limit && !limit->may_go_on()) return false;
    if (waited > kWaitForStep)
      context.fail(
          RILL_ERROR_CAPTURE,
          "another thread has been capturing a loop's step for {} s, and this call needs its "
          "work; have the body flush the step before it waits for this thread",
          kWaitForStep.count());
    std::this_thread::sleep_for(nap_after(waited));
  }
  return true;
}

}  // namespace

void Step::set_current(Step* step) {
  current_ = step;
  before_blocking = step ? flush_step : nullptr;
}

void flush_step_of(Stream& stream) {
  if (Step* step = Step::current(); step && step->holds_native(stream.native)) step->flush();
}

void await_step(Stream& stream, Wait* limit) {
  flush_step();
  struct Waiter {
    ~Waiter() { --count; }
    std::atomic<uint32_t>& count;
  } const waiter{stream.timeline.waiters_for_step};
  ++waiter.count;
  if (!await_other_thread(stream.context, limit, [&] { return !stream.timeline.is_held(); }))
    stream.time_out(*limit);
}

void await_recording_step(Event& event) {
  flush_step();
  await_other_thread(event.context, nullptr, [&] { return event.in_step == Event::InStep::no; });
}

// It has no proxy, and other code may have recorded it on a stream that the step is capturing.
void flush_for_shared(const Event& event) {
  if (event.context.has_quirk(RILL_QUIRK_EVENTS_READ_STREAM)) flush_step();
}

// ---- Holding a timeline

void Timeline::await_release() {
  while (hold_ != Hold::none &&
         (hold_ != Hold::launching || holder_ != std::this_thread::get_id())) {
    submit_mutex_.unlock();
    await_step(stream_);
    submit_mutex_.lock();
  }
}

void Timeline::begin_hold() {
  hold_ = Hold::capturing;
  holder_ = std::this_thread::get_id();
  next_count_ = 0;  // so that each submission asks `count_room`
  shared_step_ = false;
  ++hold_changes_;
  stream_.set(Stream::kInStep);
}

void Timeline::record_before_capture(Event& event) RILL_UNCHECKED {
  record_locked(event, stream_.native);
}

void Timeline::seal() {
  const base::Lock lock(submit_mutex_);
  hold_ = Hold::launching;
}

void Timeline::end_hold() {
  hold_ = Hold::none;
  stream_.unset(Stream::kInStep);
  ++hold_changes_;
}

uint64_t Timeline::release() {
  const base::Lock lock(submit_mutex_);
  end_hold();
  return operations_ + waits_;
}

uint64_t Timeline::submissions() {
  const base::Lock lock(submit_mutex_);
  return operations_ + waits_;
}

}  // namespace rill::core
