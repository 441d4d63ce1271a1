#include "src/memory/arena.hpp"

#include <algorithm>

namespace rill::core {
namespace {

constexpr size_t kDefaultStagingLimit = 64 << 20;
// By then the searches have cost about as much as an allocation.
constexpr size_t kSearchesBeforeGrowth = 32;
// A step may have many waits, and use a slab between only two of them.
constexpr uint32_t kLooksBeforeStale = 256;

rill_memory_kind kind_of(Use use) {
  if (use == Use::scratch || use == Use::buffer) return RILL_MEMORY_DEVICE;
  return use == Use::managed_buffer ? RILL_MEMORY_MANAGED : RILL_MEMORY_PINNED;
}

Slab& as_slab(Disposable& item) { return static_cast<Slab&>(item); }

bool is_waste(const Slab& slab, const Fit& fit, bool spares_wanted) {
  return !slab.kept && slab.size_class == SizeClass::large && !fit.suits(slab) &&
         !(spares_wanted && slab.wanted == Wanted::again_same_size);
}

/// Whether any of the excess is left for the slab, which then lowers it.
bool is_within(size_t& excess, const Slab& slab) {
  return std::exchange(excess, excess - std::min(excess, slab.capacity)) > 0;
}

}  // namespace

Arena::Arena(Context& context, Use use)
    : context(context),
      use(use),
      kind(kind_of(use)),
      limit(use == Use::staging ? kDefaultStagingLimit : SIZE_MAX) {}

// ---- Blocks

Block* Arena::carve(const Fit& fit) {
  const base::Lock lock(mutex_);
  context.check_alive();  // a dead context's blocks come back whether their work finished or not
  Block* block = idle_.take(fit);
  publish_idle_bytes();
  return block;
}

Block* Arena::carve_beside(FreeList& own, const Fit& fit) {
  const base::Lock lock(mutex_);
  context.check_alive();
  if (fit.own_slab == 0) own.extend_from(idle_, fit.size);
  publish_idle_bytes();
  return own.take(fit);
}

void Arena::give_back(Block& block) noexcept {
  assert(block.slab->arena == this && !block.sharing);
  block.sequence = 0;
  block.become(Block::State::free);
  const base::Lock lock(mutex_);
  Slab& slab = *block.slab;
  slab.idle_looks = 0;
  if (slab.is_whole(idle_.add(block))) may_have_unused_slab.store(true, std::memory_order_relaxed);
  publish_idle_bytes();
}

// ---- Slabs

size_t Arena::room() const {
  const size_t most = limit;
  return most - std::min<size_t>(most, reserved_);
}

bool Arena::try_charge(size_t bytes, bool beyond_limit) {
  if (reserved_.fetch_add(bytes) + bytes <= limit || beyond_limit) return true;
  uncharge(bytes);
  return false;
}

void Arena::add(Slab& slab, SizeClass size_class, bool keep) noexcept {
  const base::Lock lock(mutex_);
  slab.arena = this;
  slab.size_class = size_class;
  slab.kept |= keep;
  slabs_.push_back(slab);
  peak_reserved = std::max<size_t>(peak_reserved, reserved_);
}

void Arena::remove(Slab& slab) noexcept {
  const base::Lock lock(mutex_);
  slabs_.erase(slab);
  uncharge(slab.capacity);
}

bool Arena::is_unused(const Slab& slab) const {
  return slab.first.list.load(std::memory_order_relaxed) == &idle_ && slab.is_whole(slab.first);
}

Block* Arena::take_unused(const Fit& fit) {
  const base::Lock lock(mutex_);
  Slab* best = nullptr;
  for (Disposable& item : slabs_) {
    Slab& slab = as_slab(item);
    const bool reserved_for_this_use = slab.kept && slab.size_class == SizeClass::any;
    if (is_unused(slab) && !reserved_for_this_use && fit.suits(slab) &&
        (!best || slab.capacity < best->capacity))
      best = &slab;
  }
  if (!best) return nullptr;
  idle_.remove(best->first);
  publish_idle_bytes();
  return &best->first;
}

bool Arena::keep_idle(const Fit& fit) {
  const base::Lock lock(mutex_);
  Block* block = idle_.take(fit);
  if (block) idle_.add(*block).slab->kept = true;
  return block;
}

// ---- Growing

void Arena::note_demand(size_t reusable) {
  const base::Lock lock(mutex_);
  const size_t out = reserved_ - idle_.bytes();
  peak_ = std::max(peak_, out - std::min(out, reusable));
}

size_t Arena::working_set() {
  const base::Lock lock(mutex_);
  return peak_ + peak_ / 10;
}

bool Arena::is_thrashing() {
  const base::Lock lock(mutex_);
  return ++searches_ % kSearchesBeforeGrowth == 0;
}

void Arena::add_waste(Waste& waste, const Fit& fit, bool spares_wanted) {
  const base::Lock lock(mutex_);
  for (Disposable& item : slabs_) {
    Slab& slab = as_slab(item);
    waste.all_slabs += slab.size_class == SizeClass::large;
    waste.largest_of_all = std::max(waste.largest_of_all, slab.capacity);
    if (!is_waste(slab, fit, spares_wanted)) continue;
    const base::Lock slab_lock(slab.mutex);
    const Block* block = &slab.first;
    while (block && (block->load() == Block::State::free || block->load() == Block::State::pending))
      block = block->after;
    if (block) continue;
    waste.bytes += slab.capacity;
    if (slab.capacity < fit.size)
      waste.largest_outgrown = std::max(waste.largest_outgrown, slab.capacity);
  }
}

// ---- Giving slabs back

template <class Predicate>
void Arena::take_unused_if(Disposables& slabs, Predicate should_go) {
  for (Disposable* next = slabs_.front(); next;) {
    Slab& slab = as_slab(*std::exchange(next, Disposables::next(*next)));
    if (!is_unused(slab) || slab.kept || !should_go(slab)) continue;
    idle_.remove(slab.first);
    slabs_.erase(slab);
    uncharge(slab.capacity);
    slabs.push_back(slab);
  }
  publish_idle_bytes();
}

void Arena::take_waste(Disposables& slabs, const Fit& fit, bool spares_wanted,
                       size_t capacity) noexcept {
  const base::Lock lock(mutex_);
  take_unused_if(slabs, [&](const Slab& slab) {
    return is_waste(slab, fit, spares_wanted) && (capacity == 0 || slab.capacity == capacity);
  });
}

size_t Arena::look_for_surplus(uint32_t looks) {
  size_t bytes = 0;
  bool has_unused = false;
  const base::Lock lock(mutex_);
  for (Disposable& item : slabs_) {
    Slab& slab = as_slab(item);
    if (!is_unused(slab) || slab.kept) continue;
    has_unused = true;
    if ((slab.idle_looks += looks) > kLooksBeforeStale) slab.wanted = Wanted::once;
    if (slab.wanted == Wanted::once) bytes += slab.capacity;
  }
  may_have_unused_slab.store(has_unused, std::memory_order_relaxed);
  return bytes;
}

void Arena::take_surplus(Disposables& slabs, size_t& excess) noexcept {
  const base::Lock lock(mutex_);
  take_unused_if(slabs, [&](const Slab& slab) {
    return slab.wanted == Wanted::once && is_within(excess, slab);
  });
  peak_ = std::min<size_t>(peak_, reserved_);
}

void Arena::take_excess(Disposables& slabs, size_t& excess) noexcept {
  const base::Lock lock(mutex_);
  take_unused_if(slabs,
                 [&](const Slab& slab) { return is_within(excess, slab) || reserved_ > limit; });
}

void Arena::take_all_unused(Disposables& slabs) noexcept {
  const base::Lock lock(mutex_);
  peak_ = searches_ = 0;
  for (Disposable& slab : slabs_) as_slab(slab).kept = false;
  take_unused_if(slabs, [](const Slab&) { return true; });
}

void Arena::count(Census& census) {
  const base::Lock lock(mutex_);
  for (Disposable& item : slabs_) {
    Slab& slab = as_slab(item);
    const size_t before = census.held + census.in_graphs;
    const base::Lock slab_lock(slab.mutex);
    for (const Block* block = &slab.first; block; block = block->after) {
      const Block::State state = block->load();
      const size_t asked = block->list ? block->size : std::min<size_t>(block->bytes, block->size);
      if (state == Block::State::free) {
        census.largest_free = std::max(census.largest_free, block->size);
      } else if (state == Block::State::held || state == Block::State::shared) {
        census.held += block->size;
        census.asked_held += asked;
      } else {
        (state == Block::State::pending ? census.pending : census.in_graphs) += block->size;
        census.asked_released += asked;
      }
    }
    const size_t used = census.held + census.in_graphs - before;
    if (used > 0) census.stranded += slab.capacity - used;
    ++census.slabs;
  }
}

size_t Arena::closed_to(const Fit& fit) {
  size_t closed = 0;
  const base::Lock lock(mutex_);
  for (Disposable& item : slabs_) {
    Slab& slab = as_slab(item);
    const base::Lock slab_lock(slab.mutex);
    size_t held = 0;
    for (const Block* block = &slab.first; block; block = block->after)
      if (block->is_held()) held += block->size;
    const bool shares = slab.size_class == fit.size_class || slab.size_class == SizeClass::any;
    closed += shares || held == 0 ? held : slab.capacity;
  }
  return closed;
}

}  // namespace rill::core
