// What waits to be released, in the order of its places in a stream.
#pragma once

#include <atomic>

#include "base/list.hpp"
#include "base/mutex.hpp"
#include "src/support/wait.hpp"

namespace rill::core {

/// Something to release later: a kept object, a closure, a launched graph, a span of the trace.
class PendingRelease {
 public:
  virtual ~PendingRelease() = default;
  /// Called once, with no lock held, on a thread that may call the driver and the program.
  virtual void release() noexcept { delete this; }
  /// Whether its marker is worth cutting a batch of held launches in two.
  virtual bool is_urgent() const noexcept { return true; }

  uint64_t sequence = 0;
  base::Link<PendingRelease> link;
};

using PendingReleases = base::List<PendingRelease, &PendingRelease::link>;

class ReleaseQueue {
 public:
  /// Items that one thread has taken out and is still releasing. Lives on that thread's stack.
  struct Batch {
    uint64_t first = 0;    // the sequence of its first item
    bool overdue = false;  // a wait has given up on it
    base::Link<Batch> link;
  };

  /// Nothing waits, and nothing is being released.
  bool idle() const { return !busy_.load(); }

  /// Allocates nothing. Returns the item's place, which is never before an earlier item's.
  uint64_t add(PendingRelease& item, uint64_t sequence) noexcept;
  /// Moves the items up to `sequence` to `due`. If it returns true, call `finish` afterwards.
  bool take(uint64_t sequence, Batch& batch, PendingReleases& due) noexcept;
  void finish(Batch& batch) noexcept;

  /// The place of the newest item, or 0.
  uint64_t newest();
  /// Whether a batch with an item up to `sequence` is still being released.
  bool is_releasing(uint64_t sequence);
  /// From now on `is_releasing` leaves those batches out.
  void give_up_on(uint64_t sequence);

  /// Call for each submission while the queue is not idle. True for one in 64, and otherwise about
  /// once a millisecond: rill cannot know how large a kept object is, but large ones are slow to
  /// make, so the time bounds the bytes that linger.
  bool is_time_to_poll();

 private:
  std::atomic<bool> busy_{false};
  std::atomic<uint32_t> submissions_{0};
  base::Mutex mutex_;
  std::atomic<Clock::time_point> next_poll_{};
  PendingReleases waiting_ RILL_GUARDED_BY(mutex_);
  base::List<Batch, &Batch::link> batches_ RILL_GUARDED_BY(mutex_);
};

}  // namespace rill::core
