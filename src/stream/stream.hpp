// A stream: its native handle, what kind it is, and the parts that keep its state.
#pragma once

#include <memory>
#include <string>
#include <thread>

#include "base/null_order.hpp"
#include "src/stream/observer.hpp"
#include "src/stream/proxies.hpp"
#include "src/stream/queue_room.hpp"
#include "src/timeline/owner.hpp"

struct rill_stream {};

namespace rill::core {

/// What is public is constant, or a part that guards its own state. lifetime.cpp makes and ends it.
class Stream : public rill_stream, public TimelineOwner {
 public:
  /// A stream with none of `kNeedsCare` takes the shortest path everywhere.
  enum Trait : uint32_t {
    kEmulatedOrder = 1 << 0,  // see null_order.hpp
    kNull = 1 << 1,
    kPerThread = 1 << 2,  // the handle that stands for each thread's own stream
    kThreadBound =
        1 << 3,            // one thread's own stream, which only that thread can name to the driver
    kShared = 1 << 4,      // other code has the native handle for good, and may capture it
    kWasLent = 1 << 5,     // a borrower may have kept the native handle, as cuBLAS does
    kProxied = 1 << 6,     // each record gets a proxy event. See proxies.hpp
    kOwnCapture = 1 << 7,  // in a capture that rill will end
    kSeenCapture = 1 << 8,  // was in other code's capture when rill last looked
    kObserved = 1 << 9,
    kClosed = 1 << 10,    // the program has destroyed its handle
    kDetached = 1 << 11,  // closed, and rill submits nothing more, not even a marker
    kLost = 1 << 12,      // detached, and there may be work behind its last marker
    kOneLoan = 1 << 13,
    kLent = ~(kOneLoan - 1),  // these bits count the open loans

    kHiddenWork = kShared | kWasLent,  // may have work that rill did not see
    kCapturing = kOwnCapture | kSeenCapture,
    kMayCapture = kShared | kLent | kCapturing,
    kNeedsCare = ~kWasLent,
  };
  enum class Ownership : uint8_t { owned, borrowed, helper };

  /// The stream's part in the null stream's order, which guards it.
  struct EmulatedMember : base::NullOrderMember {
    explicit EmulatedMember(Stream& owner) : NullOrderMember{owner.native}, owner(owner) {}
    Stream& owner;
  };

  Stream(Context& context, void* native, uint32_t traits, Ownership ownership,
         const rill_stream_options& options, std::unique_ptr<StreamObserver> observer,
         ProxyStreams& proxy_streams);
  ~Stream() override { delete memory(); }
  /// What rill_stream_destroy does.
  virtual void close() noexcept = 0;

  uint32_t traits() const { return traits_.load(std::memory_order_acquire); }
  bool has(uint32_t any) const { return traits() & any; }
  void set(uint32_t traits) { traits_.fetch_or(traits); }
  void unset(uint32_t traits) { traits_.fetch_and(~traits); }
  void count_loan(int change) { traits_.fetch_add(change * kOneLoan); }

  /// Whether the vendor orders the stream with the null stream, or may do so.
  bool is_blocking() const {
    return ordering == RILL_ORDERING_LEGACY || ordering == RILL_ORDERING_VENDOR;
  }

  /// A position that is completed once the work so far has finished. Calls no driver.
  uint64_t position() const {
    const uint32_t now = traits();
    return timeline.position((now & (kHiddenWork | kNull)) &&
                             !(now & (kOwnCapture | kDetached | kThreadBound)));
  }
  /// How far the stream is known to have got. UINT64_MAX if it will never run anything again.
  uint64_t passed() const;
  /// Whether `retire` may have anything to do.
  bool may_retire() const {
    return !releases.idle() || memory() || timeline.oldest_marker() <= timeline.completed() ||
           context.dead();
  }
  /// Whether `pairs` more copies with their host functions fit before the driver would block.
  bool has_room_for(size_t pairs);

  /// Whether the calling thread may place a marker.
  bool takes_markers() const {
    return !has(kOwnCapture | kDetached) &&
           (!has(kThreadBound) || creator_ == std::this_thread::get_id());
  }
  /// Asks the driver which capture the stream is in. Returns 0 if it is in none.
  uint64_t probe_capture();
  /// Whether the driver has no unfinished work of the stream's. False for a capturing stream.
  bool is_idle_in_driver(const Relaxed& relaxed);
  [[noreturn]] void time_out(const Wait& wait) const;
  /// Fails because the stream is capturing.
  [[noreturn]] void fail_capturing() const;

  /// Calls `function` while no other thread submits, records or begins a capture.
  template <class Function>
  void exclusively(Function function) {
    const base::Lock lock(submit_mutex);
    function();
  }
  /// The same, or returns false if another thread is in the driver with this stream.
  template <class Function>
  bool try_exclusively(Function function) {
    if (!submit_mutex.try_lock_briefly()) return false;
    const base::Lock lock(submit_mutex, std::adopt_lock);
    function();
    return true;
  }

  /// Null until the memory layer attaches its part.
  StreamMemory* memory() const { return memory_.load(std::memory_order_acquire); }
  /// Returns the part that was attached first.
  StreamMemory& attach(std::unique_ptr<StreamMemory> memory);

  /// With many streams, each is out of the cache when its turn comes. So while the driver is busy
  /// with a launch, this fetches what a record would read next, and what a launch reads of the
  /// stream that was created next: programs mostly use their streams in that order.
  void prefetch() const {
    const auto address = [](const void* pointer) { return static_cast<const char*>(pointer); };
    const char *self = address(this), *next = address(successor_.load(std::memory_order_relaxed));
    if (!next) return;
    for (const char* part : {self, address(&releases), address(&native)}) {
      __builtin_prefetch(next + (part - self), 1);
      __builtin_prefetch(next + (part - self) + 63, 1);
    }
    for (const char* part : {self + 128, self + 192, address(&spares)}) __builtin_prefetch(part, 1);
    const Record* marker = timeline.reusable_marker();
    for (const char* event :
         {address(last_event.load(std::memory_order_relaxed)), marker ? address(marker) : self}) {
      __builtin_prefetch(event, 1);
      __builtin_prefetch(event + sizeof(Event) - 1, 1);
    }
  }

  // All that a launch or a record reads comes first, so that it takes few cache lines.
  void* const native;

 private:
  std::atomic<uint32_t> traits_;

 public:
  std::atomic<bool> is_getting_work{false};  // a thread is handing the driver work right now
  std::atomic<bool> listed_as_busy{false};   // see StreamSet::busy
  std::atomic<uint8_t> short_waits{0};       // in a row. See WaitHistory
  const Ownership ownership;
  /// Held over every call that gives the stream work or a record. Such a call blocks while the
  /// driver's queue is full. So a thread that must not block only tries this lock, and asks the
  /// next submitter for help with `request_marker`.
  base::Mutex submit_mutex{base::Rank::submit};
  std::atomic<const void*> last_event{this};  // only prefetched, so it may dangle

 private:
  std::atomic<const void*> successor_{nullptr};  // only prefetched, so it may dangle
  std::atomic<StreamMemory*> memory_{nullptr};   // owned

 public:
  QueueRoom room;
  SpareEvents spares;
  EmulatedMember order_member{*this};
  const std::unique_ptr<Proxies> proxies;  // null unless the backend needs them
  const std::unique_ptr<StreamObserver> observer;

  const uint64_t id;
  const std::string name;
  const rill_ordering ordering;
  const int priority;

 private:
  friend class CaptureRegistry;
  friend class StreamSet;

  const std::thread::id creator_ = std::this_thread::get_id();
  base::Link<Stream> set_link_, busy_link_;  // guarded by the StreamSet

  // Guarded by the CaptureRegistry.
  std::shared_ptr<Capture> capture_;
  std::thread::id capture_thread_;  // the thread that brought the stream into its capture
  base::Link<Stream> capture_link_;
};

using StreamPtr = base::Counted<Stream>;

struct CloseStream {
  void operator()(Stream* stream) const noexcept { stream->close(); }
};
/// What a program's handle is.
using StreamHandle = std::unique_ptr<Stream, CloseStream>;

/// A place in a stream. With no stream, it counts as finished.
struct Position {
  bool is_pending() const { return stream && sequence > stream->timeline.completed(); }

  StreamPtr stream;
  uint64_t sequence = 0;
};

/// The stream on which the event was last recorded, or null.
inline Stream* stream_of(const Event& event) { return static_cast<Stream*>(event.owner); }

/// Never 0, and never the same twice.
uint64_t new_id();

}  // namespace rill::core
