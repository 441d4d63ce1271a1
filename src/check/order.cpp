// The order that streams, events and the host's waits promise.
#include "src/check/host_guard.hpp"
#include "src/check/sanitizer.hpp"
#include "src/check/state.hpp"

namespace rill::core::checker {
namespace {

void join_all(Clock& clock, const Device& device) {
  clock.join(device.of_closed_streams);
  for (const auto& [key, queue] : device.queues) clock.join(queue->cursor.clock);
}

}  // namespace

// Other code may have recorded an exported event since, on any stream whose handle it has.
Clock latest_record(const Locked& state, const EventState& event) {
  Clock clock = event.capture == 0 ? event.clock : Clock();
  if (event.is_recorded_by_graphs || (event.is_exported && !state->sees_raw_calls))
    for (const auto& [context, device] : state->devices)
      for (const auto& [key, queue] : device.queues)
        if (queue->is_exposed) clock.join(queue->cursor.clock);
  return clock;
}

// rill cannot tell whether other code's streams are blocking, so it takes them to be.
StreamKey::StreamKey(const Stream& stream)
    : context(stream.context),
      key(stream.has(Stream::kThreadBound) ? ~stream.id
                                           : reinterpret_cast<uintptr_t>(stream.native)),
      is_null(stream.has(Stream::kNull)),
      is_blocking(stream.ordering != RILL_ORDERING_NONE),
      is_exposed(stream.has(Stream::kHiddenWork | Stream::kNull)),
      name(stream.name) {}

StreamKey::StreamKey(Context& context, void* native, bool is_blocking)
    : context(context), key(reinterpret_cast<uintptr_t>(native)), is_blocking(is_blocking) {}

Target::Target(Stream& handle)
    : StreamKey(resolve(handle)),
      stream(&resolve(handle)),
      native(stream->native),
      capture(current_capture(*stream)) {}

Target::Target(const StreamKey& key, void* native) : StreamKey(key), native(native) {
  if (name.empty()) name = queue_of(Locked(), key)->name;
  if (name.empty()) name = fmt::format("{}", native);
}

std::shared_ptr<const Operation> Target::operation(std::string what, Operation::Kind kind) const {
  return std::make_shared<Operation>(
      Operation{kind, std::move(what), name, this_call_site(), context.id()});
}

const QueuePtr& queue_of(const Locked& state, const StreamKey& stream) {
  Device& device = state->devices[&stream.context];
  // Borrowed streams and those of threads go unseen. One that is idle is as good as a new one.
  if (device.queues.size() >= device.prune_at) {
    std::erase_if(device.queues, [&](const auto& entry) {
      return entry.second.use_count() == 1 && entry.second->cursor.clock.is_finished();
    });
    device.prune_at = 2 * device.queues.size() + 64;
  }
  QueuePtr& queue = device.queues[stream.key];
  if (!queue) queue = std::make_shared<Queue>();
  queue->is_exposed |= stream.is_exposed;
  if (queue->name.empty()) queue->name = stream.name;
  return queue;
}

OpenCapture* capture_of(const Locked& state, const Target& target) {
  if (!target.capture || !target.capture->own) return nullptr;
  if (const auto known = state->captures.find(target.capture->id); known != state->captures.end())
    return known->second.get();
  // Those that failed or were abandoned.
  std::erase_if(state->captures, [](const auto& entry) { return entry.second->capture.expired(); });
  const auto made = std::make_shared<OpenCapture>();
  made->capture = target.capture;
  made->plan.launches.insert(made->launches);
  return (state->captures[target.capture->id] = made).get();
}

std::shared_ptr<EventState>& state_of(const Locked& state, const Event& event) {
  std::shared_ptr<EventState>& known = state->events[&event];
  if (!known) known = std::make_shared<EventState>();
  return known;
}

Turn::Turn(const Locked& state, const Target& target, Kind kind)
    : queue(queue_of(state, target)),
      capture(capture_of(state, target)),
      clock((capture ? capture->branches[queue] : queue->cursor).clock) {
  Device& device = state->devices[&target.context];
  if (capture) {
    epoch = capture->branches[queue].advance();
    return;
  }
  if (target.is_null) {
    if (kind == kWork) clock.join(device.of_streams_ordered_with_it);
    followed_by_ = &device.of_null_stream;
  } else if (target.is_blocking) {
    if (kind == kWork) clock.join(device.of_null_stream);
    followed_by_ = &device.of_streams_ordered_with_it;
  }
  epoch = queue->cursor.advance();
}

Turn::~Turn() noexcept(false) {
  if (followed_by_ && std::uncaught_exceptions() == 0) followed_by_->join(clock);
}

void submit_unseen(const Target& target) {
  const Locked state;
  OpenCapture* capture = capture_of(state, target);
  capture ? ++capture->plan.unseen_operations : ++totals.unseen_operations;
  if (!target.capture) const Turn turn(state, target);
}

void submitted(Stream& stream) { submit_unseen(Target(stream)); }

void lent(Stream& stream) {
  const Target target(stream);
  if (!Locked()->sees_raw_calls) return submit_unseen(target);
  if (const Locked state; !target.capture) const Turn turn(state, target);
}

void close_queue(const Locked& state, const StreamKey& stream) {
  Device& device = state->devices[&stream.context];
  if (const auto entry = device.queues.extract(stream.key)) {
    entry.mapped()->cursor.close();
    if (base::tsan::is_active())
      for (const Epoch& epoch : entry.mapped()->cursor.clock.epochs())
        if (!epoch.lane->has_owner) epoch.lane->runner.reset();
    entry.mapped()->is_closed = true;
    device.of_closed_streams.join(entry.mapped()->cursor.clock);
  }
}

void closing(Stream& stream) {
  if (stream.ownership == Stream::Ownership::borrowed) return;  // it may be borrowed again
  close_queue(Locked(), stream);
}

void recorded(Event& event, Stream& stream, bool external) {
  const Target target(stream);
  const Locked state;
  const std::shared_ptr<EventState>& known = state_of(state, event);
  if (target.is_in_foreign_capture()) {
    // Whoever launches that graph records it, unseen.
    known->is_recorded_by_graphs |= external;
    known->capture = external ? 0 : target.capture->id;
    return;
  }
  const Turn turn(state, target);
  if (turn.capture && external) {
    turn.capture->plan.nodes.push_back(
        {.clock = turn.clock, .epoch = turn.epoch, .recorded = known});
    return;
  }
  known->clock = turn.clock;
  known->capture = turn.capture ? target.capture->id : 0;
}

void waited(Stream& stream, Event& event, bool external) {
  const Target target(stream);
  if (target.is_in_foreign_capture()) return;
  const Locked state;
  const std::shared_ptr<EventState>& known = state_of(state, event);
  const Turn turn(state, target, Turn::kWait);
  if (!turn.capture)
    turn.clock.join(latest_record(state, *known));
  else if (external)
    turn.capture->plan.nodes.push_back(
        {.clock = turn.clock, .epoch = turn.epoch, .awaited = known});
  else if (known->capture == target.capture->id)
    turn.clock.join(known->clock);
  else if (known->capture == 0)
    learn(state, known->clock);  // or rill would have refused the wait
}

void waited(Stream& stream, Stream& other) {
  const Target later(stream), earlier(other);
  if (later.is_in_foreign_capture() || earlier.is_in_foreign_capture()) return;
  const Locked state;
  const Clock record = Turn(state, earlier).clock;
  if (later.capture == earlier.capture)
    Turn(state, later, Turn::kWait).clock.join(record);
  else if (!earlier.capture)
    learn(state, record);  // likewise
}

void exported(const Event& event) {
  const Locked state;
  std::shared_ptr<EventState>& own = state_of(state, event);
  own = state->native_events.try_emplace(event.native, own).first->second;
  own->is_exported = true;
}

void exported(Stream& handle) {
  Stream& stream = resolve(handle);
  if (stream.has(Stream::kEmulatedOrder | Stream::kNull)) return lent(stream);  // that is a use
  const Locked state;
  totals.unseen_operations += !state->sees_raw_calls;
  queue_of(state, stream);
}

void destroying(const Event& event) {
  const Locked state;
  const auto own = state->events.extract(&event);
  // The drop-in tells of the end of a borrowed event.
  if (own && own.mapped()->is_exported && !(state->sees_raw_calls && event.borrowed))
    state->native_events.erase(event.native);
}

// ---- What the host learns

Clock work_of(const Locked& state, const StreamKey& stream) {
  Clock clock = queue_of(state, stream)->cursor.clock;
  if (stream.is_null) clock.join(state->devices[&stream.context].of_streams_ordered_with_it);
  return clock;
}

Clock work_of(const Locked& state, const Context& context) {
  Clock clock;
  join_all(clock, state->devices[&context]);
  return clock;
}

void learn(const Locked&, const Clock& work) {
  work.mark(&Lane::finished);
  if (base::tsan::is_active()) sanitizer::acquire(work);
}

void forget_work_so_far() {
  const Locked state;
  for (const auto& [context, device] : state->devices) learn(state, work_of(state, *context));
}

WorkSoFar::WorkSoFar() noexcept {
  observe([&] {
    const Locked state;
    clock_ = std::make_shared<Clock>();
    for (const auto& [context, device] : state->devices) join_all(*clock_, device);
  });
}

std::shared_ptr<Clock> WorkSoFar::of(Stream& handle) {
  const Stream& stream = resolve(handle);
  return std::make_shared<Clock>(work_of(Locked(), stream));
}

std::shared_ptr<Clock> WorkSoFar::of(Event& event) {
  const Locked state;
  return std::make_shared<Clock>(latest_record(state, *state_of(state, event)));
}

std::shared_ptr<Clock> WorkSoFar::of(Context& context) {
  return std::make_shared<Clock>(work_of(Locked(), context));
}

void WorkSoFar::mark(bool finished) const noexcept {
  const Locked state;
  finished ? learn(state, *clock_) : clock_->mark(&Lane::released);
  lift_finished_guards(state);
}

void add_continuation(const void* queue, WorkSoFar work, const rill_closure& closure,
                      const std::function<void(rill_continuation, void*)>& add) {
  struct Wrapper {
    const void* queue;
    WorkSoFar work;
    rill_closure closure;
  };
  auto wrapper = std::make_unique<Wrapper>(Wrapper{queue, std::move(work), closure});
  sanitizer::release(wrapper.get());
  add(
      [](const rill_error* error, void* self) {
        const std::unique_ptr<Wrapper> own(static_cast<Wrapper*>(self));
        own->work.has_finished();
        sanitizer::acquire(own.get());
        drained(own->queue);
        if (const base::tsan::Shown shown; true) own->closure.function(error, own->closure.data);
        sanitizer::release(own->queue);
      },
      wrapper.get());
  static_cast<void>(wrapper.release());
}

void drained(const void* queue) { sanitizer::acquire(queue); }

void with_release(Stream& stream, Closure closure, const std::function<void(Closure)>& submit) {
  struct Wrapper {
    Closure closure;
    std::shared_ptr<const Clock> awaited;
  };
  if (!closure.release) return submit(closure);
  auto wrapper = std::make_unique<Wrapper>(Wrapper{closure, nullptr});
  {
    const Target target(stream);
    const Locked state;
    const OpenCapture* capture = capture_of(state, target);
    wrapper->awaited = capture ? capture->launches
                               : std::make_shared<Clock>(queue_of(state, target)->cursor.clock);
  }
  const rill_callback function = [](void* self) {
    const Closure& own = static_cast<Wrapper*>(self)->closure;
    own.function(own.user);
  };
  const rill_callback release = [](void* self) {
    const std::unique_ptr<Wrapper> own(static_cast<Wrapper*>(self));
    if (const Locked state; true) own->awaited->mark(&Lane::released);
    if (!base::tsan::is_active()) return own->closure.release(own->closure.user);
    sanitizer::run_apart(
        [&] {
          const Locked state;
          sanitizer::acquire(*own->awaited);
          sanitizer::acquire(own.get());
        },
        [&] { own->closure.release(own->closure.user); });
  };
  sanitizer::release(wrapper.get());
  submit({function, release, wrapper.get()});
  static_cast<void>(wrapper.release());
}

void found_variable(const rill_module& module, const rill_span& variable) {
  Locked()->variables[&module][reinterpret_cast<uintptr_t>(variable.data)] = variable.bytes;
}

void closing(const rill_module& module) {
  const Locked state;
  if (const auto variables = state->variables.extract(&module))
    for (const auto& [begin, bytes] : variables.mapped())
      state->other_memory.forget({begin, begin + bytes});
}

}  // namespace rill::core::checker
