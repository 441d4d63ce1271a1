// Entry points for contexts and progress hooks.
#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/memory/pool.hpp"
#include "src/memory/reclaim.hpp"
#include "src/memory/statistics.hpp"
#include "src/runtime/registry.hpp"
#include "src/support/progress.hpp"
#include "src/support/sized.hpp"
#include "src/support/wait.hpp"
#include "src/work/copy_workers.hpp"

using namespace rill::core;

namespace {

bool can_access(Context& context, Context& peer) {
  context.check_alive();
  int can = &context == &peer;
  if (!can && &context.backend == &peer.backend)
    context.call<&rill_backend::can_access>(peer.native, &can);
  return can;
}

std::atomic<size_t>& byte_limit(Pool& pool, rill_limit limit) {
  switch (limit) {
    case RILL_LIMIT_SCRATCH_BYTES: return pool.arena(Use::scratch).limit;
    case RILL_LIMIT_PINNED_SCRATCH_BYTES: return pool.arena(Use::pinned_scratch).limit;
    case RILL_LIMIT_STAGING_BYTES: return pool.arena(Use::staging).limit;
    case RILL_LIMIT_POOL_BYTES: return pool.cap;
    case RILL_LIMIT_RELEASE_THRESHOLD_BYTES: return pool.threshold;
    case RILL_LIMIT_FIRST_SLAB_BYTES: return pool.first_slab;
    default: fail(RILL_ERROR_INVALID_ARGUMENT, "{} is not a limit", static_cast<int>(limit));
  }
}

}  // namespace

rill_status rill_context_open(const char* device, rill_context** context) {
  return entry("open", [&] {
    rill_context*& result = required(context);
    result = &open_context(device);
  });
}

rill_status rill_local_rank(size_t* rank) {
  return accessor("local rank", [&] { required(rank) = local_rank().value_or(RILL_NO_RANK); });
}

rill_status rill_context_open_for_rank(size_t rank, rill_context** context) {
  return entry("open", [&] {
    rill_context*& result = required(context);
    result = &open_context_for_rank(rank != RILL_NO_RANK ? rank : local_rank().value_or(0));
  });
}

rill_status rill_context_open_for_kernels(const char* backend, rill_context** context) {
  return entry("open", [&] { required(context) = &open_context_for(backend); });
}

rill_status rill_context_describe(rill_context* context, rill_device_info* info) {
  return accessor("describe", [&] { write_info(info, RILL_CONTEXT(context).device); });
}

rill_status rill_context_available_memory(rill_context* handle, size_t* bytes) {
  return entry("available memory", [&] {
    Context& context = RILL_CONTEXT(handle);
    context.check_usable();
    required(bytes) = available_memory(context, RILL_MEMORY_DEVICE);
  });
}

rill_status rill_context_native(rill_context* handle, void** native) {
  return entry("native context", [&] {
    Context& context = RILL_CONTEXT(handle);
    required(native) = nullptr;
    context.call<&rill_backend::native_context>(native);
  });
}

rill_status rill_context_enter(rill_context* handle, void** previous) {
  return entry("enter context", [&] {
    Context& context = RILL_CONTEXT(handle);
    required(previous) = nullptr;
    context.call<&rill_backend::enter>(previous);
  });
}

void rill_context_leave(rill_context* handle, void* previous) {
  ending("leave context", [&] {
    Context& context = RILL_CONTEXT(handle);
    context.call<&rill_backend::leave>(previous);
  });
}

rill_status rill_context_can_access(rill_context* context, rill_context* peer, int* can) {
  return entry("peer access",
               [&] { required(can) = can_access(RILL_CONTEXT(context), RILL_CONTEXT(peer)); });
}

rill_status rill_context_enable_access(rill_context* handle, rill_context* peer_handle) {
  return entry("peer access", [&] {
    Context &context = RILL_CONTEXT(handle), &peer = RILL_CONTEXT(peer_handle);
    if (!can_access(context, peer))
      context.fail(RILL_ERROR_UNSUPPORTED, "its kernels cannot reach {}; copy instead", peer.id());
    const Relaxed relaxed(context);
    if (&context != &peer) context.call<&rill_backend::enable_access>(peer.native);
  });
}

rill_status rill_context_synchronize(rill_context* context, const rill_wait_options* options) {
  return entry("synchronize", [&] {
    Wait wait(options);
    const checker::WorkSoFar work(RILL_CONTEXT(context));
    synchronize(RILL_CONTEXT(context), wait);
    work.has_finished();
  });
}

rill_status rill_context_trim(rill_context* context, const rill_wait_options* options) {
  return entry("trim", [&] {
    Wait wait(options);
    const checker::WorkSoFar work(RILL_CONTEXT(context));
    checker::observe(checker::release_quarantine);
    trim(RILL_CONTEXT(context), wait);
    work.has_finished();
  });
}

rill_status rill_context_set_wait_policy(rill_context* context, rill_wait_policy policy) {
  return accessor("set wait policy", [&] {
    check_wait_policy(policy);
    RILL_CONTEXT(context).wait_policy = policy;
  });
}

rill_status rill_context_wait_policy(rill_context* context, rill_wait_policy* policy) {
  return accessor("wait policy", [&] { required(policy) = RILL_CONTEXT(context).wait_policy; });
}

rill_status rill_context_reserve(rill_context* context, const rill_reserve_options* what) {
  return entry("reserve", [&] { reserve(RILL_CONTEXT(context), read_options(what)); });
}

rill_status rill_context_set_limit(rill_context* handle, rill_limit limit, size_t value) {
  return accessor("set limit", [&] {
    Context& context = RILL_CONTEXT(handle);
    if (limit != RILL_LIMIT_COPY_THREADS)
      byte_limit(*context.pool, limit) = value;
    else if (value >= 1 && value <= kMostCopyThreads)
      context.copy_threads = value;
    else
      fail(RILL_ERROR_INVALID_ARGUMENT, "copy threads go from 1 to {}, not {}", kMostCopyThreads,
           value);
  });
}

rill_status rill_context_limit(rill_context* handle, rill_limit limit, size_t* value) {
  return accessor("limit", [&] {
    Context& context = RILL_CONTEXT(handle);
    required(value) = limit == RILL_LIMIT_COPY_THREADS ? context.copy_threads.load()
                                                       : byte_limit(*context.pool, limit).load();
  });
}

rill_status rill_context_statistics(rill_context* context, rill_statistics* stats) {
  return entry("statistics", [&] {
    checker::observe(checker::release_quarantine);
    write_info(stats, statistics(RILL_CONTEXT(context)));
  });
}

rill_status rill_context_set_upstream(rill_context* context, rill_memory_kind kind,
                                      const rill_upstream* upstream) {
  return entry("set upstream", [&] { RILL_CONTEXT(context).pool->set_upstream(kind, upstream); });
}

rill_status rill_progress_hook_create(rill_context* context, rill_progress_function function,
                                      void* user, const rill_progress_hook_options* options,
                                      rill_progress_hook** hook) {
  return entry("add progress hook", [&] {
    rill_progress_hook*& result = required(hook);
    result = add_hook(RILL_CONTEXT(context), &required(function, "function"), user,
                      read_options(options).background);
  });
}

void rill_progress_hook_destroy(rill_progress_hook* hook) {
  const rill::base::tsan::Hidden hidden;
  if (hook) remove_hook(*hook);
}
