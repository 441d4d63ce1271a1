#include "src/memory/pool.hpp"

#include <dlfcn.h>

#include "base/settings.hpp"
#include "base/thread_sanitizer.hpp"
#include "src/support/sized.hpp"
#include "src/support/wait.hpp"

namespace rill::core {
namespace {

/// A block's overrun lands in its own slab, where these tools see no error. And ThreadSanitizer
/// would take a block's next owner to race with its last.
bool is_checked_for_overruns(const Context& context) {
  if (context.can(RILL_CAPABILITY_HOST_KERNELS))
    return dlsym(RTLD_DEFAULT, "__asan_init") || base::tsan::is_active();
  return !base::setting("NV_SANITIZER_INJECTION_PORT_BASE").empty();  // compute-sanitizer
}

std::atomic<size_t>& size_entry(Pool::Account& account, const Slab& slab) {
  return account.freed_sizes[slab.made_for * 0x9E3779B97F4A7C15 >> 56];
}

template <size_t... kUses>
std::array<Arena, kUseCount> make_arenas(Context& context, std::index_sequence<kUses...>) {
  return {Arena(context, static_cast<Use>(kUses))...};
}

}  // namespace

Pool::Pool(Context& context)
    : context(context),
      enabled(base::switch_setting("RILL_POOL", !is_checked_for_overruns(context))),
      arenas_(make_arenas(context, std::make_index_sequence<kUseCount>())),
      accounts_{Account(context), Account(context), Account(context)} {}

void Pool::check_kind(rill_memory_kind kind) const {
  if (kind < RILL_MEMORY_DEVICE || kind > RILL_MEMORY_MANAGED)
    fail(RILL_ERROR_INVALID_ARGUMENT, "the pool has device, pinned and managed memory only");
}

Census Pool::census(rill_memory_kind kind) {
  Census census;
  for (Arena& arena : arenas_)
    if (arena.kind == kind) arena.count(census);
  return census;
}

// ---- What stays idle

bool Pool::may_have_surplus() {
  const size_t allowance = idle_allowance(RILL_MEMORY_DEVICE);
  size_t idle = 0;
  for (const Use use : {Use::scratch, Use::buffer})
    if (arena(use).may_have_unused_slab.load(std::memory_order_relaxed))
      idle += arena(use).idle_bytes();
  return (idle > allowance || account(RILL_MEMORY_DEVICE).drops.bytes() > allowance) &&
         threshold == RILL_LIMIT_AUTOMATIC;
}

size_t Pool::look_for_surplus(rill_memory_kind kind, uint32_t looks) {
  size_t bytes = 0;
  for (Arena& arena : arenas_)  // staging has a limit of its own
    if (arena.kind == kind && arena.use != Use::staging) bytes += arena.look_for_surplus(looks);
  return bytes - std::min(bytes, idle_allowance(kind));
}

void Pool::take_surplus(Disposables& slabs, rill_memory_kind kind, uint32_t looks) {
  size_t excess = look_for_surplus(kind, looks);
  Disposables taken;
  for (Arena& arena : arenas_)
    if (arena.kind == kind && arena.use != Use::staging) arena.take_surplus(taken, excess);
  for (const Disposable& slab : taken)
    account(kind).freed_as_surplus += static_cast<const Slab&>(slab).capacity;
  note_freed(taken);
  slabs.splice(taken);
}

void Pool::note_freed(const Disposables& slabs) {
  for (const Disposable& item : slabs) {
    const auto& slab = static_cast<const Slab&>(item);
    size_entry(account(slab.kind), slab) = slab.made_for;
  }
}

Wanted Pool::how_wanted(const Slab& slab) {
  Account& totals = account(slab.kind);
  const base::Lock lock(mutex_);
  const size_t again = std::min<size_t>(totals.freed_as_surplus, slab.capacity);
  totals.freed_as_surplus -= again;
  if (size_entry(totals, slab) == slab.made_for) return Wanted::again_same_size;
  return again >= slab.capacity / 2 ? Wanted::again : Wanted::once;
}

void Pool::forget_freed() {
  const base::Lock lock(mutex_);
  for (Account& totals : accounts_) {
    totals.freed_as_surplus = totals.regrowths = 0;
    std::ranges::fill(totals.freed_sizes, 0);
  }
}

// ---- Slabs

bool Pool::may_grow_now() const {
  const std::thread::id grower = grower_;
  return grower == std::thread::id() || grower == std::this_thread::get_id();
}

Pool::ExclusiveGrowth::ExclusiveGrowth(Pool& pool, Wait& wait) : pool_(pool) {
  const std::thread::id self = std::this_thread::get_id();
  static_cast<void>(wait.until(&pool.context, [&] {
    outer_ = {};
    return pool.grower_.compare_exchange_strong(outer_, self) || outer_ == self;
  }));
}

size_t Pool::room(rill_memory_kind kind) {
  const size_t most = kind == RILL_MEMORY_DEVICE ? cap.load() : SIZE_MAX;
  return most - std::min<size_t>(most, account(kind).reserved);
}

std::unique_ptr<Slab> Pool::allocate(rill_memory_kind kind, size_t capacity) {
  Wait unlimited;
  static_cast<void>(unlimited.until(&context, [this] { return may_grow_now(); }));
  auto slab = std::make_unique<Slab>(context, kind, capacity, slabs, account(kind));
  base::Lock lock(mutex_);
  std::shared_ptr<Upstream> upstream = upstreams_[kind - RILL_MEMORY_DEVICE];
  if (capacity > room(kind)) {
    lock.unlock();
    return nullptr;
  }
  Account& totals = account(kind);
  const size_t reserved = totals.reserved += capacity;
  lock.unlock();

  try {
    if (!slab->allocate(std::move(upstream))) {
      totals.reserved -= capacity;
      return nullptr;
    }
  } catch (...) {
    totals.reserved -= capacity;
    throw;
  }
  ++totals.allocations;
  lock.lock();
  totals.peak = std::max<size_t>(totals.peak, reserved);
  return slab;
}

bool Pool::is_freeing(rill_memory_kind kind) {
  size_t in_arenas = 0;
  for (const Arena& arena : arenas_)
    if (arena.kind == kind) in_arenas += arena.reserved();
  return account(kind).reserved > in_arenas;
}

void Pool::set_upstream(rill_memory_kind kind, const rill_upstream* given) {
  check_kind(kind);
  std::shared_ptr<Upstream> upstream;  // the old one goes outside the lock
  if (given) {
    const rill_upstream table = read_options(given);
    if (!table.allocate || !table.deallocate)
      fail(RILL_ERROR_INVALID_ARGUMENT, "an upstream allocator needs both of its functions");
    upstream = std::make_shared<Upstream>();
    static_cast<rill_upstream&>(*upstream) = table;
  }
  const base::Lock lock(mutex_);
  upstreams_[kind - RILL_MEMORY_DEVICE].swap(upstream);
}

// ---- Handles of one native stream

StreamPtr Pool::exchange_handle(uint64_t native_id, Stream& stream) {
  const base::Lock lock(mutex_);
  Stream* earlier = std::exchange(handles_[native_id], &stream);
  return earlier && earlier != &stream ? StreamPtr::if_alive(*earlier) : StreamPtr();
}

void Pool::forget_handle(uint64_t native_id, const Stream& stream) noexcept {
  const base::Lock lock(mutex_);
  if (const auto entry = handles_.find(native_id);
      entry != handles_.end() && entry->second == &stream)
    handles_.erase(entry);
}

}  // namespace rill::core
