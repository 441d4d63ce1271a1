// Which held work a call must come after, and the ways to pass a call on to the driver behind it.
#pragma once

#include "dropin/cuda/context.hpp"
#include "dropin/cuda/process.hpp"
#include "dropin/cuda/report.hpp"

namespace rill::dropin::cuda {

using Also = batch::Batcher::Also;

/// Accepts the lists that work on a stream is ordered after.
struct OrderedWith {
  Context* home;  ///< the stream's
  Handle stream;

  bool operator()(Context& context, const batch::List& list) const {
    const batch::Stream& held = *list.stream();
    return &context == home && (held.handle == stream ||
                                implicitly_ordered(held.order, home->objects.order_of(stream)));
  }
};

inline constexpr auto kEveryList = [](Context&, const batch::List&) { return true; };
inline constexpr auto kNoList = [](Context&, const batch::List&) { return false; };

/// Tells the calling thread's pacer that `call` ends its batch, whether or not that was held.
inline void end_batch(const Call& call, Context& context) {
  const uint64_t length = context.pacer().before_other_call();
  if (length > 0 && process.is_reporting) count_end_of_batch(call.entry.name, length);
}

/// Sends each list that `needs` accepts, and what `at_home` and `elsewhere` add to those.
template <class Needs>
void send_held(const Call& call, Needs needs, Context* home, Also at_home, Also elsewhere) {
  for (Context& context : all_contexts()) {
    const Also also = &context == home ? at_home : elsewhere;
    if (also != Also::kNothing) end_batch(call, context);
    context.batcher.send_before_call([&](const batch::List& list) { return needs(context, list); },
                                     also);
  }
}

/// For a call that belongs to no one context.
template <class Needs>
void send_everywhere(const Call& call, Needs needs) {
  send_held(call, needs, nullptr, Also::kOlder, Also::kOlder);
}

/// Spans a call that may submit work, to one context or else to any.
class Submitting {
 public:
  explicit Submitting(Context* only) : first_(only ? only : newest_context.load()) {
    last_ = only ? only->older : nullptr;
    for (Context* c = first_; c != last_; c = c->older) c->batcher.traffic().enter();
  }
  ~Submitting() {
    for (Context* c = first_; c != last_; c = c->older) c->batcher.traffic().leave();
  }
  Submitting(const Submitting&) = delete;
  Submitting& operator=(const Submitting&) = delete;

 private:
  Context* first_;
  Context* last_;
};

/// Passes on a call that submits to `home`, behind all older work there.
template <class Needs>
int submit(const Call& call, Context* home, Needs needs) {
  send_held(call, needs, home, Also::kOlder, Also::kNothing);
  const Submitting submitting(home);
  return call.forward();
}

}  // namespace rill::dropin::cuda
