#include "src/memory/growth.hpp"

#include <algorithm>

#include "src/memory/idle.hpp"
#include "src/support/wait.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {
namespace {

using namespace std::chrono_literals;

constexpr size_t kPage = 2 << 20;  // the driver's own granule
/// Slabs that cannot serve a request are not worth a free while they have fewer bytes than this.
constexpr size_t kToleratedWaste = 32 << 20;
constexpr size_t kFewSlabs = 12;
constexpr size_t kManyStreams = 1024;

/// Moves a slab whose one block the caller has. False, with nothing done, at the arena's limit.
bool move_slab(Slab& slab, Arena& to, SizeClass size_class, bool keep) {
  Arena& from = *slab.arena;
  if (!to.try_charge(slab.capacity, &from == &to)) return false;
  from.remove(slab);
  to.add(slab, size_class, keep);
  return true;
}

/// The slabs of the arena's kind that cannot serve the request, and in which the program holds
/// nothing.
Arena::Waste find_waste(Arena& arena, const Fit& fit, bool spares_wanted) {
  Arena::Waste waste;
  for (Arena& other : arena.context.pool->arenas())
    if (other.kind == arena.kind) other.add_waste(waste, fit, spares_wanted);
  return waste;
}

/// A few blocks whose sizes vary at random keep needing the slabs that the pool has just freed. So
/// after some rounds of that, a new slab replaces only the largest one that is too small. Among
/// many slabs, most requests find one that suits.
bool keeps_asking_again(Arena& arena, const Fit& fit, const Arena::Waste& waste) {
  Pool& pool = *arena.context.pool;
  Pool::Account& account = pool.account(arena.kind);
  if (waste.all_slabs > kFewSlabs) account.regrowths = 0;
  size_t bound = 2 * waste.largest_of_all;
  for (Arena& other : pool.arenas())
    if (other.kind == arena.kind) bound += other.working_set();
  return waste.bytes > kToleratedWaste && account.reserved + fit.size <= bound &&
         ++account.regrowths > Pool::kFreeRegrowths;
}

/// Frees them, or only those of `capacity` if that is not 0. Returns whether it did.
bool free_waste(Arena& arena, const Fit& fit, size_t waste, bool spares_wanted,
                size_t capacity = 0) {
  Context& context = arena.context;
  Pool& pool = *context.pool;
  const size_t threshold = pool.threshold, reserved = pool.account(arena.kind).reserved;
  if (waste <= kToleratedWaste ||
      (threshold != RILL_LIMIT_AUTOMATIC && reserved + fit.size <= threshold))
    return false;
  const bool is_much = waste > std::max(pool.idle_allowance(arena.kind), reserved / 8);
  // On a device that has proved to stay busy, only more waste is worth holding the host up.
  const bool is_worth_a_wait = waste >= reserved / (pool.waited_in_vain ? 8 : 32);
  const std::chrono::microseconds patience = is_much           ? long_patience(context, 10ms)
                                             : is_worth_a_wait ? 10ms
                                                               : kMarkerTime;
  if (!prepare_to_free(context, arena.kind, patience)) return false;
  Disposables slabs;
  for (Arena& other : pool.arenas())
    if (other.kind == arena.kind) other.take_waste(slabs, fit, spares_wanted, capacity);
  pool.note_freed(slabs);
  return try_free_all(context, slabs);
}

/// Frees what is in the way, if it `may_free`, and returns the capacity for a large request. Slabs
/// cannot be joined. So where requests keep growing, each slab leaves room for the next few.
size_t prepare_to_grow(Arena& arena, const Fit& fit, bool may_free, bool is_near_full) {
  const Arena::Waste waste = find_waste(arena, fit, !is_near_full);
  const size_t size = fit.size, outgrown = waste.largest_outgrown;
  if (keeps_asking_again(arena, fit, waste) && !is_near_full) {
    if (may_free) free_waste(arena, fit, outgrown, true, outgrown);
    return size + size / 6;
  }
  const bool freed = may_free && free_waste(arena, fit, waste.bytes, !is_near_full);
  if (outgrown <= size / 2 || is_near_full) return size;
  // While the old slabs stay, only doubling keeps their sum within a small multiple.
  return freed || (may_free && waste.bytes <= kToleratedWaste) ? size + size / 6 : 2 * outgrown;
}

}  // namespace

size_t usual_capacity(const Arena& arena, const Fit& fit) {
  if (fit.own_slab != 0) return fit.size;
  Pool& pool = *arena.context.pool;
  size_t least = arena.kind == RILL_MEMORY_DEVICE ? kUsualSlab : kPage;
  if (fit.size_class == SizeClass::small) {
    const size_t limit = std::min<size_t>(
        arena.limit, arena.kind == RILL_MEMORY_DEVICE ? pool.cap.load() : SIZE_MAX);
    // Growth follows a search of every stream that has released blocks. With thousands of those,
    // only doubling keeps the searches' cost in proportion.
    const size_t searched = arena.context.with_blocks->size();
    const size_t share = arena.reserved() / (searched < kManyStreams ? 8 : 1);
    least = std::clamp(share / kPage * kPage, kPage, kUsualSlab);
    return std::max(fit.size, std::min(least, limit / 32 / kGrain * kGrain));
  }
  return std::max(least, round_up(fit.size, kPage));
}

Block* allocate_slab(Arena& arena, const Fit& fit, size_t capacity, bool keep) {
  Pool& pool = *arena.context.pool;
  const size_t room = std::min(arena.room(), pool.room(arena.kind)) / kGrain * kGrain;
  for (capacity = std::max(fit.size, std::min(capacity, room));; capacity = fit.size) {
    std::unique_ptr<Slab> slab;
    if (arena.try_charge(capacity, arena.use == Use::staging)) {
      try {
        slab = pool.allocate(arena.kind, capacity);
      } catch (...) {
        arena.uncharge(capacity);
        throw;
      }
      if (!slab) arena.uncharge(capacity);
    }
    if (slab) {
      ++arena.allocations;
      slab->made_for = keep ? 0 : fit.size - fit.padding;
      if (!keep) slab->wanted = pool.how_wanted(*slab);
      arena.add(*slab, fit.size_class, keep);
      return &slab.release()->first;
    }
    if (capacity == fit.size) return nullptr;
  }
}

Block* adopt_slab(Arena& arena, const Fit& fit, bool keep) {
  for (Arena& other : arena.context.pool->arenas()) {
    Block* whole = other.kind == arena.kind ? other.take_unused(fit) : nullptr;
    if (!whole) continue;
    if (move_slab(*whole->slab, arena, fit.size_class, keep)) return whole;
    other.give_back(*whole);
  }
  return nullptr;
}

Block* cut_from(Block& whole, const Fit& fit) {
  Slab& slab = *whole.slab;
  if (fit.own_slab != 0 || whole.size == fit.size) return &whole;
  base::Lock lock(slab.mutex);
  try {
    slab.prepare_splits(1);
  } catch (...) {
    lock.unlock();
    slab.arena->give_back(whole);
    throw;
  }
  Block& rest = slab.split(whole, fit.size);
  lock.unlock();
  slab.arena->give_back(rest);
  return &whole;
}

Block* adopt_own_slab(Arena& arena, const Fit& fit, OwnBlocks& own) {
  if (fit.size_class != SizeClass::large) return nullptr;
  for (Arena& other : arena.context.pool->arenas()) {
    if (&other == &arena || other.kind != arena.kind) continue;
    Block* whole = nullptr;
    {
      const OwnBlocks::Locked list(own, other);
      for (Block& block : list->blocks())
        if (!whole && block.slab->is_whole(block) && fit.suits(*block.slab) &&
            block.slab->size_class == SizeClass::large)
          whole = &block;
      if (!whole) continue;
      list->remove(*whole);
      if (!move_slab(*whole->slab, arena, SizeClass::large, false)) {
        list->add(*whole);
        continue;
      }
    }
    const OwnBlocks::Locked list(own, arena);
    list->add(*whole);
    return list->take(fit);
  }
  return nullptr;
}

Block* grow(Arena& arena, const Fit& fit, bool may_free) {
  Pool& pool = *arena.context.pool;
  size_t capacity = usual_capacity(arena, fit);
  Fit actual = fit;
  bool first = false;
  if (fit.size_class == SizeClass::large && pool.enabled) {
    const size_t available = available_memory(arena.context, arena.kind);
    // Other processes may share the device, and cannot have what this one leaves unused.
    const bool is_near_full =
        arena.kind == RILL_MEMORY_DEVICE && available < fit.size + arena.context.device.memory / 4;
    const size_t roomy = round_up(prepare_to_grow(arena, fit, may_free, is_near_full), kPage);
    if (fit.own_slab == 0) capacity = is_near_full ? roomy : std::max(capacity, roomy);
    if (capacity > available / 4) capacity = round_up(fit.size, fit.own_slab != 0 ? kGrain : kPage);
    first = arena.kind == RILL_MEMORY_DEVICE && pool.first_slab > 0 &&
            !pool.has_first_slab.exchange(true);
  }
  // The program asked for the first slab in order to have it cut up, whatever the limits.
  if (first) {
    capacity = std::max(capacity, round_up(std::min<size_t>(pool.first_slab, SIZE_MAX / 2), kPage));
    if (std::exchange(actual.own_slab, 0) != 0) actual.size_class = SizeClass::any;
  }
  Block* whole = allocate_slab(arena, actual, capacity, first);
  return whole ? cut_from(*whole, actual) : nullptr;
}

}  // namespace rill::core
