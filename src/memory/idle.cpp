#include "src/memory/idle.hpp"

#include "src/capture/capture.hpp"
#include "src/device/device_wait.hpp"
#include "src/memory/pool.hpp"
#include "src/support/process.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {

namespace {

using namespace std::chrono_literals;

constexpr auto kLongPatience = 1s;

bool passes(Context& context, Fence& fence, Wait& wait) {
  return !fence.unobservable && wait.until(&context, [&] { return fence.passed(); }) &&
         !fence.unobservable;
}

/// Calls `frees` with a wait, and returns false if that times out. With the pool off the wait has
/// no limit, as that of `cudaFree` has none, so that a tool sees which thread has freed.
template <class Frees>
bool with_long_patience(Context& context, Frees frees) {
  try {
    Wait wait = context.pool->enabled ? Wait(kLongPatience) : Wait();
    return frees(wait);
  } catch (const Failure& failure) {
    if (failure.status != RILL_ERROR_TIMEOUT) throw;
    context.pool->has_overdue_free = true;
    return false;
  }
}

bool device_becomes_idle(Context& context) {
  return with_long_patience(context, [&](Wait& wait) { return wait_for_device(context, wait); });
}

}  // namespace

bool prepare_to_free(Context& context, rill_memory_kind kind, std::chrono::microseconds patience) {
  if (!becomes_idle(context, patience)) return false;
  reuse_dropped_if_idle(context, kind, std::max(patience, kMarkerTime));
  if (context.pool->has_overdue_free) return false;
  // Only device memory can be freed without holding other calls up.
  return kind == RILL_MEMORY_DEVICE || !context.frees_hold_up || device_becomes_idle(context);
}

bool try_free_all(Context& context, Disposables& items) {
  return with_long_patience(context, [&](Wait& wait) {
    free_all(context, items, wait);
    return true;
  });
}

bool becomes_idle(Context& context, std::chrono::microseconds patience) {
  if (context.pool->has_overdue_free) {
    if (context.frees_in_flight > 0) return false;
    context.pool->has_overdue_free = false;
  }
  Fence fence;
  fence.add_busy(context, Fence::kAll);
  Wait wait(patience);
  const bool is_idle = !context.streams->has_lost_work() && passes(context, fence, wait);
  if (is_idle || patience >= kLongPatience) context.pool->waited_in_vain = !is_idle;
  if (is_idle) retire_all(context);
  return is_idle;
}

std::chrono::microseconds long_patience(Context& context, std::chrono::microseconds otherwise) {
  return context.pool->waited_in_vain ? otherwise : kLongPatience;
}

bool reuse_dropped_if_idle(Context& context, rill_memory_kind kind,
                           std::chrono::microseconds patience) {
  DropQueue& drops = context.pool->account(kind).drops;
  Fence peers;
  const uint64_t latest = drops.add_peers(peers);
  Wait briefly(patience);
  if (latest == 0 || !becomes_idle(context, patience) || !passes(context, peers, briefly) ||
      !device_becomes_idle(context))
    return false;
  drops.release(latest);
  return true;
}

bool free_unused_if_idle(Context& context, rill_memory_kind kind,
                         std::chrono::microseconds patience) {
  if (!prepare_to_free(context, kind, patience)) return false;
  Disposables slabs;
  for (Arena& arena : context.pool->arenas())
    if (size_t all = SIZE_MAX; arena.kind == kind && !arena.is_for_staging())
      arena.take_excess(slabs, all);
  return !slabs.empty() && try_free_all(context, slabs);
}

void unload_modules_if_idle(Context& context, std::chrono::microseconds patience) {
  constexpr uint64_t kDropsPerLook = 16;
  if (context.captures->any_capturing())
    return;  // under compute-sanitizer it would invalidate that
  const uint64_t latest = context.modules->latest_drop_after(kDropsPerLook);
  if (latest == 0 || !becomes_idle(context, patience)) return;
  Disposables modules;
  context.modules->take_surplus(modules, latest);
  try_free_all(context, modules);
}

void free_if_unpooled(Context& context, std::chrono::microseconds patience) noexcept {
  if (context.pool->enabled || !may_call_driver() || context.dead()) [[likely]]
    return;
  or_report("release", [&] {
    if (!becomes_idle(context, patience)) return;
    for (const rill_memory_kind kind : kPooledKinds) free_unused_if_idle(context, kind, patience);
  });
}

void free_surplus_if_idle(Context& context, const Wait& ended) {
  Pool& pool = *context.pool;
  if (!pool.enabled) return free_if_unpooled(context, {});
  if (!pool.may_have_surplus()) [[likely]]
    return;
  try {
    DropQueue& drops = pool.account(RILL_MEMORY_DEVICE).drops;
    const bool has_many_drops = drops.bytes() > pool.idle_allowance(RILL_MEMORY_DEVICE);
    if (!(pool.look_for_surplus(RILL_MEMORY_DEVICE, 1) > 0 || has_many_drops) ||
        context.frees_in_flight > 0 || !context.streams->all_idle())
      return;
    // A free also waits for raw kernels, which this wait does not cover. So beyond the deadline
    // another thread finishes it.
    Wait wait = ended.at_most(kLongPatience);
    Fence peers;
    const uint64_t latest = has_many_drops ? drops.add_peers(peers) : 0;
    if (latest != 0 && peers.passed() && !peers.unobservable && wait_for_device(context, wait))
      drops.release(latest);
    Disposables slabs;
    pool.take_surplus(slabs, RILL_MEMORY_DEVICE, 0);
    free_all(context, slabs, wait);
  } catch (const Failure& failure) {
    if (failure.status == RILL_ERROR_INTERRUPTED) throw;
    if (failure.status == RILL_ERROR_TIMEOUT)
      pool.has_overdue_free = true;
    else
      report_exception("release");
  } catch (const std::bad_alloc&) {
    report_exception("release");
  }
}

}  // namespace rill::core
