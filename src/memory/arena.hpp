// The slabs that are charged to one use, and their idle blocks. No work is pending on those.
#pragma once

#include "src/memory/free_list.hpp"

namespace rill::core {

/// Each has its own statistics and limit. Unused slabs move between uses of one kind of memory.
enum class Use : uint8_t {
  scratch,
  pinned_scratch,
  staging,
  graph_staging,  // apart, so that idle graphs do not use up the limit of other copies
  buffer,
  pinned_buffer,
  managed_buffer,
};
inline constexpr size_t kUseCount = 7;

/// Bytes, by what they are doing.
struct Census {
  size_t held = 0, pending = 0, in_graphs = 0;
  size_t asked_held = 0, asked_released = 0;  // the same before rounding
  size_t stranded = 0;                        // neither held nor in a graph, in a slab that is
  size_t largest_free = 0, slabs = 0;
};

class Arena {
 public:
  Arena(Context& context, Use use);

  bool is_for_buffers() const { return use >= Use::buffer; }
  bool is_for_staging() const { return use == Use::staging || use == Use::graph_staging; }

  // ---- Blocks. None of these calls the driver.

  /// The best fit among the idle blocks, or null.
  Block* carve(const Fit& fit);
  /// The same from `own`, whose lock the caller holds, with the idle blocks next to its blocks.
  Block* carve_beside(FreeList& own, const Fit& fit);
  void give_back(Block& block) noexcept;

  // ---- Slabs

  size_t reserved() const { return reserved_; }
  /// How much more the limit allows.
  size_t room() const;
  /// Counts a slab before it is added, so that threads that grow at once keep the limit together.
  bool try_charge(size_t bytes, bool beyond_limit = false);
  void uncharge(size_t bytes) { reserved_ -= bytes; }
  /// Takes over a slab that has been charged. Its one block is still the caller's.
  void add(Slab& slab, SizeClass size_class, bool keep) noexcept;
  /// The reverse, which also uncharges it.
  void remove(Slab& slab) noexcept;
  /// Takes out the block of the smallest unused slab that suits, or gives null.
  Block* take_unused(const Fit& fit);
  /// Keeps the slab of an idle block of `size` until a trim. False if there is no such block.
  bool keep_idle(const Fit& fit);

  // ---- Growing

  /// Call when the arena has grown. All that could be reused just was, so what is out now is what
  /// the program needs, but for the `reusable` bytes that were too small for the request.
  void note_demand(size_t reusable);
  /// A tenth more than the most that the program has needed.
  size_t working_set();
  /// Counts a search on other streams. True when there have been enough to pay for a slab.
  bool is_thrashing();

  /// The slabs in which the program holds nothing, and which cannot serve a request.
  struct Waste {
    size_t bytes = 0;
    size_t largest_outgrown = 0;               // of those that are too small
    size_t all_slabs = 0, largest_of_all = 0;  // for large blocks, in use or not
  };
  void add_waste(Waste& waste, const Fit& fit, bool spares_wanted);

  // ---- Giving slabs back

  /// Takes out those of such slabs that are unused, and of `capacity` unless that is 0.
  void take_waste(Disposables& slabs, const Fit& fit, bool spares_wanted, size_t capacity) noexcept;
  size_t idle_bytes() const { return idle_bytes_.load(std::memory_order_relaxed); }
  /// Adds `looks` to the age of each unused slab. Returns the bytes of those that the program is
  /// not known to want again.
  size_t look_for_surplus(uint32_t looks);
  /// Takes out such slabs until `excess`, which it lowers, is 0.
  void take_surplus(Disposables& slabs, size_t& excess) noexcept;
  /// Takes out unused slabs until `excess`, which it lowers, is 0.
  void take_excess(Disposables& slabs, size_t& excess) noexcept;
  void take_all_unused(Disposables& slabs) noexcept;

  void count(Census& census);
  /// The bytes that no wait could make available to that request.
  size_t closed_to(const Fit& fit);

  Context& context;
  const Use use;
  const rill_memory_kind kind;
  std::atomic<size_t> limit;
  std::atomic<size_t> allocations{0}, peak_reserved{0};
  std::atomic<bool> may_have_unused_slab{false};  // cleared by `look_for_surplus`

 private:
  void publish_idle_bytes() RILL_REQUIRES(mutex_) {
    idle_bytes_.store(idle_.bytes(), std::memory_order_relaxed);
  }
  bool is_unused(const Slab& slab) const RILL_REQUIRES(mutex_);
  /// Oldest first, since a program that has grown has outgrown those.
  template <class Predicate>
  void take_unused_if(Disposables& slabs, Predicate should_go) RILL_REQUIRES(mutex_);

  std::atomic<size_t> reserved_{0}, idle_bytes_{0};
  base::Mutex mutex_{base::Rank::arena};
  FreeList idle_ RILL_GUARDED_BY(mutex_);
  Disposables slabs_ RILL_GUARDED_BY(mutex_);
  size_t peak_ RILL_GUARDED_BY(mutex_) = 0;  // of the demand
  size_t searches_ RILL_GUARDED_BY(mutex_) = 0;
};

}  // namespace rill::core
