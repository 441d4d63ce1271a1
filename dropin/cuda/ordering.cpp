#include "dropin/cuda/ordering.hpp"

#include "dropin/cuda/handlers.hpp"

namespace rill::dropin::cuda {
namespace {

/// Each of these is a pause. A capture that began where the drop-in could not see it is not
/// counted.
std::atomic<int> open_captures{0};

void revoke_all() {
  handlers::forget_function_calls();
  for (Context& context : all_contexts()) context.objects.revoke_all_forms();
}

}  // namespace

int handlers::may_block(const Call& call) {
  send_everywhere(call, kNoList);
  return call.forward();
}

// A copy on the null stream may name another context's memory, and is then ordered with that
// context's null stream too.
int handlers::on_stream(const Call& call) {
  const OrderedWith ordered{context_of(call, call.stream()), call.stream()};
  return submit(call, ordered.home, [&](Context& context, const batch::List& list) {
    return ordered.stream == kNullStream ? list.stream()->order != batch::Order::kNonBlocking
                                         : ordered(context, list);
  });
}

int handlers::on_all_streams(const Call& call) {
  send_everywhere(call, kEveryList);
  const Submitting submitting(nullptr);
  return call.forward();
}

int handlers::revoking(const Call& call) {
  const batch::Pause pause;
  send_everywhere(call, kNoList);
  revoke_all();
  return call.forward();
}

int handlers::invalidating(const Call& call) {
  const batch::Pause pause;
  send_everywhere(call, kEveryList);
  revoke_all();
  for (Context& context : all_contexts())
    if (context.handle) context.batcher.drop_revoked();
  return call.forward();
}

int handlers::wait_for_event(const Call& call) {
  const OrderedWith ordered{context_of(call, call.stream()), call.stream()};
  return submit(call, ordered.home, [&](Context& context, const batch::List& list) {
    return ordered(context, list) || has_record(list, call.argument<Handle>(1));
  });
}

// The program's graph can have nodes in any context, and can record or wait for any event.
int handlers::launch_graph(const Call& call) {
  const OrderedWith ordered{context_of(call, call.stream()), call.stream()};
  send_everywhere(call, [&](Context& context, const batch::List& list) {
    return ordered(context, list) || has_any_record(list);
  });
  const Submitting submitting(nullptr);
  return call.forward();
}

int handlers::begin_capture(const Call& call) {
  batch::Pause::begin();
  const OrderedWith ordered{context_of(call, call.stream()), call.stream()};
  send_everywhere(call, ordered);
  const Submitting submitting(ordered.home);
  const int error = call.forward();
  if (error)
    batch::Pause::end();
  else
    ++open_captures;
  return error;
}

// Some errors end the capture and others do not, so the stream is asked.
int handlers::end_capture(const Call& call) {
  int before = 0, after = 0;
  driver.cuStreamIsCapturing(call.stream(), &before);
  const int error = call.forward();
  driver.cuStreamIsCapturing(call.stream(), &after);
  if (before == 0 || after != 0) return error;
  int open = open_captures;
  while (open > 0 && !open_captures.compare_exchange_weak(open, open - 1)) continue;
  if (open > 0) batch::Pause::end();
  return error;
}

}  // namespace rill::dropin::cuda
