// Counts what a stream has in the driver's queue. A thread that waits for room inside the CUDA
// driver blocks every allocation in the process, so rill waits for room itself.
#pragma once

#include "src/support/progress.hpp"
#include "src/timeline/timeline.hpp"

namespace rill::core {

class QueueRoom {
 public:
  // ---- Under the stream's submit lock

  /// How many operations the stream has been given.
  uint64_t operations() const { return operations_.load(std::memory_order_relaxed); }
  /// Counts one more operation. False if the queue is full. May call `place_marker`.
  template <class PlaceMarker>
  bool try_add(const Context& context, Timeline& timeline, PlaceMarker place_marker) {
    if (operations() >= next_count_ && !count(context, timeline, place_marker)) [[unlikely]]
      return false;
    operations_.store(operations() + 1, std::memory_order_relaxed);
    return true;
  }
  void note_marker() { marked_operations_.store(operations(), std::memory_order_relaxed); }

  // ---- Any thread

  /// Whether `try_add` may succeed now.
  bool may_have_room(const Context& context, Timeline& timeline) const {
    return context.operation_depth == 0 ||
           !fills_queue(marked_operations_, context.operation_depth, timeline) ||
           !timeline.has_markers();
  }

  /// Whether a marker had better come later, since it would cut a batch of held launches in two.
  bool is_in_batch(const Context& context) const {
    return context.is_batch_open() && operations() - marked_operations_ < kLongestUncutBatch;
  }

  std::atomic<uint32_t> host_calls{0};     // host functions that have yet to run
  std::atomic<uint32_t> early_uploads{0};  // since the stream was last idle. See try_upload_now

 private:
  /// Where the queue has a known depth, a marker follows each so many operations. rill's count of
  /// what is queued is then too high by less than that.
  static constexpr uint64_t kOperationsPerMarker = 16;
  static constexpr uint64_t kMostOperationsPerMarker = 64;
  static constexpr uint64_t kLongestUncutBatch = 48;

  /// Whether the stream's first `operations` fill the queue. The stream may be anywhere before its
  /// oldest marker. After a batch that is a long stretch, and to count all of it would stop a
  /// program for which the driver has room.
  static bool fills_queue(uint64_t operations, uint64_t depth, Timeline& timeline) {
    return operations >= timeline.finished_operations() + depth &&
           operations + kOperationsPerMarker >= timeline.operations_at_oldest_marker() + depth;
  }

  template <class PlaceMarker>
  [[gnu::noinline]] bool count(const Context& context, Timeline& timeline,
                               PlaceMarker place_marker) {
    const uint64_t depth = context.operation_depth;
    if (depth == 0) {
      next_count_ = UINT64_MAX;
      return true;
    }
    const uint64_t finished = timeline.finished_operations();
    const bool full = fills_queue(operations(), depth, timeline);
    uint64_t known = std::max<uint64_t>(finished, marked_operations_);
    assert(known <= operations());
    // A marker in the middle of a batch of held launches would cut the batch in two. But with
    // progress hooks the count must not be too low, since none is served inside the driver.
    if (operations() - known < kMostOperationsPerMarker && !full && context.is_batch_open() &&
        !any_hooks()) {
      next_count_ = operations() + 1;
      return true;
    }
    if (operations() - known >= kOperationsPerMarker || full) {
      if (operations() > known) place_marker();
      known = operations();
    }
    if (full && timeline.has_markers()) return false;
    next_count_ =
        full ? operations() + 1 : std::min(known + kOperationsPerMarker, finished + depth);
    return true;
  }

  std::atomic<uint64_t> operations_{0};
  uint64_t next_count_ = 0;  // operations are known to fit until there are this many
  std::atomic<uint64_t> marked_operations_{0};
};

}  // namespace rill::core
