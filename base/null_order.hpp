// Two-way order between a null stream and streams that are non-blocking underneath.
// The library and the HIP drop-in both use it, so it depends on neither.
#pragma once

#include <atomic>
#include <cstdint>

#include "base/list.hpp"
#include "base/mutex.hpp"

namespace rill::base {

/// A stream that takes part in the order.
struct NullOrderMember {
  void* stream = nullptr;
  std::atomic<uint64_t> current{0};  // the epoch while listed and up to date, else 0
  std::atomic<uint64_t> awaited{1};  // the last epoch that it has waited for
  std::atomic<bool> listed{false};
  bool suspended = false;  // guarded by the list's lock
  Link<NullOrderMember> link;
};

/// One private non-blocking stream, the join stream, stands between the members and the null
/// stream, so the null stream sees a constant number of calls however many members there are.
///
///   work on a member:           before_work, the call, after_work
///   null work on the join stream:       gather, the call, publish
///   null work on the real one:  join, the call, follow, publish
///
/// Any thread may call anything. No lock is held during the caller's own call, and work on a member
/// never waits for a lock that is held across a driver call. Calls that overlap in time are ordered
/// either way, as on the vendors' runtimes.
///
/// `Driver` has `int record(void* event, void* stream)` and `int wait(void* stream, void* event)`,
/// which return 0 or an error. The first error is returned, and the step can be tried again.
/// If it also has `bool idle(void* stream)`, nothing waits for a member or join stream that has
/// finished.
template <class Driver>
class NullOrder {
 public:
  using Member = NullOrderMember;

  /// A private non-blocking stream and four untimed events, which must outlive this object.
  struct Handles {
    void* join_stream;
    void* epoch_event;
    void* member_event;
    void* join_event;
    void* null_event;
  };

  NullOrder(Driver driver, Handles handles) : driver_(driver), handles_(handles) {}

  void* join_stream() const { return handles_.join_stream; }

  /// Orders the member's next work after all published null work. Compares one integer, unless
  /// there was null work since the member's last use.
  int before_work(Member& member) {
    const uint64_t epoch = epoch_.load(std::memory_order_acquire);
    return member.current.load(std::memory_order_acquire) == epoch ? 0 : catch_up(member, epoch);
  }

  /// Lists the member again if a null operation took it off the list during the caller's call.
  void after_work(Member& member) {
    if (member.listed.load()) return;
    const Lock lock(list_lock_);
    enlist(member);
  }

  /// Makes the join stream wait for every member that was used since the last time.
  int gather() {
    if (ungathered_.load() == 0) return 0;
    const Lock lock(gathering_);
    for (size_t left = ungathered_.load(); left > 0; --left)
      if (const int error = gather_one(nullptr)) return error;
    return 0;
  }

  /// Like `gather`, but takes out one member at most, and waits for no other thread. `with(member,
  /// call)` makes the call unless the member is busy. Returns 0 if it made no call.
  template <class With>
  int try_gather_one(With with) {
    if (!gathering_.try_lock()) return 0;
    const Lock lock(gathering_, std::adopt_lock);
    Lock list(list_lock_);
    Member* member = used_.front();
    list.unlock();
    int error = 0;
    if (member) with(*member, [&]() RILL_UNCHECKED { error = gather_one(member); });
    return error;
  }

  /// How many members wait to be gathered, and how many were so far.
  size_t ungathered() const { return ungathered_.load(); }
  uint64_t gathered() const { return gathered_.load(); }

  /// Makes the real null stream wait for the members, in at most one call on it.
  int join(void* null_stream) {
    if (const int error = gather()) return error;
    return led_.load() == gathered_.load() ? 0 : lead(null_stream);
  }

  /// Makes the real null stream wait for the join stream.
  int lead(void* null_stream) {
    const uint64_t gathered = gathered_.load();
    if (!idle(handles_.join_stream))
      if (const int error = order(handles_.join_stream, handles_.join_event, null_stream))
        return error;
    led_.store(gathered);
    return 0;
  }

  /// Makes the join stream wait for the real null stream.
  int follow(void* null_stream) {
    return order(null_stream, handles_.null_event, handles_.join_stream);
  }

  /// From now on, members wait for what the join stream holds. The first that needs the event
  /// records it.
  void publish() { epoch_.fetch_add(1); }

  /// Takes out a member that is about to be destroyed. Later null work still follows its work.
  int remove(Member& member) {
    const Lock lock(gathering_);
    return member.listed.load() ? gather_one(&member) : 0;
  }

  /// Takes out a member without a driver call, for one whose stream can no longer be used.
  void forget(Member& member) {
    const Lock lock(gathering_);
    if (!member.listed.load()) return;
    delist(&member);
    ungathered_.fetch_sub(1);
  }

  /// Takes out a member if `has_finished`, which must not throw. It waits for no other thread.
  template <class HasFinished>
  void try_forget(Member& member, HasFinished has_finished) {
    if (!gathering_.try_lock()) return;
    const Lock lock(gathering_, std::adopt_lock);
    if (!member.listed.load()) return;
    delist(&member);  // first, so that work which the question misses lists the member again
    if (!has_finished()) after_work(member);
    ungathered_.fetch_sub(1);
  }

  /// Like `forget`, and the member stays off the list until `resume`, so nothing is recorded on it.
  /// `before_work` still makes it wait.
  void suspend(Member& member) {
    set_suspended(member, true);
    forget(member);
  }

  void resume(Member& member) { set_suspended(member, false); }

  bool is_suspended(const Member& member) {
    const Lock lock(list_lock_);
    return member.suspended;
  }

  /// Whether there is published null work that the member has not waited for.
  bool is_behind(const Member& member) const { return member.awaited.load() < epoch_.load(); }

 private:
  void set_suspended(Member& member, bool suspended) {
    const Lock lock(list_lock_);
    member.suspended = suspended;
    member.current.store(0);
  }

  bool idle(void* stream) {
    if constexpr (requires { driver_.idle(stream); }) return driver_.idle(stream);
    return false;
  }

  int order(void* first, void* event, void* second) {
    const int error = driver_.record(event, first);
    return error ? error : driver_.wait(second, event);
  }

  int record_epoch(uint64_t epoch) {
    if (recorded_.load() >= epoch) return 0;
    // An idle join stream has also finished the event's earlier record, which then holds nobody up.
    const int error =
        idle(handles_.join_stream) ? 0 : driver_.record(handles_.epoch_event, handles_.join_stream);
    if (!error) recorded_.store(epoch);  // a racing older value only costs one more record
    return error;
  }

  [[gnu::noinline]] int catch_up(Member& member, uint64_t epoch) {
    if (member.awaited.load() < epoch) {
      if (const int error = record_epoch(epoch)) return error;
      if (const int error = driver_.wait(member.stream, handles_.epoch_event)) return error;
      member.awaited.store(epoch);
    }
    const Lock lock(list_lock_);
    enlist(member);
    member.current.store(epoch);
    return 0;
  }

  void enlist(Member& member) RILL_REQUIRES(list_lock_) {
    if (member.listed.load() || member.suspended) return;
    used_.push_back(member);
    ungathered_.fetch_add(1);
    member.listed.store(true);
  }

  // Takes `chosen` off the list, or the oldest member.
  Member& delist(Member* chosen) {
    const Lock lock(list_lock_);
    Member& member = chosen ? *chosen : *used_.front();
    used_.erase(member);
    member.current.store(0);
    member.listed.store(false);
    return member;
  }

  int gather_one(Member* chosen) RILL_REQUIRES(gathering_) {
    Member& member = delist(chosen);
    int error = 0;
    if (!idle(member.stream)) {
      // The epoch's event goes first: it must not come to include work that followed the epoch.
      error = record_epoch(epoch_.load());
      if (!error) error = order(member.stream, handles_.member_event, handles_.join_stream);
      if (error) after_work(member);
      gathered_.fetch_add(1);
    }
    ungathered_.fetch_sub(1);  // last, so that no other null operation skips a wait still to come
    return error;
  }

  Driver driver_;
  const Handles handles_;
  std::atomic<uint64_t> epoch_{1};     // counts published null operations
  std::atomic<uint64_t> recorded_{1};  // the epoch that `epoch_event` covers
  std::atomic<size_t> ungathered_{0};
  std::atomic<uint64_t> gathered_{0};
  std::atomic<uint64_t> led_{0};  // the value of `gathered_` that the real null stream follows
  Mutex gathering_{Rank::null_gather};
  Mutex list_lock_;
  List<Member, &Member::link> used_ RILL_GUARDED_BY(list_lock_);
};

}  // namespace rill::base
