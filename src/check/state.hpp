// All that the checker knows. One lock guards it, and nothing in it refers to the rest of rill but
// by address.
#pragma once

#include <deque>
#include <set>
#include <thread>
#include <unordered_map>
#include <unordered_set>

#include "base/immortal.hpp"
#include "src/capture/capture.hpp"
#include "src/check/check.hpp"
#include "src/check/history.hpp"
#include "src/stream/lifetime.hpp"

namespace rill::core::checker {

/// A native stream, whichever handles it has.
struct Queue {
  Cursor cursor;
  std::string name;  // of a handle of rill's, if it has had one
  bool is_closed = false;
  bool is_exposed = false;  // other code has, or had, the native handle
};
using QueuePtr = std::shared_ptr<Queue>;

struct Device {
  std::unordered_map<uintptr_t, QueuePtr> queues;
  size_t prune_at = 64;
  Clock of_closed_streams;
  Clock of_null_stream, of_streams_ordered_with_it;
  /// Launches of graphs that rill cannot see into may share scratch.
  const std::shared_ptr<Clock> native_graph_order = std::make_shared<Clock>();
};

struct EventState {
  Clock clock;           // of its latest record
  uint64_t capture = 0;  // the capture that this clock belongs to, if any
  bool is_exported = false;
  bool is_recorded_by_graphs = false;  // which the checker cannot see into
};

inline constexpr std::string_view kBuffer = "buffer", kScratch = "scratch",
                                  kRawAllocation = "allocation";

/// A buffer, scratch, or what the program has allocated from the driver.
struct Allocation {
  const Context& context;
  const uintptr_t begin;
  const size_t bytes;
  const rill_memory_kind kind;
  const std::string_view noun;
  const std::shared_ptr<const Operation> creation;
  std::shared_ptr<const Operation> drop{};
  uint64_t drop_number = 0;

  /// Of one in a stream's order: the streams that its next reuse waits for.
  std::unordered_set<QueuePtr> users{};
  /// Its last owner's work comes before each of these. Empty once that is known to have finished.
  std::vector<Epoch> gates{};
  bool is_captures_own = false;  // it was made in a capture
  bool is_in_graph = false;
  bool is_replaced = false;    // by another at its address
  bool has_own_pages = false;  // see host_guard.hpp
  History history{};
};
using AllocationPtr = std::shared_ptr<Allocation>;

struct Access {
  Region region;
  rill_access mode;
  /// Which argument of a launch it is, or kDeclared. A patch of that ends the access.
  size_t argument = SIZE_MAX;
  AllocationPtr allocation{};     // null for memory that is not rill's
  bool awaits_transfers = false;  // see `copying`
  Certainty certainty = Certainty::kExact;
  std::shared_ptr<const Changes> changes{};
  /// A kernel was given this memory, and is presumed to read it unless it is seen to change it.
  bool is_watched = false;
  bool is_pageable_argument = false;  // so a snapshot waits for the kernel, as for a transfer

  static constexpr size_t kDeclared = SIZE_MAX - 1;
};
using Accesses = std::vector<Access>;

/// What the checker knows of a graph. Its clocks have lanes of their own, for which each launch
/// substitutes real ones.
struct Plan {
  struct Node {
    Clock clock;
    Epoch epoch;
    std::shared_ptr<const Operation> operation{};
    Accesses accesses{};
    std::shared_ptr<EventState> recorded{}, awaited{};  // an external event
    rill_launch_handle handle{};
  };

  std::vector<Node> nodes;
  size_t kernels = 0, unseen_operations = 0;
  /// Each is the end of the latest launch of any graph that shares some scratch.
  std::set<std::shared_ptr<Clock>> orders;
  /// Each is the end of all launches of the graphs that keep some capture's objects.
  std::set<std::shared_ptr<Clock>> launches;
};

/// A capture that rill began.
struct OpenCapture {
  std::weak_ptr<Capture> capture;
  Plan plan;
  std::unordered_map<QueuePtr, Cursor> branches;
  std::unordered_map<const Clock*, Clock> nested;  // the ends of nested graphs, by their orders
  std::shared_ptr<Clock> scratch_order;
  const std::shared_ptr<Clock> launches = std::make_shared<Clock>();
  size_t latest_launch = SIZE_MAX;  // its node, if it has one
};

struct GraphState {
  std::shared_ptr<const Plan> plan;
  Clock latest_launch;
};

/// What a thread has given to rill_declare_launch.
struct NextLaunch {
  Accesses declared;
  uintptr_t declared_on = 0;  // the stream's key
};

struct Finding {
  Actor first, second;
  const char *first_does, *second_does;
  Interval bytes;
  AllocationPtr allocation;
  bool is_certain = true;
};

/// For the summary.
struct Totals {
  std::atomic<size_t> kernels{0}, transfers{0}, unseen_operations{0};
};
inline constinit Totals totals;

struct State {
  base::Mutex mutex{base::Rank::checker};
  std::unordered_map<const Context*, Device> devices;
  /// Whether the drop-in tells of raw calls, so that no order has to be assumed for them.
  bool sees_raw_calls = false;
  std::unordered_map<const void*, std::shared_ptr<EventState>> native_events;
  std::unordered_map<const Event*, std::shared_ptr<EventState>> events;
  std::unordered_map<uint64_t, std::shared_ptr<OpenCapture>> captures;
  std::unordered_map<const Graph*, GraphState> graphs;
  std::unordered_map<const rill_module*, std::map<uintptr_t, size_t>> variables;  // their bytes
  std::unordered_map<std::thread::id, NextLaunch> next_launches;

  std::map<uintptr_t, AllocationPtr> allocations;  // by address; dropped ones too, for a while
  std::deque<AllocationPtr> dropped;               // the oldest first
  uint64_t drops = 0;
  History other_memory;
  /// The latest copies and fills, which a copy that reads its source at once waits for.
  std::deque<std::pair<Region, std::shared_ptr<Step>>> transfer_steps;
};

/// The way to the state, which holds its lock.
class Locked {
 public:
  State* operator->() const { return &state_; }

 private:
  State& state_ = base::immortal<State>();
  const base::Lock lock_{state_.mutex};
};

// ---- order.cpp

/// A native stream, and how it is ordered with the null stream.
struct StreamKey {
  StreamKey(const Stream& stream);
  /// For a raw stream that is neither of the default streams.
  StreamKey(Context& context, void* native, bool is_blocking);

  Context& context;
  uintptr_t key;
  bool is_null = false, is_blocking = false;
  bool is_exposed = true;
  std::string name;  // empty for a raw stream
};

/// A stream, and the capture that it is in. Finding that may call the driver, so make it unlocked.
struct Target : StreamKey {
  explicit Target(Stream& handle);
  /// For a raw call outside a capture.
  Target(const StreamKey& key, void* native);

  bool is_in_foreign_capture() const { return capture && !capture->own; }
  std::shared_ptr<const Operation> operation(std::string name,
                                             Operation::Kind kind = Operation::kWork) const;

  Stream* const stream = nullptr;  // null for a raw call
  void* const native;
  const std::shared_ptr<Capture> capture;
};

const QueuePtr& queue_of(const Locked& state, const StreamKey& stream);
void close_queue(const Locked& state, const StreamKey& stream);
/// What a wait for the stream, or for the whole context, covers.
Clock work_of(const Locked& state, const StreamKey& stream);
Clock work_of(const Locked& state, const Context& context);
/// The program has learned that the work has finished.
void learn(const Locked& state, const Clock& work);
/// Null unless the stream is in a capture that rill began.
OpenCapture* capture_of(const Locked& state, const Target& target);
std::shared_ptr<EventState>& state_of(const Locked& state, const Event& event);
Clock latest_record(const Locked& state, const EventState& event);

/// One operation on a stream, or on its branch of a capture, for the length of a scope. The stream
/// must not be in other code's capture.
class Turn {
 public:
  /// A wait may never reach the driver, so it follows no work by the null stream's order.
  enum Kind { kWork, kWait };

  Turn(const Locked& state, const Target& target, Kind kind = kWork);
  ~Turn() noexcept(false);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  const QueuePtr queue;
  OpenCapture* const capture;
  Clock& clock;
  Epoch epoch;

 private:
  Clock* followed_by_ = nullptr;  // the null stream's, or that of the streams ordered with it
};

// ---- accesses.cpp

/// The buffer or scratch at that address, even if it has been dropped. Null for other memory.
AllocationPtr allocation_at(const Locked& state, uintptr_t address);
/// Whether a graph's access to a dropped allocation is to memory that graphs keep.
bool is_kept_for_graphs(const Allocation& allocation);
Accesses accesses_of(std::span<const rill_region> regions);
const char* verb_of(rill_access mode, Certainty certainty);
/// Makes the stream a user of the allocation, as declaring its use does.
void add_user(const Locked& state, const Target& target, Allocation& allocation);
/// One operation on the stream makes these accesses. A transfer and a kernel use their buffers.
void submit(const Target& target, std::string name, Accesses accesses, Operation::Kind kind);
/// Work whose accesses are unknown.
void submit_unseen(const Target& target);
/// Compares an access with those before it. The host's has an epoch with no lane.
void run_access(const Locked& state, const Access& access, const Actor& actor, const Clock& clock,
                const Epoch& epoch);

// ---- allocations.cpp

/// Forgets the allocations that had any of those bytes.
void forget_earlier_owners(const rill_span& span);

// ---- kernels.cpp

/// Adds what a kernel is given through one argument, whose value has those bytes.
void add_given(const Locked& state, Accesses& accesses, size_t argument, const void* value,
               size_t bytes);
/// The same as `launch`.
void run_kernel(const Target& target, const Launch& launch, const std::function<void()>& submit);
/// Calls `submit`, and returns the plan with the accesses that its kernels have made.
Plan run_kernels(const Target& target, const Plan& plan, const std::function<void()>& submit);

// ---- reports.cpp

size_t quarantine_bytes();
/// Keeps it for `report_findings`, unless its two call sites have been seen together.
void add_finding(Finding finding);

}  // namespace rill::core::checker
