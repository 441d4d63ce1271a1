// Stream captures, whether rill began them or came upon them.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "src/capture/graph_resources.hpp"
#include "src/stream/stream_set.hpp"

namespace rill::core {

class Capture : public std::enable_shared_from_this<Capture> {
 public:
  Capture(Context& context, bool own);
  ~Capture();

  /// What the graph will own. For a foreign capture, the first call ties that to the native graph.
  std::shared_ptr<GraphResources> resources();
  std::shared_ptr<GraphResources> resources_if_any();
  void set_resources(const std::shared_ptr<GraphResources>& resources);
  /// Takes a dropped event that the driver's capture still refers to. Destroying it, or recording
  /// it on another thread, would change the capture's own lists, which have no lock.
  bool keep_until_over(Event& event) noexcept;

  Context& context;
  const bool own;  // rill began it, and will end it
  const uint64_t id;
  uint64_t native_id = 0;
  void* native_graph = nullptr;

  // Of an own capture.
  std::atomic<bool> open{false};
  rill_capture_mode mode = RILL_CAPTURE_THIS_THREAD;
  std::vector<StreamPtr> streams;  // the origin first
  std::shared_ptr<GraphResources> owned;

 private:
  // A buffer may be dropped on any thread while its stream captures.
  base::Mutex creating_{base::Rank::capture_resources};
  base::Mutex mutex_;
  std::weak_ptr<GraphResources> resources_ RILL_GUARDED_BY(mutex_);
};

/// Whether a captured record of the event goes into its native handle.
inline bool records_natively(const Event& event) {
  return event.load() == Event::State::shared || !event.context.ops.capture_record;
}

/// A context's captures, and the resources that only native graphs refer to.
class CaptureRegistry {
 public:
  explicit CaptureRegistry(Context& context) : context_(context) {}

  /// The capture that the driver describes so.
  std::shared_ptr<Capture> find(uint64_t native_id, void* native_graph);
  void forget(const Capture& capture) noexcept;

  void enter(Stream& stream, std::shared_ptr<Capture> capture, Stream::Trait trait) noexcept;
  void leave(Stream& stream) noexcept;
  /// What `enter` was last given for the stream, and the thread that called it.
  std::shared_ptr<Capture> capture_of(const Stream& stream);
  std::thread::id thread_of(const Stream& stream);
  std::vector<StreamPtr> captured_by_this_thread();
  /// Fails if work on the null stream now would miss this thread's capture, or break any.
  void check_null_stream_use();
  /// Whether a stream was capturing when rill last looked at it.
  bool any_capturing() const { return capturing_count_ > 0; }

  /// Makes `resources` last as long as the native graph and every copy of it.
  void hand_over(const std::shared_ptr<GraphResources>& resources, uint64_t id, void* native_graph);
  /// Where only the program can release a foreign capture's memory, this fails once earlier graphs
  /// keep a quarter of the device. `count_kept_memory` adds to what a capture keeps.
  void check_kept_memory(const Capture& capture);
  void count_kept_memory(const Capture& capture, size_t bytes);
  /// Where the driver cannot tell when a native graph has gone, the program does.
  void forget_native_graphs(uint64_t id);

  /// Notes orders that a native graph, and so any adopted one, may depend on.
  void expose(const LaunchOrders& orders);
  LaunchOrders exposed();
  /// The one order of all scratch in foreign captures.
  std::shared_ptr<LaunchOrder> foreign_order();

  std::atomic<size_t> live_graphs{0};

 private:
  using Orders = std::set<std::weak_ptr<LaunchOrder>, std::owner_less<>>;

  Context& context_;
  std::atomic<size_t> capturing_count_{0};
  base::Mutex mutex_{base::Rank::capture_registry};
  // By the driver's id.
  std::unordered_map<uint64_t, std::weak_ptr<Capture>> foreign_ RILL_GUARDED_BY(mutex_);
  base::List<Stream, &Stream::capture_link_> capturing_ RILL_GUARDED_BY(mutex_);
  struct Kept {
    std::shared_ptr<GraphResources> resources;
    size_t bytes = 0;
  };
  std::map<uint64_t, Kept> kept_ RILL_GUARDED_BY(mutex_);
  size_t kept_bytes_ RILL_GUARDED_BY(mutex_) = 0;
  Orders exposed_ RILL_GUARDED_BY(mutex_);
  size_t exposed_after_pruning_ RILL_GUARDED_BY(mutex_) = 0;
  std::weak_ptr<LaunchOrder> foreign_order_ RILL_GUARDED_BY(mutex_);
};

}  // namespace rill::core
