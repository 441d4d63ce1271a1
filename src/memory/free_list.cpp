#include "src/memory/free_list.hpp"

#include <algorithm>

namespace rill::core {
namespace {

// How many free blocks a search looks at whose slabs do not suit the request.
constexpr int kMostTries = 64;

size_t padding(const Block& block, size_t alignment) {
  return -block.slab->offset_of(block) & (alignment - 1);
}

}  // namespace

bool Fit::suits(const Slab& slab) const {
  if (slab.capacity < size) return false;
  if (own_slab != 0) return slab.capacity <= own_slab;
  if (size_class == SizeClass::small) return slab.capacity <= 16 << 20;
  // A block keeps its whole slab from going back, so it gets none that is far larger than itself.
  return last_resort || slab.made_for == 0 || slab.capacity <= modest_slab ||
         slab.capacity / 4 <= size;
}

void FreeList::insert(Block& block, Block* newer) noexcept {
  by_age_.insert_after(newer, block);
  tree_of(block).insert(block);
  block.list.store(this, std::memory_order_relaxed);
  bytes_ += block.size;
}

void FreeList::remove(Block& block) noexcept {
  assert(has(&block));
  by_age_.erase(block);
  tree_of(block).erase(block);
  block.list.store(nullptr, std::memory_order_relaxed);
  bytes_ -= block.size;
}

Block& FreeList::add(Block& block) noexcept {
  assert(!block.list && !block.is_held());
  const uint64_t sequence = std::max(block.sequence, newest_sequence());
  Block* merged = &block;
  {
    Slab& slab = *block.slab;
    const base::Lock lock(slab.mutex);
    if (has(block.after)) {
      remove(*block.after);
      slab.absorb_next(block);
    }
    if (has(block.before)) {
      remove(*(merged = block.before));
      slab.absorb_next(*merged);
    }
  }
  merged->sequence = sequence;
  insert(*merged, nullptr);
  return *merged;
}

Block* FreeList::best_fit(SizeClass size_class, const Fit& fit) const {
  const BySize& tree = by_size_[static_cast<int>(size_class)];
  Block* best = tree.lower_bound(Key{fit.size, 0});
  if (best && best->size - fit.size < padding(*best, fit.alignment))
    best = tree.lower_bound(Key{fit.size + fit.alignment - kGrain, 0});
  if (size_class == SizeClass::any) return best;
  for (int tries = 0; best && tries < kMostTries; ++tries) {
    if (fit.suits(*best->slab) && (fit.own_slab == 0 || best->slab->is_whole(*best)) &&
        best->size - fit.size >= padding(*best, fit.alignment))
      return best;
    if (fit.own_slab != 0 && best->size > fit.own_slab) break;
    best = tree.lower_bound(Key{best->size, reinterpret_cast<uintptr_t>(best->base) + 1});
  }
  return nullptr;
}

Block* FreeList::take(const Fit& fit) {
  Block* block = best_fit(fit.size_class, fit);
  if (!block && !(block = best_fit(SizeClass::any, fit))) return nullptr;
  Slab& slab = *block->slab;
  const size_t front = padding(*block, fit.alignment);
  if (block->size == fit.size || (fit.own_slab != 0 && slab.size_class != SizeClass::any)) {
    remove(*block);
    return block;
  }
  const base::Lock lock(slab.mutex);
  slab.prepare_splits(front != 0 ? 2 : 1);
  Block* const newer = BlockList::previous(*block);
  remove(*block);
  if (front != 0) {
    Block& rest = slab.split(*block, front);
    insert(*std::exchange(block, &rest), newer);
  }
  if (block->size > fit.size) insert(slab.split(*block, fit.size), newer);
  return block;
}

bool FreeList::extend_from(FreeList& idle, size_t size) noexcept {
  const auto in_either = [&](const Block* block) { return has(block) || idle.has(block); };
  for (Block& own : by_age_) {
    BlockList moved;
    {
      const base::Lock lock(own.slab->mutex);
      // Each run is measured once, from its first block of this list.
      Block* start = idle.has(own.before) ? own.before : &own;
      if (in_either(start->before)) continue;
      size_t total = 0;
      Block* end = start;
      for (; in_either(end) && total < size; end = end->after) total += end->size;
      if (total < size) continue;
      for (Block* block = start; block != end; block = block->after)
        if (idle.has(block)) {
          idle.remove(*block);
          block->become(own.load());
          moved.push_back(*block);
        }
    }
    if (moved.empty()) continue;
    while (Block* block = moved.pop_front()) add(*block);
    return true;
  }
  return false;
}

}  // namespace rill::core
