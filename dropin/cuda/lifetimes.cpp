// The calls that create and destroy what a held command can name.
#include "dropin/cuda/handlers.hpp"
#include "dropin/cuda/ordering.hpp"

namespace rill::dropin::cuda {
namespace {

/// Notes an object that a successful call has made in the current context.
template <class Function>
int note(int error, const Call& call, Function add) {
  if (error) return error;
  if (Context* context = find_or_add_context(call.current))
    keep_books([&] { add(context->objects); });
  return 0;
}

/// Sends the stream's list, and returns its context.
Context* send_for_stream(const Call& call) {
  Context* home = context_of(call, call.stream());
  const auto needs = [&](Context& context, const batch::List& list) {
    return &context == home && list.stream()->handle == call.stream();
  };
  send_held(call, needs, home, Also::kOlder, Also::kNothing);
  return home;
}

void forget_allocation(Address address) {
  for (Context& context : all_contexts()) context.objects.remove_allocation(address);
}

/// Passes on a call that may destroy `context`, which `has_ended` says afterwards. The executables
/// go first, while their handles are valid.
template <class Predicate>
int end_context(const Call& call, Context* context, Predicate has_ended) {
  const batch::Pause pause;
  if (!context) return handlers::may_block(call);
  send_everywhere(call, [&](Context& other, const batch::List&) { return &other == context; });
  handlers::forget_function_calls();
  context->objects.revoke_all_forms();
  context->batcher.drop_revoked();
  const int error = call.forward();
  if (error == 0 && has_ended()) {
    context->objects.clear();
    context->target.clear();
  }
  return error;
}

Context* primary_context_of(int device) {
  for (Context& context : all_contexts())
    if (context.device == device) return &context;
  return nullptr;
}

}  // namespace

int handlers::create_stream(const Call& call) {
  return note(may_block(call), call, [&](Objects& objects) {
    const bool is_blocking = (call.argument<unsigned>(1) & kNonBlocking) == 0;
    objects.add_stream(*call.argument<Handle*>(0),
                       is_blocking ? batch::Order::kBlocking : batch::Order::kNonBlocking);
  });
}

// A graph's nodes do not take on the attributes of the stream that it is launched on.
int handlers::change_stream(const Call& call) {
  Context* home = context_of(call, call.stream());
  if (!home) return call.forward();
  home->objects.stop_holding_for(call.stream());
  send_for_stream(call);
  return call.forward();
}

int handlers::destroy_stream(const Call& call) {
  Context* home = send_for_stream(call);
  if (!home || call.stream() == kNullStream || call.stream() == kPerThreadStream)
    return call.forward();
  const Submitting submitting(home);
  keep_books([&] { home->target.before_destroying(call.stream()); });
  home->objects.remove_stream(call.stream());
  return call.forward();
}

int handlers::create_event(const Call& call) {
  const int error = call.forward();
  if ((call.argument<unsigned>(1) & (kDisableTiming | kInterprocess)) != kDisableTiming)
    return error;
  return note(error, call,
              [&](Objects& objects) { objects.add_event(*call.argument<Handle*>(0)); });
}

int handlers::destroy_event(const Call& call) {
  const auto event = call.argument<Handle>(0);
  for (Context& context : all_contexts()) {
    context.objects.remove_event(event);
    context.batcher.send_before_call([&](const auto& list) { return has_record(list, event); },
                                     Also::kNothing);
  }
  return call.forward();
}

int handlers::allocate(const Call& call) {
  return note(may_block(call), call, [&](Objects& objects) {
    const size_t bytes = call.entry.role == Role::kAllocatePitched
                             ? *call.argument<size_t*>(1) * call.argument<size_t>(3)
                             : call.argument<size_t>(1);
    objects.add_allocation(*call.argument<Address*>(0), bytes);
  });
}

// The allocation is forgotten before the call, since another thread may get its address at once.
int handlers::free(const Call& call) {
  const auto address = call.argument<Address>(0);
  if (address == 0) return may_block(call);
  if (call.entry.role == Role::kFreeOnStream) {
    const OrderedWith ordered{context_of(call, call.stream()), call.stream()};
    send_held(call, ordered, ordered.home, Also::kOlder, Also::kNothing);
    forget_allocation(address);
    return on_stream(call);
  }
  send_everywhere(call, kEveryList);
  forget_allocation(address);
  if (Context* context = find_context(call.current)) context->pacer().after_wait();
  return call.forward();
}

// librill unloads an empty module in order to wait for the device, which must not cost the graphs.
int handlers::unload_module(const Call& call) {
  unsigned kernels = 0;
  const bool is_empty =
      driver.cuModuleGetFunctionCount(&kernels, call.argument<Handle>(0)) == 0 && kernels == 0;
  if (!is_empty) return invalidating(call);
  if (Context* context = find_context(call.current)) context->pacer().after_wait();
  return on_all_streams(call);
}

int handlers::destroy_context(const Call& call) {
  Context* context = find_context(call.argument<Handle>(0));
  const int error = end_context(call, context, [] { return true; });
  if (context && error == 0) context->handle = nullptr;
  return error;
}

int handlers::retain_primary_context(const Call& call) {
  const int error = call.forward();
  if (Context* context = error ? nullptr : find_or_add_context(*call.argument<Handle*>(0))) {
    context->device = call.argument<int>(1);
    ++context->references;
  }
  return error;
}

int handlers::release_primary_context(const Call& call) {
  const int device = call.argument<int>(0);
  Context* context = primary_context_of(device);
  if (context && --context->references > 0) return call.forward();
  if (context && context->references < 0) ++context->references;
  return end_context(call, context, [&] {
    unsigned flags = 0;
    int is_active = 0;
    return driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active) != 0 || !is_active;
  });
}

int handlers::reset_primary_context(const Call& call) {
  return end_context(call, primary_context_of(call.argument<int>(0)), [] { return true; });
}

}  // namespace rill::dropin::cuda
