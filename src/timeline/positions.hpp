// Places in a sequence of work, as numbers. Records are numbered in the order in which the driver
// saw them, so one finished record proves that all earlier work has finished.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace rill::core {

inline void raise_to(std::atomic<uint64_t>& value, uint64_t least) {
  uint64_t seen = value.load(std::memory_order_acquire);
  while (seen < least && !value.compare_exchange_weak(seen, least)) {
  }
}

/// Nothing here takes a lock or calls the driver.
class Positions {
 public:
  /// The work up to this number is known to have finished.
  uint64_t completed() const { return completed_.load(std::memory_order_acquire); }
  /// The newest marker that rill placed behind all the work that rill knew of.
  uint64_t marked() const { return marked_.load(std::memory_order_acquire); }
  /// The next record will have at least this number.
  uint64_t next() const { return issued_.load(std::memory_order_acquire) + 1; }
  /// Whether there is work behind the newest marker.
  bool dirty() const { return dirty_.load(std::memory_order_acquire); }
  /// Whether all the work that rill knows of is known to have finished.
  bool is_idle() const { return !dirty() && completed() >= marked(); }

  /// A number that is completed once the work so far has finished. Its marker may come later.
  uint64_t position(bool may_have_raw_work) const {
    // `next` is read first, or another thread's marker could leave a number that none will reach.
    const uint64_t upcoming = next();
    return may_have_raw_work || dirty() ? upcoming : marked();
  }

  void mark_dirty() { dirty_.store(true, std::memory_order_release); }
  /// Notes that the work up to `sequence` has finished.
  void complete(uint64_t sequence) { raise_to(completed_, sequence); }

  // ---- Asking for a marker. The next submission of work places it first.

  /// A marker that is not urgent waits for the end of a batch of held launches.
  void request_marker(uint64_t sequence, bool is_urgent = true) {
    if (sequence > marked()) raise_to(request_, 2 * sequence + is_urgent);
  }
  /// Asks for a marker behind the newest freed block of memory. A later call replaces this one,
  /// since a block that is allocated again needs no marker.
  void set_block_position(uint64_t sequence) {
    block_position_.store(sequence, std::memory_order_relaxed);
  }
  [[gnu::always_inline]] uint64_t marker_wanted_at() const {
    return std::max(request_.load(std::memory_order_relaxed) / 2,
                    block_position_.load(std::memory_order_relaxed));
  }
  void note_large_block() { has_large_block_.store(true, std::memory_order_relaxed); }
  /// Whether an urgent request or a large freed block of memory may be waiting for a marker.
  bool is_marker_urgent() const {
    const uint64_t request = request_.load(std::memory_order_relaxed);
    return has_large_block_.load(std::memory_order_relaxed) ||
           (request % 2 == 1 && request / 2 > std::max(marked(), completed()));
  }
  [[gnu::always_inline]] bool needs_marker() const {
    const uint64_t wanted = marker_wanted_at();
    return wanted > marked() && wanted > completed();
  }

  // ---- Numbering. The caller keeps every other thread from submitting or recording meanwhile.

  /// Returns the number for a record.
  uint64_t issue() {
    const uint64_t sequence = next();
    issued_.store(sequence, std::memory_order_release);
    return sequence;
  }
  /// Makes sure that later work gets a higher number than `position`.
  void reserve(uint64_t position) { raise_to(issued_, position); }
  /// Notes, with no marker, that all work has finished. `position` is its end.
  void complete_all(uint64_t position) {
    reserve(position);
    raise_to(marked_, position);
    dirty_ = false;
    complete(position);
  }
  /// Call before recording a marker, so that raw work which comes during the record still counts as
  /// unmarked. Returns the argument for `cancel_marker`.
  uint64_t begin_marker() {
    const uint64_t before = marked();
    marked_.store(next(), std::memory_order_release);
    dirty_.store(false, std::memory_order_release);
    has_large_block_.store(false, std::memory_order_relaxed);
    return before;
  }
  void cancel_marker(uint64_t before) {
    mark_dirty();
    marked_.store(before);
  }

 private:
  std::atomic<uint64_t> issued_{0}, marked_{0}, completed_{0};
  std::atomic<uint64_t> request_{0};  // twice the newest number asked for, plus 1 if that is urgent
  std::atomic<uint64_t> block_position_{0};
  std::atomic<bool> dirty_{false};
  std::atomic<bool> has_large_block_{false};  // freed since the newest marker
};

}  // namespace rill::core
