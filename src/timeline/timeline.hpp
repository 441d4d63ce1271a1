// How far a sequence of work has got: its positions, and the markers that the driver is asked
// about.
#pragma once

#include <thread>

#include "base/mutex.hpp"
#include "src/timeline/markers.hpp"
#include "src/timeline/positions.hpp"

namespace rill::core {

/// Any thread may use it. Only `order` and `wait_in_driver` can block in the driver.
class Timeline : public Positions {
 public:
  Timeline(Context& context, const RecordOwner& owner) : context_(context), owner_(owner) {}

  // ---- Adding markers

  /// Takes over a record that rill has just made behind all the work so far.
  void add_own_marker(Record& record);
  /// A finished marker that can be recorded again, or null. Only one thread at a time may call
  /// this or `add_own_marker`.
  Record* take_reusable_marker() {
    Record* marker = reusable_.load(std::memory_order_relaxed);
    reusable_.store(nullptr, std::memory_order_relaxed);
    return marker;
  }
  /// Only to prefetch it.
  const Record* reusable_marker() const { return reusable_.load(std::memory_order_relaxed); }
  /// Makes the program's event a marker, until it finishes.
  void track(Record& record);
  /// Takes over an event that the program has destroyed. False if it is not a marker.
  bool keep_dropped(Record& record) noexcept;
  /// Makes `heir` the marker in place of `marker`, and calls `hand_over` while no thread can query
  /// either. `heir` must not finish earlier. False, with nothing done, if `marker` is not a marker.
  template <class HandOver>
  bool replace(Record& marker, Record& heir, HandOver hand_over) {
    const base::Lock lock(mutex_);
    if (!marker.is_marker()) return false;
    hand_over();
    heir.sequence = marker.sequence;
    heir.operations = marker.operations;
    heir.role = Record::Role::dropped_marker;
    markers_.at_or_after(marker.sequence) = &heir;
    marker.role = Record::Role::none;
    return true;
  }

  // ---- Asking the driver. These recycle finished markers, and retire nothing else.

  /// Queries as few markers as it takes to bring `completed` up to date. Returns whether that
  /// moved.
  bool advance(const Relaxed& relaxed);
  bool advance() { return has_markers() && advance(Relaxed(context_)); }
  /// Whether the work up to `sequence` has finished.
  bool passed(uint64_t sequence);
  /// Whether one record has finished. It need not be a marker.
  bool query(Record& record);

  /// Calls `cuEventSynchronize` on a finished record that proves `sequence`, unless that was done.
  /// Unlike a query, it prints what kernels have printed and lets the vendor's pools release
  /// memory.
  void synchronize_in_driver(uint64_t sequence);
  void synchronize_in_driver(Record& finished);
  uint64_t synchronized() const { return synchronized_.load(std::memory_order_acquire); }

  /// Waits with `cuEventSynchronize` for the marker that proves `sequence`. False, with nothing
  /// done, if there is none or another thread is waiting so.
  bool wait_in_driver(uint64_t sequence);
  /// The same for a record that the caller holds.
  void wait_in_driver(const Record& record);

  // ---- What is known with no driver call

  bool has_markers() const { return oldest_marker() != UINT64_MAX; }
  /// UINT64_MAX if there is no marker.
  uint64_t oldest_marker() const { return oldest_marker_.load(std::memory_order_acquire); }
  size_t pending_markers();
  /// 0 if there is no marker.
  uint64_t operations_at_oldest_marker();
  /// How many markers rill has placed since the last `advance`.
  uint32_t unpolled_markers() const { return unpolled_.load(std::memory_order_relaxed); }
  /// The `operations` of the latest record that was seen to finish.
  uint64_t finished_operations() const { return finished_operations_; }

  // ---- Dropping markers

  /// Takes out the markers up to `sequence`.
  void recycle_markers(uint64_t sequence) noexcept;
  /// Drops the finished markers that were kept for reuse. After `for_good`, none is kept again.
  void drop_finished_markers(bool for_good) noexcept;

  // ---- Making other work wait. `waiter` is a native stream of `context`. With `may_skip_proxy`,
  // the record's own native event is tried before its proxy.

  void order(Context& context, void* waiter, Record& record, bool may_skip_proxy);
  /// A marker must prove `sequence`.
  void order(Context& context, void* waiter, uint64_t sequence, bool may_skip_proxy);

  // ---- For RILL_QUIRK_EVENTS_READ_STREAM

  /// Calls `function` while no thread is querying a record.
  template <class Function>
  void without_queries(Function function) {
    const base::Lock lock(mutex_);
    function();
  }
  /// The same for a `function` that gives the unfinished records their proxies. When this returns,
  /// no thread uses the native event of any record so far.
  template <class Function>
  void switch_to_proxies(Function function) {
    base::Lock lock(mutex_);
    function();
    proxied_through_ = next() - 1;
    while (orderers_ > 0) {
      lock.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(10));
      lock.lock();
    }
  }

 private:
  bool may_have_proxies() const { return context_.has_quirk(RILL_QUIRK_EVENTS_READ_STREAM); }
  void insert(Record& record, Record::Role role) RILL_REQUIRES(mutex_);
  void note_finished(const Record& finished);
  /// Returns the records that are to be dropped once the lock is free.
  RecordStack<Record> take_markers(uint64_t sequence) RILL_REQUIRES(mutex_);
  void synchronize_on(const Record* finished) RILL_REQUIRES(mutex_);
  template <class Choose>
  void order_after(Context& context, void* waiter, bool may_skip_proxy, Choose choose);

  std::atomic<uint32_t> unpolled_{0};
  Context& context_;
  const RecordOwner& owner_;
  std::atomic<uint64_t> synchronized_{0}, finished_operations_{0};
  std::atomic<uint64_t> oldest_marker_{UINT64_MAX};
  std::atomic<Record*> reusable_{nullptr};  // taken ahead from `finished_`, so a mark locks once

  base::Mutex mutex_{base::Rank::markers};  // held over queries, which never block
  // How many threads are in `order`. They may be stuck in the driver, so they hold no lock here.
  // Instead no marker is recycled meanwhile.
  uint32_t orderers_ RILL_GUARDED_BY(mutex_) = 0;
  bool keeps_finished_ RILL_GUARDED_BY(mutex_) = true;
  uint64_t awaited_ RILL_GUARDED_BY(mutex_) = 0;  // this marker is not recycled either
  Markers markers_ RILL_GUARDED_BY(mutex_);
  // rill's own finished markers. The newest is for `synchronize_in_driver`, and the rest are
  // reused.
  RecordStack<Record> finished_ RILL_GUARDED_BY(mutex_);
  Record* last_dropped_ RILL_GUARDED_BY(mutex_) = nullptr;  // also for `synchronize_in_driver`
  uint64_t proxied_through_ RILL_GUARDED_BY(mutex_) = 0;    // these records need their proxies
};

}  // namespace rill::core
