// What a captured graph needs for as long as it, or any copy of it, can run.
#pragma once

#include <memory>
#include <set>
#include <unordered_set>
#include <vector>

#include "base/mutex.hpp"
#include "src/capture/captured_launch.hpp"

namespace rill::core {

/// Launches that hold the same order never overlap.
struct LaunchOrder {
  base::Mutex mutex{base::Rank::launch_order};  // held over a launch
  Position last RILL_GUARDED_BY(mutex);
};

using LaunchOrders = std::vector<std::shared_ptr<LaunchOrder>>;

/// Adds the orders that `to` lacks. It stays sorted, which is the order to lock in.
void merge(LaunchOrders& to, const LaunchOrders& from);

/// Each from its first byte's address to the one after its last.
using AddressRanges = std::set<std::pair<uintptr_t, uintptr_t>>;

/// Shared by the capture, rill's graphs and the driver's user objects. The last owner may be a
/// driver thread, so the contents are released through `defer`.
class GraphResources final : PendingRelease {
 public:
  static std::shared_ptr<GraphResources> create(Context& context, std::shared_ptr<Capture> capture);

  void keep(const std::shared_ptr<void>& object);
  /// Cannot fail. The item is released with the rest.
  void keep(std::unique_ptr<PendingRelease> item) noexcept;
  void keep(Event& dropped) noexcept;
  bool empty();
  /// Lets go of what only the capture needed.
  void end_capture() noexcept;

  /// What the memory layer keeps for the length of the capture.
  struct CaptureMemory {
    virtual ~CaptureMemory() = default;
    virtual void end_capture() noexcept = 0;
  };

  // Only the capturing thread changes these.
  std::unique_ptr<CaptureMemory> memory;
  LaunchOrders orders;
  std::shared_ptr<LaunchOrder> scratch_order;
  std::vector<std::pair<LaunchOrder*, EventPtr>> nested;  // where each order was last nested
  AddressRanges host_writes;                              // see HostWrite
  bool has_host_functions = false;
  bool has_priorities = false;  // its streams' differ

  /// One operation of a capture that rill began.
  struct Note {
    void* node;  // in the captured graph. Null if that is not known
    const char *label, *stream;
  };
  /// Call the first before the driver is given the operation, and the second if it has taken it.
  void begin_note(const Stream& stream, const char* label);
  void end_note(const Stream& stream) noexcept;
  std::vector<Note> notes;

  /// The latest launch has its claims to itself, in case it gets a handle. This makes it any other.
  void forget_latest_launch();
  CapturedLaunch latest_launch;  // none if it has no stream
  CapturedLaunches launches;     // with handles. The graph takes them over

 private:
  GraphResources(Context& context, std::shared_ptr<Capture> capture)
      : context_(context), capture_(std::move(capture)) {}
  void release() noexcept override;

  const char* intern(const char* text);

  Context& context_;
  std::set<std::string, std::less<>> texts_;
  const std::shared_ptr<Capture> capture_;  // so that a later handle finds these resources again
  base::Mutex mutex_{base::Rank::container};
  std::unordered_set<std::shared_ptr<void>> objects_ RILL_GUARDED_BY(mutex_);
  PendingReleases releases_ RILL_GUARDED_BY(mutex_);
  RecordStack<Event> events_ RILL_GUARDED_BY(mutex_);
};

}  // namespace rill::core
