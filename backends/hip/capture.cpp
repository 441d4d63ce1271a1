// The runtime's own handling of events in a capture cannot be used:
//  - 5.2 never takes a forked stream out of the capture.
//  - 6.0 to 6.3 crash at the end of a capture in which a fork waited for its own fork.
//  - 6.0 refuses a node that depends twice on another.
//  - A failed end leaves every stream capturing.
// So a captured event is kept here as the nodes that it stands for, and a wait adds those nodes to
// the stream's dependencies. Where forks never end, a fork captures on its own instead, and each
// piece joins its origin's chain as a child graph.
#include "backends/hip/capture.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <thread>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "backends/hip/topology.hpp"
#include "base/immortal.hpp"
#include "base/mutex.hpp"

namespace rill::backends::rocm {
namespace {

std::atomic<bool> empty_fill_is_refused{false};

/// A stream. The per-thread handle is another one for each thread and device.
struct Name {
  Name() = default;
  explicit Name(Handle stream) : handle(stream) {
    if (stream != RILL_PER_THREAD_STREAM) return;
    thread = std::this_thread::get_id();
    api.hipGetDevice(&device);
  }
  bool operator==(const Name&) const = default;
  bool operator<(const Name& other) const {
    return std::tie(handle, thread, device) < std::tie(other.handle, other.thread, other.device);
  }
  /// Whether the handle means this stream to the calling thread.
  bool usable() const { return *this == Name(handle); }

  Handle handle = nullptr;
  std::thread::id thread;
  int device = 0;
};

/// Where a stream stands in its capture.
struct Frontier {
  Name stream;
  int status = 0;
  unsigned long long id = 0;
  Handle graph = nullptr;
  std::vector<Handle> nodes;  // sorted, each once
};

struct State {
  base::Mutex mutex{base::Rank::backend_capture};
  std::unordered_map<Handle, Frontier> events RILL_GUARDED_BY(mutex);
  std::map<Name, Frontier> origins
      RILL_GUARDED_BY(mutex);                           // of the forks that capture on their own
  std::map<Name, Handle> begun RILL_GUARDED_BY(mutex);  // the graph of each capture that rill began
};

State& state() { return base::immortal<State>(); }

int read_frontier(Handle stream, Frontier& frontier) {
  const Handle* nodes = nullptr;
  size_t count = 0;
  frontier.stream = Name(stream);
  if (const int code = api.hipStreamGetCaptureInfo_v2(stream, &frontier.status, &frontier.id,
                                                      &frontier.graph, &nodes, &count))
    return code;
  if (frontier.status != kCaptureActive) return 0;
  frontier.nodes.assign(nodes, nodes + count);
  std::sort(frontier.nodes.begin(), frontier.nodes.end());
  frontier.nodes.erase(std::unique(frontier.nodes.begin(), frontier.nodes.end()),
                       frontier.nodes.end());
  return 0;
}

int read_active_frontier(Handle stream, Frontier& frontier) {
  if (const int code = read_frontier(stream, frontier)) return code;
  return frontier.status == kCaptureActive ? 0 : kCaptureInvalidated;
}

int set_frontier(Handle stream, std::vector<Handle> nodes) {
  return api.hipStreamUpdateCaptureDependencies(stream, nodes.data(), nodes.size(),
                                                kSetDependencies);
}

/// Appends the node that `add` makes to the stream's capture.
template <class Add, class... Parameters>
int append(Handle stream, Add add, Parameters... parameters) {
  Frontier frontier;
  Handle node = nullptr;
  int code = read_active_frontier(stream, frontier);
  if (!code)
    code = add(&node, frontier.graph, frontier.nodes.data(), frontier.nodes.size(), parameters...);
  return code ? code : api.hipStreamUpdateCaptureDependencies(stream, &node, 1, kSetDependencies);
}

/// Ends a fork's own capture. Says whether that dropped any work.
bool end_piece(Handle fork) {
  Handle piece = nullptr;
  if (api.hipStreamEndCapture(fork, &piece) != 0) return true;
  const bool dropped = node_count(piece) > 0;
  api.hipGraphDestroy(piece);
  return dropped;
}

/// Moves what a fork has captured on its own to the end of its origin's chain.
int hand_in_piece(Handle fork, Handle origin) {
  Handle piece = nullptr;
  if (const int code = api.hipStreamEndCapture(fork, &piece)) return code;
  const int restarted = api.hipStreamBeginCapture(fork, kCaptureRelaxed);
  const int code = capture_graph(origin, piece);
  api.hipGraphDestroy(piece);
  return code ? code : restarted;
}

/// The stream whose chain takes this stream's work.
Name chain_of(Handle stream) RILL_REQUIRES(state().mutex) {
  const auto fork = state().origins.find(Name(stream));
  return fork == state().origins.end() ? Name(stream) : fork->second.stream;
}

int fork_from(const Frontier& source, Handle stream) RILL_REQUIRES(state().mutex) {
  if (!source.stream.usable()) return kCaptureWrongThread;
  if (api.forks_never_end) {
    state().origins[Name(stream)] = source;
    const int code = api.hipStreamBeginCapture(stream, kCaptureRelaxed);
    if (code) state().origins.erase(Name(stream));
    return code;
  }
  Handle event = nullptr;
  if (const int code = api.hipEventCreateWithFlags(&event, kDisableTiming)) return code;
  int code = api.hipEventRecord(event, source.stream.handle);
  if (!code) code = api.hipStreamWaitEvent(stream, event, 0);
  api.hipEventDestroy(event);
  return code ? code : set_frontier(stream, source.nodes);
}

/// An invalidated stream, and its forks, recover only by a capture that succeeds.
void recover(Handle stream, Handle abandoned) {
  Handle graph = nullptr;
  api.hipStreamEndCapture(stream, &graph);
  if (is_capturing(stream) && api.hipStreamBeginCapture(stream, kCaptureRelaxed) == 0) {
    api.hipStreamUpdateCaptureDependencies(stream, nullptr, 0, kSetDependencies);
    if (api.hipStreamEndCapture(stream, &graph) == 0) api.hipGraphDestroy(graph);
    if (!api.failed_end_frees_graph) api.hipGraphDestroy(abandoned);
  }
}

/// Joins every loose end, so that the runtime accepts the capture. Says whether there were any.
int tie_up(const Frontier& frontier, bool& loose) {
  std::vector<Handle> leaves;
  if (const int code = find_leaves(frontier.graph, leaves)) return code;
  loose = std::any_of(leaves.begin(), leaves.end(), [&](Handle leaf) {
    return !std::binary_search(frontier.nodes.begin(), frontier.nodes.end(), leaf);
  });
  if (const int code = set_frontier(frontier.stream.handle, leaves)) return code;
  // 5.2 counts a join with no work behind it as unjoined.
  return leaves.size() > 1 && api.forks_never_end
             ? append(frontier.stream.handle, api.hipGraphAddEmptyNode)
             : 0;
}

}  // namespace

void try_empty_fill(void* context, Handle new_stream) {
  static std::atomic<bool> has_tried{false};
  if (!api.failed_end_frees_graph || has_tried.exchange(true)) return;
  const auto attempt = [&] {
    Handle graph = nullptr;
    if (api.probe_fill(nullptr, 0, 0, new_stream) != 0 ||
        api.hipStreamBeginCapture(new_stream, kCaptureRelaxed) != 0)
      return 0;
    const bool is_refused = api.probe_fill(nullptr, 0, 0, new_stream) != 0;
    if (api.hipStreamEndCapture(new_stream, &graph) == 0 && api.hipGraphDestroy(graph) == 0)
      empty_fill_is_refused = is_refused;
    return 0;
  };
  // On a thread of its own, so that the caller's last error stays.
  on_other_thread([&] { return on_device(context, attempt); });
}

bool is_capturing(Handle stream) {
  if (!stream) return false;
  // Each quick probe may raise an error.
  if (has_unread_error() || (api.failed_end_frees_graph && !empty_fill_is_refused)) {
    int status = 0;
    api.hipStreamGetCaptureInfo_v2(stream, &status, nullptr, nullptr, nullptr, nullptr);
    return status != 0;
  }
  // Only a capture refuses an empty fill, and reads no graph for that. HIP 7 would leak a node for
  // an empty copy.
  const bool capturing =
      api.failed_end_frees_graph
          ? api.probe_fill(nullptr, 0, 0, stream) != 0
          : api.hipStreamUpdateCaptureDependencies(stream, nullptr, 0, kAddDependencies) == 0;
  forget_error();
  return capturing;
}

int capture_begin(Handle stream, int mode) {
  const base::Lock lock(state().mutex);
  Handle& graph = state().begun[Name(stream)];
  int status = 0;
  if (const int code = api.hipStreamBeginCapture(stream, mode)) return code;
  return api.hipStreamGetCaptureInfo_v2(stream, &status, nullptr, &graph, nullptr, nullptr);
}

int capture_end(Handle stream, Handle* graph) {
  const base::Lock lock(state().mutex);
  const auto begun = state().begun.extract(Name(stream));
  bool dropped = false, loose = false;
  std::erase_if(state().origins, [&](const auto& fork) {
    if (fork.second.stream != Name(stream)) return false;
    dropped |= end_piece(fork.first.handle);
    return true;
  });

  Frontier frontier;
  if (const int code = read_frontier(stream, frontier)) return code;
  if (frontier.status == kStatusInvalidated) {
    recover(stream, begun ? begun.mapped() : nullptr);
    return kCaptureInvalidated;
  }
  if (const int code = frontier.status == kCaptureActive ? tie_up(frontier, loose) : 0) return code;
  if (const int code = api.hipStreamEndCapture(stream, graph)) return code;
  if (!dropped && !loose) return 0;
  api.hipGraphDestroy(*graph);
  return kCaptureUnjoined;
}

int capture_info(Handle stream, rill_capture_status* status, uint64_t* id, Handle* graph) {
  Frontier frontier;
  const base::Lock lock(state().mutex);
  const auto fork = state().origins.find(Name(stream));
  const Name chain = chain_of(stream);
  if (!chain.usable()) return kCaptureWrongThread;
  int code = read_frontier(chain.handle, frontier);
  // A capture that rill did not begin ends unseen, so its forks leave it only now.
  if (fork != state().origins.end() && (code || frontier.id != fork->second.id)) {
    end_piece(stream);
    state().origins.erase(fork);
    frontier = {};
    code = 0;
  }
  *status = static_cast<rill_capture_status>(frontier.status);
  *id = frontier.id;
  *graph = frontier.graph;
  return code;
}

int capture_record(Handle event, Handle stream) {
  const base::Lock lock(state().mutex);
  Handle chain = chain_of(stream).handle;
  if (const int code = chain == stream ? 0 : hand_in_piece(stream, chain)) return code;
  return read_active_frontier(chain, state().events[event]);
}

int capture_wait(Handle stream, Handle event) {
  const base::Lock lock(state().mutex);
  const auto recorded = state().events.find(event);
  if (recorded == state().events.end()) return kInvalidHandle;
  const Frontier& source = recorded->second;
  if (!is_capturing(stream)) return fork_from(source, stream);

  Frontier own;
  if (const int code = read_active_frontier(chain_of(stream).handle, own)) return code;
  if (api.forks_never_end && own.stream == source.stream) return 0;  // the chain has the order
  std::vector<Handle> added;
  std::set_difference(source.nodes.begin(), source.nodes.end(), own.nodes.begin(), own.nodes.end(),
                      std::back_inserter(added));
  return api.hipStreamUpdateCaptureDependencies(own.stream.handle, added.data(), added.size(),
                                                kAddDependencies);
}

int capture_graph(Handle stream, Handle graph) {
  if (node_count(graph) == 0) return 0;  // the runtime crashes on an empty child
  // A child's branches are not joined before the parent goes on (seen up to 6.3.3).
  return with_chain(graph, [stream](Handle chain) {
    return append(stream, api.hipGraphAddChildGraphNode, chain);
  });
}

int capture_node(Handle stream, Handle* node) {
  Frontier frontier;
  const base::Lock lock(state().mutex);
  const int code = read_frontier(stream, frontier);
  *node =
      frontier.nodes.size() == 1 && chain_of(stream).handle == stream ? frontier.nodes[0] : nullptr;
  return code;
}

int capture_external_record(Handle event, Handle stream) {
  return append(stream, api.hipGraphAddEventRecordNode, event);
}

int capture_external_wait(Handle stream, Handle event) {
  return append(stream, api.hipGraphAddEventWaitNode, event);
}

int capture_kernel(Handle stream, const KernelNode& kernel) {
  return append(stream, api.hipGraphAddKernelNode, &kernel);
}

int capture_host_function(Handle stream, HostNode call) {
  return append(stream, api.hipGraphAddHostNode, &call);
}

void forget_captured_event(Handle event) {
  const base::Lock lock(state().mutex);
  state().events.erase(event);
}

}  // namespace rill::backends::rocm
