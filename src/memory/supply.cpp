#include "src/memory/supply.hpp"

#include "src/memory/growth.hpp"
#include "src/memory/idle.hpp"
#include "src/memory/reclaim.hpp"
#include "src/memory/statistics.hpp"
#include "src/memory/stream_blocks.hpp"
#include "src/stream/ordering.hpp"
#include "src/support/wait.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {
namespace {

constexpr size_t kStreamsPerLook = 8;
constexpr size_t kMuchDropped = 64 << 20;
constexpr size_t kWorthWaiting = 1 << 20;
constexpr int kMostTrims = 32;

Block* take_own(const Demand& demand, const Fit& fit) {
  if (!demand.own) return nullptr;
  const OwnBlocks::Locked list(*demand.own, demand.arena);
  return list->empty() ? nullptr : demand.arena.carve_beside(*list, fit);
}

Block* take_any_size(const Demand& demand) {
  if (!demand.arena.context.pool->enabled && !demand.arena.is_for_staging()) return nullptr;
  Block* block = take_own(demand, demand.fit.loosened());
  return block ? block : demand.arena.carve(demand.fit.loosened());
}

Block* reuse_passed(Arena& arena, const Fit& fit) {
  Context& context = arena.context;
  Watchlist& with_blocks = *context.with_blocks;
  const auto patience = Clock::now() + kMarkerTime;
  for (Sweep sweep{.may_mark = true};; sweep.may_mark = false) {
    for (size_t seen = 0, count = with_blocks.size(); seen < count; seen += kStreamsPerLook) {
      with_blocks.visit(kStreamsPerLook, std::ref(sweep));
      if (Block* block = arena.carve(fit)) return block;
    }
    retire_releases(context, sweep);
    if (Block* block = arena.carve(fit)) return block;
    if (!sweep.did_mark || Clock::now() > patience) return nullptr;
  }
}

/// Reusing a context's destroyed buffer takes a wait for the whole device. So another request does
/// that only if the alternative is to leave a lot of memory unused.
Block* reuse_dropped(const Demand& demand) {
  Arena& arena = demand.arena;
  Context& context = arena.context;
  const size_t dropped = context.pool->account(arena.kind).drops.bytes(), size = demand.fit.size;
  const bool is_much = dropped > kMuchDropped;
  const bool is_for_context = demand.holder == Holder::context_buffer;
  if (dropped < size || !demand.may_free() || !(is_much || is_for_context)) return nullptr;
  const bool is_worth_waiting =
      is_much && dropped > 2 * size && (size >= kWorthWaiting || is_for_context);
  const auto patience = is_worth_waiting ? long_patience(context, kMarkerTime) : kMarkerTime;
  return reuse_dropped_if_idle(context, arena.kind, patience) ? arena.carve(demand.fit) : nullptr;
}

/// When streams keep taking turns with one block, each turn takes driver calls to find it, and one
/// that keeps emptying its bins gains nothing from them. Another slab ends either, if the arena
/// stays near its working set.
Block* grow_if_thrashing(const Demand& demand) {
  Arena& arena = demand.arena;
  if (!demand.waiter || arena.kind != RILL_MEMORY_DEVICE || demand.fit.own_slab != 0 ||
      !arena.is_thrashing())
    return nullptr;
  const size_t capacity =
      std::max(usual_capacity(arena, demand.fit), std::min(arena.reserved(), kUsualSlab));
  const size_t bound = arena.working_set() + arena.context.pool->idle_allowance(arena.kind);
  if (arena.reserved() + capacity > std::min<size_t>(bound, arena.limit)) return nullptr;
  Block* whole = allocate_slab(arena, demand.fit, capacity);
  return whole ? cut_from(*whole, demand.fit) : nullptr;
}

Block* take_unfinished(Arena& arena, const Fit& fit, Stream& waiter) {
  for (const StreamPtr& other : arena.context.streams->snapshot()) {
    if (!other->memory()) continue;
    StreamBlocks& blocks = StreamBlocks::of(*other);
    Block* block = OwnBlocks::Locked(blocks, arena)->take(fit);
    if (!block) continue;
    const auto put_back = [&] { OwnBlocks::Locked(blocks, arena)->add(*block); };
    try {
      if (try_ensure_marker(*other, block->sequence) == Marking::placed) {
        Submission::run(waiter, Submission::kStaged, nullptr, [&](Submission& submission) {
          wait(submission, {other, block->sequence});
        });
        block->sequence = waiter.position();
        return block;
      }
    } catch (...) {
      put_back();
      throw;
    }
    put_back();
  }
  return nullptr;
}

Block* adopt(const Demand& demand) {
  if (Block* whole = adopt_slab(demand.arena, demand.fit)) return cut_from(*whole, demand.fit);
  return demand.waiter ? adopt_own_slab(demand.arena, demand.fit, *demand.own) : nullptr;
}

/// For a request that a limit has no room for, and that must not wait for the device.
Block* reuse_at_limit(const Demand& demand) {
  Arena& arena = demand.arena;
  Context& context = arena.context;
  const Fit& fit = demand.fit;
  if (fit.own_slab != 0 && free_unused_if_idle(context, arena.kind, kMarkerTime))
    if (Block* block = grow(arena, fit, false)) return block;
  // A buffer may live long, so it does not take part of a slab while a trim could give it its own.
  const bool strict = arena.is_for_buffers() && fit.own_slab != 0;
  if (Block* block = strict ? nullptr : take_any_size(demand)) return block;
  if (!demand.waiter || arena.is_for_staging() || !context.pool->enabled) return nullptr;
  return take_unfinished(arena, strict ? fit : fit.loosened(), *demand.waiter);
}

Block* trim_and_take(const Demand& demand) {
  Arena& arena = demand.arena;
  Pool& pool = *arena.context.pool;
  Wait unlimited;
  for (int trims = 1;; ++trims) {
    wait_for_released_memory(arena.context, unlimited);
    const Pool::ExclusiveGrowth exclusive(pool, unlimited);
    if (Block* block = arena.carve(demand.fit)) return block;
    free_unused(arena.context, unlimited);
    static_cast<void>(unlimited.until(&arena.context, [&] {
      return arena.context.dead() || !pool.is_freeing(arena.kind);  // on another thread
    }));
    const size_t size = demand.fit.size, frees = pool.account(arena.kind).frees;
    const auto has_room = [&] { return size <= std::min(arena.room(), pool.room(arena.kind)); };
    const bool had_room = has_room();
    if (Block* block = grow(arena, demand.fit, false)) return block;
    if (Block* block = take_any_size(demand)) return block;
    // Other threads may have released memory since the wait, or be freeing it: hence this order.
    const bool worth_another = could_make_room(arena, size) || (!had_room && has_room()) ||
                               frees != pool.account(arena.kind).frees;
    if (trims == kMostTrims || !worth_another) fail_out_of_memory(arena, size);
  }
}

Block* get_more(const Demand& demand) {
  Arena& arena = demand.arena;
  Pool& pool = *arena.context.pool;
  const size_t size = demand.fit.size;
  if (Block* block = adopt(demand)) return block;
  const bool at_limit = size > arena.room();
  if (at_limit || size > pool.room(arena.kind)) {
    if (Block* block = reuse_at_limit(demand)) return block;
    if (demand.optional) return nullptr;
    if (arena.use != Use::staging && size + arena.closed_to(demand.fit) > arena.limit)
      fail_out_of_memory(arena, size);
  }
  if (Block* block = grow(arena, demand.fit, demand.may_free())) return block;
  if (Block* block = arena.is_for_buffers() ? nullptr : take_any_size(demand)) return block;
  return trim_and_take(demand);
}

Block* find(const Demand& demand) {
  Arena& arena = demand.arena;
  if (Block* block = arena.carve(demand.fit)) return block;
  check_possible(arena.context, arena.kind, demand.fit.size);
  free_if_unpooled(arena.context, {});
  if (Block* block = demand.has_bins ? grow_if_thrashing(demand) : nullptr) return block;
  if (Block* block = take_own(demand, demand.fit)) return block;
  if (Block* block = grow_if_thrashing(demand)) return block;
  if (Block* block = reuse_passed(arena, demand.fit)) return block;
  if (Block* block = reuse_dropped(demand)) return block;
  Block* block = get_more(demand);
  arena.note_demand(demand.waiter ? OwnBlocks::Locked(*demand.own, arena)->bytes() : 0);
  return block;
}

}  // namespace

Block* supply(const Demand& demand) {
  Block* block = find(demand);
  note_handover();
  return block;
}

}  // namespace rill::core
