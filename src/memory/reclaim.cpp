#include "src/memory/reclaim.hpp"

#include <algorithm>

#include "src/capture/capture.hpp"
#include "src/device/backend.hpp"
#include "src/device/device_wait.hpp"
#include "src/memory/growth.hpp"
#include "src/memory/statistics.hpp"
#include "src/stream/recording.hpp"
#include "src/stream/stream_set.hpp"
#include "src/support/process.hpp"
#include "src/support/wait.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {
namespace {

struct DeviceWait {
  bool covers_raw_work;      // always, but for a trim when not even a byte can be allocated
  bool has_foreign_capture;  // of a stream that rill knows
};

/// Waits for all the work on the device.
DeviceWait wait_for_all_work(Context& context, Wait& wait, bool is_trim) {
  // First the streams that rill knows, so that a timeout can name one, and no thread blocks in the
  // driver for their work.
  const uint64_t losses = context.streams->losses();
  Fence fence;
  fence.add(context);
  fence.wait(context, wait);
  context.check_alive();  // a fault need not have touched a marker, and must not look like success
  const bool covers_raw_work = wait_for_device(context, wait, !is_trim);
  if (!covers_raw_work && !(is_trim && fence.lost.empty()))
    context.fail(RILL_ERROR_OUT_OF_MEMORY, "a wait for the whole device needs a byte of memory");
  context.pool->waited_in_vain = false;
  for (const Position& end : fence.positions()) {
    end.stream->timeline.synchronize_in_driver(end.sequence);
    retire_after_wait(*end.stream, end.sequence, wait);
  }
  for (const StreamPtr& stream : fence.lost) {
    stream->exclusively([&] { stream->timeline.complete_all(stream->position()); });
    stream->unset(Stream::kLost);
    retire_after_wait(*stream, UINT64_MAX, wait);
  }
  if (covers_raw_work) context.streams->note_device_idle(losses);
  return {covers_raw_work, static_cast<bool>(fence.unobservable)};
}

/// Another device's stream may have been the last user of a block.
void retire_peers(Context& context, Wait& wait, bool wait_for_users) {
  for (Context* peer : live_contexts(context.backend)) {
    if (peer == &context) continue;
    if (wait_for_users) {
      Fence fence;
      fence.add_busy(*peer, Fence::kAll);
      fence.wait(context, wait);
    }
    retire_all(*peer, {.may_mark = true});
  }
}

/// Waits for the device, and takes back the blocks, modules and native streams that the program had
/// destroyed by then. A trim also waits for other devices' streams that use those blocks.
void wait_and_retire(Context& context, Wait& wait, bool is_trim, Disposables& unloaded) {
  await_frees(context, wait);
  context.check_usable();
  struct {
    Fence peers;
    uint64_t latest = 0;
  } drops[std::size(kPooledKinds)];
  const auto queue = [&](size_t i) -> DropQueue& {
    return context.pool->account(kPooledKinds[i]).drops;
  };
  // What earlier graphs have let go of by now is covered by the fence too.
  retire_all(context);
  for (size_t i = 0; i < std::size(drops); ++i)
    drops[i].latest = queue(i).add_peers(drops[i].peers);
  const uint64_t modules = context.modules->latest_drop();

  const DeviceWait waited = wait_for_all_work(context, wait, is_trim);
  for (size_t i = 0; i < std::size(drops) && waited.covers_raw_work; ++i) {
    auto& [peers, latest] = drops[i];
    if (is_trim) peers.wait(context, wait);
    if (peers.passed() && !peers.unobservable) queue(i).release(latest);
  }
  if (context.pool->has_remote_users) retire_peers(context, wait, is_trim);
  retire_all(context);
  release_deferred(context, wait);
  if (waited.has_foreign_capture) return;
  context.modules->take_surplus(unloaded, modules);
  context.streams->natives.take_parked(unloaded);
}

void take_surplus(Pool& pool, Disposables& slabs) {
  const size_t threshold = pool.threshold, reserved = pool.account(RILL_MEMORY_DEVICE).reserved;
  const size_t keep = std::min<size_t>(threshold, pool.cap);
  size_t excess = reserved - std::min(reserved, keep);
  for (Arena& arena : pool.arenas()) {
    const bool on_device = arena.kind == RILL_MEMORY_DEVICE;
    if (!pool.enabled && !arena.is_for_staging()) arena.take_all_unused(slabs);
    if (on_device) arena.take_excess(slabs, excess);
  }
  for (const rill_memory_kind kind : kPooledKinds)
    if (kind != RILL_MEMORY_DEVICE || threshold == RILL_LIMIT_AUTOMATIC)
      pool.take_surplus(slabs, kind, Pool::kLooksOfContextWait);
}

void reserve_in(Arena& arena, size_t bytes) {
  Context& context = arena.context;
  check_possible(context, arena.kind, bytes);
  if (!context.pool->enabled && !arena.is_for_staging()) return;
  const Fit fit{round_up(bytes, kGrain), kGrain, SizeClass::any};
  const auto attempt = [&] {
    if (arena.keep_idle(fit)) return true;
    Block* whole = adopt_slab(arena, fit, true);
    if (!whole) whole = allocate_slab(arena, fit, usual_capacity(arena, fit), true);
    if (whole) arena.give_back(*whole);
    return whole || arena.keep_idle(context.pool->fit(arena, bytes).loosened());
  };
  if (attempt()) return;
  if (fit.size > arena.room())
    context.fail(RILL_ERROR_OUT_OF_MEMORY,
                 "{} more bytes would pass the limit of {}; trim first, or raise it", bytes,
                 arena.limit.load());
  if (!try_make_room(context) || !attempt()) fail_out_of_memory(arena, bytes);
}

}  // namespace

void synchronize(Context& context, Wait& wait) {
  Disposables surplus;
  wait_and_retire(context, wait, false, surplus);
  take_surplus(*context.pool, surplus);
  free_all(context, surplus, wait);
}

void wait_for_released_memory(Context& context, Wait& wait) {
  Disposables modules;
  wait_and_retire(context, wait, true, modules);
  free_all(context, modules, wait);
}

void free_unused(Context& context, Wait& wait) {
  Pool& pool = *context.pool;
  Disposables slabs;
  for (Arena& arena : pool.arenas()) arena.take_all_unused(slabs);
  free_all(context, slabs, wait);
}

void trim(Context& context, Wait& wait) {
  // The first wait may let go of graphs, and they of modules and buffers.
  for (int round = 0; round < 2; ++round) wait_for_released_memory(context, wait);
  Pool& pool = *context.pool;
  pool.has_first_slab = false;
  pool.forget_freed();
  free_unused(context, wait);
  for (const rill_memory_kind kind : kPooledKinds)
    pool.account(kind).peak = pool.account(kind).reserved.load();
  for (Arena& arena : pool.arenas()) arena.peak_reserved = arena.reserved();
  for (const StreamPtr& stream : context.streams->snapshot()) drop_unused_events(*stream, false);
  retire_all(context);
  context.events->trim();
  context.streams->trim();
}

bool try_make_room(Context& context) {
  const auto has_unused_slab = [&](rill_memory_kind kind) {
    const Census census = context.pool->census(kind);
    return context.pool->account(kind).reserved >
               census.held + census.in_graphs + census.stranded ||
           census.in_graphs > 0;
  };
  if (std::ranges::none_of(kPooledKinds, has_unused_slab)) return false;
  Wait unlimited;
  wait_for_released_memory(context, unlimited);
  free_unused(context, unlimited);
  return true;
}

void reserve(Context& context, const rill_reserve_options& what) {
  context.check_usable();
  context.events->reserve(what.events);
  for (const auto& [use, bytes] : {std::pair{Use::scratch, what.scratch_bytes},
                                   {Use::pinned_scratch, what.pinned_scratch_bytes},
                                   {Use::staging, what.staging_bytes}})
    if (bytes != 0) reserve_in(context.pool->arena(use), bytes);
}

}  // namespace rill::core
