// One allocation from the driver or the program's upstream allocator, and the blocks that tile it.
#pragma once

#include <memory>
#include <utility>

#include "src/device/allocation.hpp"
#include "src/memory/block.hpp"

namespace rill::core {

class Arena;
class SlabMap;

/// The program's source of slabs.
struct Upstream : rill_upstream {
  Upstream() : rill_upstream{} {}
  ~Upstream();
  Upstream(const Upstream&) = delete;
  Upstream& operator=(const Upstream&) = delete;
};

/// Which blocks a slab is for. A small one that lives long would keep a large slab from going back.
enum class SizeClass : uint8_t {
  small,
  large,
  any,  // staging, and what the program has reserved
};
inline constexpr size_t kLargestSmallBlock = 1 << 20;

/// The totals of one kind of memory. A slab counts until the driver has it back.
struct SlabTotals {
  std::atomic<size_t> reserved{0}, peak{0}, allocations{0}, frees{0};
};

/// Whether a slab replaces memory that the pool gave back by itself.
enum class Wanted : uint8_t {
  once,
  again,            // so it stays while it is idle
  again_same_size,  // so it also stays when the pool grows. Sizes that drift never come to this
};

struct Slab final : Allocation {
  Slab(Context& context, rill_memory_kind kind, size_t capacity, SlabMap& map, SlabTotals& totals);
  ~Slab() override;

  /// False if there is no memory. Afterwards one block, `first`, covers it.
  bool allocate(std::shared_ptr<Upstream> source);
  void free(Context& context) noexcept override;

  bool is_whole(const Block& block) const { return block.size == capacity; }
  size_t offset_of(const Block& block) const { return block.base - static_cast<char*>(pointer); }

  /// Makes sure that `count` splits cannot fail.
  void prepare_splits(size_t count) RILL_REQUIRES(mutex);
  /// Cuts the block after `size` bytes, and returns the rest.
  Block& split(Block& block, size_t size) noexcept RILL_REQUIRES(mutex);
  void absorb_next(Block& block) noexcept RILL_REQUIRES(mutex);
  Block& block_at(const void* address) RILL_REQUIRES(mutex);

  Context& context;
  Block first;
  std::atomic<bool> advised{false};  // the program has given advice on some of it

  // Changed only by a thread that has the whole slab.
  Arena* arena = nullptr;
  SizeClass size_class = SizeClass::large;
  size_t made_for = 0;  // the size of the request that decided its own, or 0

  // Guarded by the arena.
  bool kept = false;  // until a trim
  Wanted wanted = Wanted::once;
  uint32_t idle_looks = 0;  // see Arena::look_for_surplus

  base::Mutex mutex{base::Rank::slab};
  base::TreeLink<Slab> map_link;

 private:
  static uintptr_t downwards(const Block& block) {
    return ~reinterpret_cast<uintptr_t>(block.base);
  }
  bool allocate_upstream();

  SlabMap& map_;
  SlabTotals& totals_;
  std::shared_ptr<Upstream> upstream_;
  base::Tree<Block, &Block::address_link, downwards> blocks_ RILL_GUARDED_BY(mutex);
  // The nodes of merged blocks, so that a loop that splits and merges allocates nothing.
  BlockList spares_ RILL_GUARDED_BY(mutex);
  size_t spare_count_ RILL_GUARDED_BY(mutex) = 0;
};

/// A context's slabs, by address.
class SlabMap {
 public:
  /// False if no slab of any context can have that address. Takes no lock.
  static bool may_contain(const void* pointer) {
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    return address >= lowest_.load(std::memory_order_relaxed) &&
           address < highest_.load(std::memory_order_relaxed);
  }

  void add(Slab& slab) noexcept;
  void remove(Slab& slab) noexcept;
  bool overlaps(const void* pointer, size_t bytes);

  /// Calls `function` with the block at that address, under its slab's lock. False if there is
  /// none.
  template <class Function>
  bool visit(const void* pointer, Function function) {
    const base::Lock lock(mutex_);
    Slab* slab = first_ending_after(pointer);
    if (!slab || pointer < slab->pointer) return false;
    const base::Lock slab_lock(slab->mutex);
    function(slab->block_at(pointer));
    return true;
  }

 private:
  // After a reset that rill has not seen, the driver may give an address twice.
  using Key = std::pair<uintptr_t, const Slab*>;
  static Key last_byte(const Slab& slab) {
    return {reinterpret_cast<uintptr_t>(slab.pointer) + slab.capacity - 1, &slab};
  }
  Slab* first_ending_after(const void* pointer) RILL_REQUIRES(mutex_) {
    return slabs_.lower_bound(Key{reinterpret_cast<uintptr_t>(pointer), nullptr});
  }

  static inline std::atomic<uintptr_t> lowest_{UINTPTR_MAX}, highest_{0};
  base::Mutex mutex_{base::Rank::slab_map};
  base::Tree<Slab, &Slab::map_link, last_byte> slabs_ RILL_GUARDED_BY(mutex_);
};

}  // namespace rill::core
