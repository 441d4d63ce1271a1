// The program's own calls to the driver, of which the CUDA drop-in tells.
#include "src/check/host_guard.hpp"
#include "src/check/watch.hpp"
#include "src/stream/stream_set.hpp"
#include "src/work/place.hpp"

namespace rill::core::checker {
namespace {

using base::RawCall;

/// The driver has refused the call, so that there is nothing to check.
struct Refusal {
  int code;
};

class Call {
 public:
  Call(Context& context, const RawCall& call) : context_(context), call_(call) {}

  void run();
  bool was_forwarded = false;

 private:
  void forward() {
    was_forwarded = true;
    if (const int code = call_.forward ? call_.forward(call_.call) : 0) throw Refusal{code};
  }
  StreamKey key() const {
    if (!call_.stream) return context_.streams->null();
    if (call_.stream == RILL_PER_THREAD_STREAM) return resolve(context_.streams->per_thread());
    return {context_, call_.stream, call_.is_blocking_stream};
  }
  Target target() const { return {key(), call_.stream}; }
  std::shared_ptr<EventState> event(const Locked& state) const {
    std::shared_ptr<EventState>& known = state->native_events[call_.event];
    return known ? known : known = std::make_shared<EventState>();
  }
  /// Later kernels are watched only once this work has finished.
  void forward_work(const Target& target) {
    watch(target, "", {}, [this] { forward(); });
  }

  /// Makes a call that succeeds only once the work has finished.
  void await(const Clock& work) {
    forward();
    const Locked state;
    learn(state, work);
    lift_finished_guards(state);
  }
  void transfer();
  void allocate();

  Context& context_;
  const RawCall& call_;
};

// The checker cannot know when pageable memory is freed, and so leaves it out.
void Call::transfer() {
  const Target on = target();
  Accesses accesses;
  for (const RawCall::Side* side : {&call_.from, &call_.to})
    if (call_.row_bytes * call_.rows * call_.layers != 0 &&
        allocation_at(Locked(), reinterpret_cast<uintptr_t>(side->data)))
      accesses.push_back(
          {{side->data, call_.row_bytes, call_.rows, side->pitch, call_.layers, side->layer_pitch},
           side == &call_.to ? RILL_ACCESS_WRITE : RILL_ACCESS_READ});
  const auto kind_of = [this](const RawCall::Side& side) {
    return side.data ? describe_pointer(context_, side.data).kind : RILL_MEMORY_DEVICE;
  };
  const rill_memory_kind to = kind_of(call_.to), from = kind_of(call_.from);
  const Clock before = work_of(Locked(), on);
  forward_work(on);
  submit(on, call_.from.data ? "a copy" : "a fill", std::move(accesses), Operation::kTransfer);

  // cudaMemcpy may return before an upload from pageable memory, or a copy within the device, has
  // landed.
  const Locked state;
  if (to == RILL_MEMORY_ORDINARY ||
      (call_.blocks &&
       (to != RILL_MEMORY_DEVICE || (from != RILL_MEMORY_DEVICE && from != RILL_MEMORY_ORDINARY))))
    learn(state, work_of(state, on));
  else if (call_.blocks && from == RILL_MEMORY_ORDINARY)
    learn(state, before);
  lift_finished_guards(state);
}

void Call::allocate() {
  const rill_span span{const_cast<void*>(call_.to.data), call_.row_bytes};
  forget_earlier_owners(span);
  const auto allocation = std::make_shared<Allocation>(
      Allocation{context_, reinterpret_cast<uintptr_t>(span.data), span.bytes,
                 describe_pointer(context_, span.data).kind, kRawAllocation,
                 std::make_shared<Operation>(Operation{Operation::kAllocation, "the program", "",
                                                       this_call_site(), context_.id()})});
  allocation->has_own_pages = call_.has_own_pages;
  Locked()->allocations[allocation->begin] = allocation;
}

void Call::run() {
  Locked()->sees_raw_calls = true;
  const Unguarded unguarded;
  if (call_.is_capturing && call_.kind != RawCall::kShareEvent) {
    forward();
    totals.unseen_operations += call_.kind <= RawCall::kUnseenWait;
    if (call_.kind == RawCall::kRecord) event(Locked())->clock = {};
    return;
  }
  switch (call_.kind) {
    case RawCall::kLaunch:
      return run_kernel(
          target(), {call_.kernel, {call_.arguments, call_.argument_count}, call_.argument_bytes},
          [this] { forward(); });
    case RawCall::kTransfer: return transfer();
    case RawCall::kUnseenWork:
    case RawCall::kUnseenWait: {
      const Target on = target();
      forward_work(on);
      if (const Locked state; call_.kind == RawCall::kUnseenWait)
        for (const auto& [context, device] : state->devices)
          Turn(state, on, Turn::kWait).clock.join(work_of(state, *context));
      submit_unseen(on);
      if (const Locked state; call_.may_signal) {
        learn(state, work_of(state, on));
        lift_finished_guards(state);
      }
      return;
    }
    case RawCall::kRecord:
    case RawCall::kWait: {
      const Target on = target();
      forward();
      const Locked state;
      EventState& known = *event(state);
      if (call_.kind == RawCall::kWait)
        return Turn(state, on, Turn::kWait).clock.join(latest_record(state, known));
      known.clock = Turn(state, on).clock;
      known.capture = 0;
      return;
    }
    case RawCall::kShareEvent:
      forward();
      event(Locked())->is_recorded_by_graphs = true;
      return;
    case RawCall::kAwaitStream: {
      const StreamKey stream = key();
      const Clock work = work_of(Locked(), stream);
      return await(work);
    }
    case RawCall::kAwaitEvent: {
      Clock work;
      if (const Locked state; true) work = latest_record(state, *event(state));
      return await(work);
    }
    case RawCall::kFree:
      forget_earlier_owners({const_cast<void*>(call_.to.data), 1});
      report_host_accesses();
      if (!call_.blocks) return forward();
      [[fallthrough]];
    case RawCall::kAwaitContext: {
      const Clock work = work_of(Locked(), context_);
      return await(work);
    }
    case RawCall::kAllocate: forward(); return allocate();
    case RawCall::kDestroyStream:
      close_queue(Locked(), StreamKey(context_, call_.stream, false));
      return forward();
    case RawCall::kDestroyEvent: Locked()->native_events.erase(call_.event); return forward();
  }
}

}  // namespace

int check_raw_call(Context& context, const RawCall& raw) {
  Call call(context, raw);
  int code = 0;
  observe([&] {
    try {
      call.run();
    } catch (const Refusal& refusal) {
      code = refusal.code;
    } catch (const Failure&) {  // the driver's, which the program learns of from its own call
      ++totals.unseen_operations;
    }
  });
  return call.was_forwarded || !raw.forward ? code : raw.forward(raw.call);
}

void count_unseen_raw_call() { ++totals.unseen_operations; }

}  // namespace rill::core::checker
