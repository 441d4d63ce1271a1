// All of a context's memory: an arena for each use, and what those have in common.
#pragma once

#include <array>
#include <map>
#include <thread>

#include "src/memory/arena.hpp"
#include "src/memory/drop_queue.hpp"

namespace rill::core {

inline constexpr rill_memory_kind kPooledKinds[] = {RILL_MEMORY_DEVICE, RILL_MEMORY_PINNED,
                                                    RILL_MEMORY_MANAGED};

class Pool {
 public:
  /// What the pool keeps for one kind of memory.
  struct Account : SlabTotals {
    explicit Account(Context& context) : drops(context) {}

    DropQueue drops;
    // What the pool has given back by itself, to tell when the program asks for it again.
    std::atomic<size_t> freed_as_surplus{0};    // in bytes
    std::atomic<size_t> regrowths{0};           // see keeps_asking_again
    std::atomic<size_t> freed_sizes[256] = {};  // by a hash of the slabs' `made_for`
  };

  /// While it exists no other thread allocates a slab, so what this one frees stays free for it.
  class ExclusiveGrowth {
   public:
    ExclusiveGrowth(Pool& pool, Wait& wait);
    ~ExclusiveGrowth() { pool_.grower_ = outer_; }
    ExclusiveGrowth(const ExclusiveGrowth&) = delete;
    ExclusiveGrowth& operator=(const ExclusiveGrowth&) = delete;

   private:
    Pool& pool_;
    std::thread::id outer_;
  };

  explicit Pool(Context& context);

  Arena& arena(Use use) { return arenas_[static_cast<size_t>(use)]; }
  std::array<Arena, kUseCount>& arenas() { return arenas_; }
  Account& account(rill_memory_kind kind) { return accounts_[kind - RILL_MEMORY_DEVICE]; }
  /// Fails for a kind that the pool cannot have.
  void check_kind(rill_memory_kind kind) const;
  Census census(rill_memory_kind kind);

  /// Which blocks will do for `bytes` now.
  [[gnu::always_inline]] Fit fit(const Arena& arena, size_t bytes,
                                 size_t alignment = kGrain) const {
    // A texture needs 512 bytes of alignment, which cudaMallocAsync gives.
    const size_t size = round_up(bytes, arena.kind == RILL_MEMORY_DEVICE ? 2 * kGrain : kGrain);
    if (arena.is_for_staging()) return {size, kGrain, SizeClass::any};
    if (!enabled) [[unlikely]]
      return {bytes, kGrain, SizeClass::large, kNeverReused};
    if (size <= kLargestSmallBlock) return {round_up(size, alignment), alignment, SizeClass::small};
    if (const size_t most = own_slab(arena, size)) return {size, kGrain, SizeClass::large, most};
    const size_t padded = round_up(size, alignment);
    Fit large{padded, alignment, SizeClass::large, 0, false, padded - size};
    if (arena.kind == RILL_MEMORY_DEVICE && accounts_[0].regrowths > kFreeRegrowths)
      large.modest_slab = idle_allowance(arena.kind);
    return large;
  }

  /// Whether the cap is so near that the pool has to be sparing with it.
  bool is_near_cap(size_t request) const { return is_near(cap, accounts_[0].reserved, request); }

  // ---- What stays idle

  static constexpr size_t kFreeRegrowths = 2;  // see keeps_asking_again
  /// A wait for a stream looks at the unused slabs once, and a wait for the context this often.
  static constexpr uint32_t kLooksOfContextWait = 16;
  /// How many bytes of unused slabs stay, beside those that the program keeps asking for.
  size_t idle_allowance(rill_memory_kind kind) const {
    return std::max<size_t>(64 << 20, kind == RILL_MEMORY_DEVICE ? context.device.memory / 128 : 0);
  }
  /// A quick test for device memory, which every wait makes.
  bool may_have_surplus();
  /// Ages the unused slabs, and returns by how many bytes they exceed the allowance.
  size_t look_for_surplus(rill_memory_kind kind, uint32_t looks);
  /// The same, and takes those slabs out.
  void take_surplus(Disposables& slabs, rill_memory_kind kind, uint32_t looks);
  /// Call for slabs that the pool frees by itself.
  void note_freed(const Disposables& slabs);
  /// Whether a new slab replaces one of those.
  Wanted how_wanted(const Slab& slab);
  void forget_freed();

  /// How much more the cap allows.
  size_t room(rill_memory_kind kind);
  /// Null at the cap, or if the driver or the upstream allocator has no memory.
  std::unique_ptr<Slab> allocate(rill_memory_kind kind, size_t capacity);
  /// Whether a slab has left its arena, and the driver has yet to get it back.
  bool is_freeing(rill_memory_kind kind);
  void set_upstream(rill_memory_kind kind, const rill_upstream* upstream);

  /// Makes `stream` the one that is known by a driver's id, and returns the one that was.
  StreamPtr exchange_handle(uint64_t native_id, Stream& stream);
  void forget_handle(uint64_t native_id, const Stream& stream) noexcept;

  Context& context;
  const bool enabled;  // false with RILL_POOL=off, and under a tool that looks for overruns
  SlabMap slabs;

  // See rill_limit.
  std::atomic<size_t> cap{SIZE_MAX}, threshold{RILL_LIMIT_AUTOMATIC}, first_slab{0};
  std::atomic<bool> has_first_slab{false};
  std::atomic<bool> waited_in_vain{false};    // see long_patience
  std::atomic<bool> has_overdue_free{false};  // so the device is not idle while any is in flight
  // Whether it has ever had a stream's buffer, and a block that another device's stream used.
  std::atomic<bool> has_stream_buffers{false}, has_remote_users{false};

 private:
  static constexpr size_t kNeverReused = 1;

  /// A large block that shares its slab can keep the rest from whatever would have fitted.
  size_t own_slab(const Arena& arena, size_t size) const {
    const bool on_device = arena.kind == RILL_MEMORY_DEVICE;
    const bool capped = on_device && is_near_cap(size);
    if (capped && arena.is_for_buffers()) return size;
    if (capped || is_near(arena.limit, arena.reserved(), size)) return size + size / 8;
    return 0;
  }
  template <class Reserved>
  static bool is_near(const std::atomic<size_t>& limit, const Reserved& reserved, size_t request) {
    const size_t most = limit.load(std::memory_order_relaxed);
    return most != SIZE_MAX && most / 2 < reserved + request + (128 << 20);
  }
  bool may_grow_now() const;

  std::array<Arena, kUseCount> arenas_;
  Account accounts_[std::size(kPooledKinds)];
  std::atomic<std::thread::id> grower_{};

  base::Mutex mutex_{base::Rank::container};
  std::shared_ptr<Upstream> upstreams_[std::size(kPooledKinds)] RILL_GUARDED_BY(mutex_);
  std::map<uint64_t, Stream*> handles_ RILL_GUARDED_BY(mutex_);
};

}  // namespace rill::core
