// Null-stream order on one device.
//
// Three private streams carry it. The join stream gathers the promoted streams, and in mode `all`
// it runs the null stream's work. The other two are real blocking streams, which
// the runtime itself orders with the real null stream. So that stream is reached from any thread,
// at no extra call on it, and without waiting for other blocking streams:
//
//   promoted streams -> join stream -> to_null -> real null stream -> from_null -> join stream ->
//   promoted streams
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <vector>

#include "base/null_order.hpp"
#include "dropin/hip/abi.hpp"

namespace rill::dropin {

using Member = base::NullOrderMember;

/// Counts operations that some other stream has yet to be ordered after.
class Backlog {
 public:
  explicit Backlog(uint64_t initial = 0) : added_(initial) {}

  void add() { added_.fetch_add(1); }
  bool pending() const { return cleared_.load() < added_.load(); }
  uint64_t mark() const { return added_.load(); }
  void clear_to(uint64_t mark) { cleared_.store(mark); }  // a racing older mark repeats a step

  /// Runs `step` if anything is pending. It stays pending for other threads until `step` succeeds.
  template <class Step>
  int clear(Step step) {
    if (!pending()) return 0;
    const uint64_t seen = mark();
    const int error = step();
    if (!error) clear_to(seen);
    return error;
  }

 private:
  std::atomic<uint64_t> added_;
  std::atomic<uint64_t> cleared_{0};
};

/// Why a stream is entered. A query must find no new marker on a stream that has finished.
/// A wait is given no order, where the runtime gives it none.
enum class Purpose : uint8_t { kWork, kQuery, kWait };

/// Each `enter` goes before the program's call and returns 0 or a HIP error. Each `leave` goes
/// after it. Any thread may call anything.
class Device {
 public:
  /// For the current device. Null if its streams or events cannot be created.
  static std::unique_ptr<Device> create(int ordinal);
  ~Device();

  /// A member's memory stays valid after `remove`, because the call that submitted a stream's last
  /// work may return after another thread has seen it finish and destroyed the stream.
  Member& add(Stream stream);
  void remove(Member& member);

  /// A stream in a capture cannot be asked how far it has got. `suspend` settles that beforehand.
  int suspend(Member& member);
  void resume(Member& member);

  int enter_member(Member& member);
  void leave_member(Member& member, Stream stream);
  /// Whether a member that has not waited for the null stream would have anything to wait for.
  bool null_holds_up(const Member& member);

  /// The calling thread's per-thread stream, which the runtime orders with the real null stream
  /// only. It is entered as a member, but no other thread can name it, so it is never listed.
  Member& per_thread_member() const;
  void leave_per_thread() { per_thread_work_.add(); }

  /// Null work on the join stream. The device must be current.
  Stream join_stream() const { return static_cast<Stream>(order_.join_stream()); }
  int enter_join_stream(Purpose purpose);
  void leave_join_stream();
  /// Whether the join stream alone knows how far the null stream has got.
  bool join_stream_is_up_to_date() const {
    return !null_work_.pending() && !per_thread_work_.pending();
  }
  /// Does the housekeeping for the whole device that the runtime attaches to a null-stream wait.
  void release_finished_graphs() const;

  /// Null work on the real null stream. A query needs no `leave`, and its answer may be the error.
  int enter_null(Purpose purpose);
  void leave_null();

  /// What the real null stream had been given at some point, to be written off once it has
  /// finished.
  struct Progress {
    uint64_t null_work = 0;
    uint64_t per_thread_work = 0;
  };
  Progress progress() const { return {null_work_.mark(), per_thread_work_.mark()}; }
  void finished(Progress progress);

  /// Orders everything submitted so far before everything to come, whoever submits it. This happens
  /// on the device: the host may be what that work is waiting for.
  void drain();

 private:
  struct Driver {
    void* join_stream;
    void* to_null;
    void* arrival_event;
    Backlog* unfenced;
    static int record(void* event, void* stream);
    int wait(void* stream, void* event) const;
    bool idle(void* stream) const;
  };
  using Order = base::NullOrder<Driver>;

  struct Handles : Order::Handles {
    void* to_null;
    void* from_null;
    void* fence_event;
    void* arrival_event;
    void* unrecorded_event;
  };

  Device(int ordinal, const Handles& handles);
  static void destroy(const Handles& handles);

  bool null_has_finished() const;
  int follow_null();
  int gather(Purpose purpose);
  int hand_to_null(void* stream) const;
  bool still_exists(const Member& member) const;
  bool can_be_asked(const Member& member);
  bool any_member_is_busy();
  void list_every_member();
  void hold_every_member();

  const int ordinal_;
  const uint64_t serial_;
  const Handles handles_;
  // Both kinds of work may predate this object.
  Backlog null_work_{1};        // on the real null stream; the join stream has not followed it
  Backlog per_thread_work_{1};  // the join stream has not followed it
  Backlog join_work_;           // the real null stream has not followed it
  Backlog unfenced_;            // of members that were passed over as idle
  Order order_;
  Member parked_;  // to_null, where suspended members leave their earlier work

  base::Mutex membership_{base::Rank::dropin_members};
  std::deque<Member> members_ RILL_GUARDED_BY(membership_);
  std::vector<Member*> unused_ RILL_GUARDED_BY(membership_);
};

}  // namespace rill::dropin
