// Everything that has to happen around giving a stream work, in one place.
#pragma once

#include <memory>

#include "src/stream/lifetime.hpp"
#include "src/stream/marking.hpp"
#include "src/stream/null_order.hpp"

namespace rill::core {

/// One operation on its way to a stream. Making one may retire finished work, and `call` may wait,
/// so hold no lock over either.
class Submission {
 public:
  enum Kind {
    kWork,
    kStaged,  // work that keeps using released memory, so the marker for that can wait
    kRecord,
    kLoan,
  };

  /// Runs `operation` with the submission. `label` names it to an observer; null leaves it out.
  template <class Operation>
  static void run(Stream& stream, Kind kind, const char* label, Operation operation) {
    Submission submission(stream, kind, label);
    try {
      operation(submission);
    } catch (...) {
      submission.finish();  // part of it may be queued
      throw;
    }
    submission.finish();
  }

  [[gnu::always_inline]] Submission(Stream& target, Kind kind, const char* label)
      : stream(resolve(target)), native(stream.native), label(label), kind_(kind) {
    stream.context.check_alive();
    traits_ = stream.traits() & Stream::kNeedsCare;
    if (traits_ != 0 || stream.timeline.needs_marker() || !stream.releases.idle()) [[unlikely]]
      prepare();
  }

  [[gnu::always_inline]] ~Submission() = default;

  /// Calls a function of the backend's table that gives the stream one operation. If the driver's
  /// queue is full, it first waits for room.
  template <auto kFunction, class... Arguments>
  [[gnu::always_inline]] void call(Arguments... arguments) const {
    submit([&] { stream.context.call<kFunction>(native, arguments...); });
  }
  /// The same for any one driver call.
  template <class Call>
  [[gnu::always_inline]] void submit(Call call) const {
    if (capture) [[unlikely]] {
      const CaptureCalls& calls = capture_calls(stream.context);
      calls.begin_operation(*this);
      call();
      return calls.end_operation(*this);
    }
    while (!try_submit(call)) [[unlikely]] wait_for_room();
  }
  /// The same outside a capture, but returns false instead of waiting for room.
  template <class Call>
  [[nodiscard, gnu::always_inline]] bool try_submit(Call call) const {
    const base::Lock lock(stream.submit_mutex);
    const auto place_marker = [this]() RILL_UNCHECKED { mark_locked(stream); };
    if (!stream.room.try_add(stream.context, stream.timeline, place_marker)) [[unlikely]]
      return false;
    hand_to_driver(call);
    return true;
  }
  /// The same for a call that takes no place in the driver's queue, or cannot wait for one.
  template <class Call>
  void submit_uncounted(Call call) const {
    const base::Lock lock(stream.submit_mutex);
    hand_to_driver(call);
  }

  /// Waits until the driver's queue has room for an operation.
  void wait_for_room() const;
  /// Waits until it has room for `pairs` copies with their host functions.
  void wait_for_room_for_copies(size_t pairs) const;
  void wait_for_room_for_call() const;

  /// The work is queued and will run, so a failure from here on goes to the error handler: a caller
  /// that got it would submit the work again, or free what it uses.
  void finish() noexcept {
    if (traits_ != 0 || kind_ == kLoan) [[unlikely]]
      conclude();
  }

  Stream& stream;
  void* native;                      // where the work goes
  std::shared_ptr<Capture> capture;  // that takes it, if any
  Wait* limit = nullptr;             // of its waits for room

  // For the observer.
  const char* label;
  uint64_t record_made = 0, record_awaited = 0;  // each names a record, or is 0

 private:
  void prepare();
  template <class Call>
  void hand_to_driver(Call& call) const RILL_REQUIRES(stream.submit_mutex) {
    struct Flag {
      ~Flag() { flag.store(false, std::memory_order_relaxed); }
      std::atomic<bool>& flag;
    } const flag{stream.is_getting_work};
    stream.is_getting_work.store(true, std::memory_order_relaxed);
    if (!stream.listed_as_busy.load(std::memory_order_relaxed)) [[unlikely]]
      stream.context.streams->list_as_busy(stream);
    stream.timeline.mark_dirty();
    call();
  }
  void conclude() noexcept;
  NullUse null_use() const;
  template <class HasRoom>
  void wait_until(HasRoom has_room) const;

  const Kind kind_;
  uint32_t traits_;
  EventPtr span_start_;
};

}  // namespace rill::core
