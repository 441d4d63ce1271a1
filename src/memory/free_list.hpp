// Blocks that nobody holds, which split and merge. An arena has one such list for idle blocks, a
// stream for those that it has released, and a capture for those that it can use again.
#pragma once

#include "src/memory/slab.hpp"

namespace rill::core {

/// Which blocks will do for a request.
struct Fit {
  size_t size;
  /// Of its offset in its slab. So it is as aligned as an allocation of its own would be.
  size_t alignment = kGrain;
  SizeClass size_class = SizeClass::small;
  /// If not 0, it needs a slab to itself, of up to this many bytes.
  size_t own_slab = 0;
  /// It may have a block of a slab that was made for a far larger request, which it would then
  /// keep.
  bool last_resort = false;
  /// By how many bytes the alignment made `size` larger.
  size_t padding = 0;
  /// A slab of up to this size takes a large block of any size.
  size_t modest_slab = 64 << 20;

  /// Whether the request may have a block of that slab.
  bool suits(const Slab& slab) const;
  /// The same request when the alternative is to wait or fail.
  Fit loosened() const { return {size, kGrain, size_class, 0, true}; }
};

/// Its owner's lock guards it.
class FreeList {
 public:
  FreeList() = default;
  FreeList(const FreeList&) = delete;
  FreeList& operator=(const FreeList&) = delete;

  /// Merges the block with its neighbours in this list, and makes the result the newest. Sequences
  /// only rise, so it takes the highest.
  Block& add(Block& block) noexcept;
  void remove(Block& block) noexcept;
  /// Cuts the best fit to size and takes it out, or gives null. It keeps its state and sequence.
  Block* take(const Fit& fit);
  /// Looks for adjacent blocks of the two lists that together have `size` bytes. If there are, it
  /// moves them to this one.
  bool extend_from(FreeList& idle, size_t size) noexcept;

  bool empty() const { return by_age_.empty(); }
  size_t bytes() const { return bytes_; }
  Block* oldest() const { return by_age_.back(); }
  uint64_t newest_sequence() const { return empty() ? 0 : by_age_.front()->sequence; }
  const BlockList& blocks() const { return by_age_; }

 private:
  using Key = std::pair<size_t, uintptr_t>;
  static Key size_and_address(const Block& block) {
    return {block.size, reinterpret_cast<uintptr_t>(block.base)};
  }
  using BySize = base::Tree<Block, &Block::size_link, size_and_address>;

  bool has(const Block* block) const {
    return block && block->list.load(std::memory_order_relaxed) == this;
  }
  BySize& tree_of(const Block& block) { return by_size_[static_cast<int>(block.slab->size_class)]; }
  Block* best_fit(SizeClass size_class, const Fit& fit) const;
  /// Puts it behind `newer`, or first.
  void insert(Block& block, Block* newer) noexcept;

  BlockList by_age_;  // newest first
  BySize by_size_[3];
  size_t bytes_ = 0;
};

/// The list from which a request is served before its arena: a stream's, or a capture's.
class OwnBlocks {
 public:
  /// Gives access to the list for one scope.
  class Locked {
   public:
    Locked(OwnBlocks& owner, const Arena& arena) : owner_(owner), list_(owner.lock(arena)) {}
    ~Locked() { owner_.unlock(); }
    Locked(const Locked&) = delete;
    Locked& operator=(const Locked&) = delete;

    FreeList* operator->() const { return &list_; }
    FreeList& operator*() const { return list_; }

   private:
    OwnBlocks& owner_;
    FreeList& list_;
  };

 protected:
  ~OwnBlocks() = default;

 private:
  virtual FreeList& lock(const Arena& arena) noexcept = 0;
  virtual void unlock() noexcept = 0;
};

}  // namespace rill::core
