// The host backend's streams: ordered queues that hold a thread only while they run something.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <variant>

#include "backends/host/pool.hpp"
#include "base/call_gate.hpp"
#include "base/mutex.hpp"
#include "base/ring.hpp"
#include "base/thread_sanitizer.hpp"

namespace rill::backends::cpu {

class Stream;
struct Capture;

/// A kernel, copy, fill or host function. False means a fault.
using Work = std::function<bool()>;

/// The first `count` operations of a stream.
struct Point {
  std::shared_ptr<Stream> stream;
  uint64_t count = 0;

  bool passed() const;
};

/// From the first failing kernel on, the device skips its work, as a GPU does. Unlike a GPU it
/// cannot stop what is running, so it reports the fault only when all of that has returned.
class Fault {
 public:
  void run_or_skip(const Work& work) {
    running_.pass([&] {
      if (!work()) running_.close();
    });
  }
  bool happened() const { return running_.closed(); }
  bool reportable() const { return running_.drained(); }

 private:
  base::CallGate running_;
};

/// One launch of a graph.
class Launch {
 public:
  virtual ~Launch() = default;
  /// When every node has run, the launch deletes itself and posts `then`.
  virtual void start(Fault& fault, Task& then) = 0;
};
using LaunchPtr = std::unique_ptr<Launch>;

class Stream final : public Task, public std::enable_shared_from_this<Stream> {
 public:
  using Operation = std::variant<Work, Point, LaunchPtr>;

  Stream(Fault& fault, bool blocking, bool urgent)
      : blocking(blocking), fault_(fault), urgent_(urgent) {}

  void enqueue(Operation operation);
  /// Enqueues a wait, unless it would be idle.
  void wait(const Point& point);
  /// For a stream that stands for one node of a launch: it is busy from one call to the other.
  void begin_node() { ++submitted_; }
  void end_node() { complete_one(); }
  uint64_t submitted() const { return submitted_.load(); }
  uint64_t completed() const { return completed_.load(); }
  Point tail() { return {shared_from_this(), submitted()}; }

  const bool blocking;
  const uint64_t id = ++last_id;
  uint64_t drain_until = 0;  // guarded by the device

  // Guarded by the lock in capture.cpp.
  std::atomic<bool> capturing{false};
  std::shared_ptr<Capture> capture;
  std::vector<size_t> frontier;

 private:
  void run() override;
  /// False if the stream has to pause. It is posted again when the operation is over.
  bool start(Operation& operation);
  void complete_one();

  static inline std::atomic<uint64_t> last_id{0};

  Fault& fault_;
  const bool urgent_;
  base::Mutex lock_{base::Rank::backend_stream};
  base::Ring<Operation> queue_ RILL_GUARDED_BY(lock_);
  std::atomic<uint64_t> submitted_{0}, completed_{0};
  // Itself, from the first operation until the queue is empty.
  std::shared_ptr<Stream> active_ RILL_GUARDED_BY(lock_);
  bool paused_ = false;

  // Paused streams that wait for this one, by `awaited_`.
  base::Link<Stream> waiter_link_;
  base::List<Stream, &Stream::waiter_link_> waiters_ RILL_GUARDED_BY(lock_);
  uint64_t awaited_ = 0;
};

inline bool Point::passed() const { return !stream || stream->completed() >= count; }

}  // namespace rill::backends::cpu
