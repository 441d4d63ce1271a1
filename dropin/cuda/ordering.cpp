#include "dropin/cuda/ordering.hpp"

#include "dropin/cuda/handlers.hpp"

namespace rill::dropin::cuda {
namespace {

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

}  // namespace rill::dropin::cuda
