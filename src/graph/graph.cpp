// Making, copying, updating and launching graphs.
#include "src/graph/graph.hpp"

#include <algorithm>

#include "src/memory/capture_free_lists.hpp"
#include "src/memory/reclaim.hpp"
#include "src/stream/ordering.hpp"
#include "src/support/process.hpp"
#include "src/timeline/retirement.hpp"
#include "src/work/host_writes.hpp"

namespace rill::core {
namespace {

/// Holds the mutex of each order, which come sorted.
class OrderLocks {
 public:
  explicit OrderLocks(const LaunchOrders& orders) RILL_UNCHECKED : orders_(orders) {
    for (const auto& order : orders_) order->mutex.lock();
  }
  ~OrderLocks() RILL_UNCHECKED {
    for (const auto& order : orders_) order->mutex.unlock();
  }
  OrderLocks(const OrderLocks&) = delete;
  OrderLocks& operator=(const OrderLocks&) = delete;

  Position& last_launch(size_t index) const RILL_UNCHECKED { return orders_[index]->last; }

 private:
  const LaunchOrders& orders_;
};

}  // namespace

struct Graph::Launch final : PendingRelease {
  VersionPtr version;
  std::shared_ptr<Executable> executable;  // a patch may replace the version's
};

std::unique_ptr<Graph> Graph::make(Context& context, std::shared_ptr<GraphResources> resources,
                                   uint64_t capture_id) {
  VersionPtr version = Version::create(context);
  version->resources = std::move(resources);
  version->capture_id = capture_id;
  version->native = std::make_shared<Native>(context);
  return std::unique_ptr<Graph>(new Graph(context, std::move(version)));
}

std::unique_ptr<Graph> Graph::end_capture(Stream& stream) RILL_UNCHECKED {
  // The capture ends even if there is no memory for the graph.
  Captured captured = core::end_capture(stream);
  NativeGraph ended(stream.context);
  ended.value = captured.native_graph;
  std::unique_ptr<Graph> graph = make(stream.context, std::move(captured.resources), captured.id);
  Version& version = *graph->version_;
  std::swap(version.native->value, ended.value);
  version.resources->forget_latest_launch();
  version.launches = std::exchange(version.resources->launches, {});
  for (const GraphResources::Note& note : version.resources->notes)
    version.native->nodes.push_back(note.node);
  return graph;
}

std::unique_ptr<Graph> Graph::adopt(Context& context, void* native) RILL_UNCHECKED {
  context.check_alive();
  if (!context.ops.capture_begin) context.fail(RILL_ERROR_UNSUPPORTED, "the backend has no graphs");
  // It may contain a copy of any graph that has left rill's hands.
  auto resources = GraphResources::create(context, nullptr);
  resources->orders = context.captures->exposed();
  resources->has_host_functions = true;
  std::unique_ptr<Graph> graph = make(context, std::move(resources), 0);
  graph->version_->native->value = native;
  graph->version_->native->exported = true;
  return graph;
}

void Graph::destroy(Graph* graph) noexcept RILL_UNCHECKED {
  if (!may_call_driver()) return delete graph;
  graph->context_.was_reset();  // if so, the native graph is left alone
  const ReleaseScope scope;
  const Position last = std::move(graph->last_);
  delete graph;
  if (last.is_pending()) poll_and_retire(*last.stream);
}

Graph::VersionPtr Graph::copy(bool must_clone) {
  context_.check_alive();
  VersionPtr copy = Version::create(context_);
  copy->native = std::make_shared<Native>(context_);
  const base::Lock lock(mutex_);
  copy->resources = version_->resources;
  copy->capture_id = version_->capture_id;
  copy->launches = version_->launches;
  copy->patch = version_->patch;
  copy->allocations = version_->allocations;
  if (must_clone || version_->native->exported) version_->clone_native(*copy->native, must_clone);
  if (!copy->native->value) copy->native = version_->native;
  return copy;
}

std::unique_ptr<Graph> Graph::clone() {
  return std::unique_ptr<Graph>(new Graph(context_, copy(true)));
}

void Graph::update(Graph& source) {
  if (&source.context_ != &context_)
    fail(RILL_ERROR_WRONG_DEVICE, "the graph belongs to {} but its source to {}", context_.id(),
         source.context_.id());
  const ReleaseScope scope;
  VersionPtr next = source.copy(false);
  const base::Lock lock(mutex_);
  if (&source == this) {
    if (!version_->native->exported) return;
    next->native = version_->native;  // the program's handle stays valid
    next->handed_over = version_->handed_over;
  }
  if (const auto& executable = version_->executable)
    next->use_native([&](void* native) {
      if (!executable->try_update(native, next->resources->has_priorities)) return;
      executable->source.reset();
      next->executable = executable;
    });
  version_.swap(next);
}

void* Graph::share() {
  context_.check_alive();
  auto other = std::make_shared<Native>(context_);  // destroyed outside the lock
  const base::Lock lock(mutex_);
  Version& version = *version_;
  // What the program does to it must not change another graph.
  if (!version.native->exported && version.native.use_count() > 1) {
    version.clone_native(*other, false);
    if (other->value) version.native.swap(other);
  }
  // Native copies would go on using these values after a patch.
  for (const auto& launch : version.launches) version.resources->keep(launch);
  version.use_native([](void*) {});
  if (!version.handed_over && !version.resources->empty()) {
    context_.captures->expose(version.resources->orders);
    version.use_native([&](void* native) {
      context_.captures->hand_over(version.resources, version.capture_id, native);
    });
    version.handed_over = true;
  }
  version.native->exported = true;
  return version.native->value;
}

rill_graph_info Graph::describe() {
  const base::Lock lock(mutex_);
  context_.check_alive();
  rill_graph_info info{.context = &context_, .capture_id = version_->capture_id};
  version_->use_native(
      [&](void* native) { context_.call<&rill_backend::graph_nodes>(native, &info.nodes); });
  return info;
}

void Graph::launch(Stream& stream) {
  if (&stream.context != &context_)
    fail(RILL_ERROR_WRONG_DEVICE, "the graph belongs to {} but the stream belongs to {}",
         context_.id(), stream.context.id());
  Submission::run(stream, Submission::kWork, "graph", [&](Submission& submission) {
    if (submission.capture) {
      const base::Lock lock(mutex_);
      return nest(submission);
    }
    auto launch = std::make_unique<Launch>();
    std::unique_ptr<HostWrite> write;
    const auto attempt = [&] {
      write.reset();
      const base::Lock lock(mutex_);
      if (!version_->resources->host_writes.empty())
        write = std::make_unique<HostWrite>(submission.stream, version_->resources);
      return try_run(submission, *launch);
    };
    while (!with_room(context_, attempt)) submission.wait_for_room();
    release_at(submission.stream, position_with_marker(submission.stream), std::move(launch));
    HostWrite::note(std::move(write), true);
  });
}

bool Graph::try_run(const Submission& submission, Launch& launch) {
  Version& version = *version_;
  Stream& stream = submission.stream;
  if (!version.executable) {
    auto executable = std::make_shared<Executable>(context_);
    version.use_native(
        [&](void* native) { executable->instantiate(native, version.resources->has_priorities); });
    executable->source = version.native;
    version.executable = std::move(executable);
  }

  const LaunchOrders& orders = version.resources->orders;
  const OrderLocks locks(orders);
  wait(submission, last_);
  for (const Position& allocation : version.allocations) wait(submission, allocation);
  for (size_t i = 0; i < orders.size(); ++i)
    if (const Position& other = locks.last_launch(i);
        other.stream.get() != last_.stream.get() || other.sequence > last_.sequence)
      wait(submission, other);
  uint64_t end = 0;
  if (!submission.try_submit([&] {
        context_.call<&rill_backend::executable_launch>(version.executable->value,
                                                        submission.native);
        end = stream.timeline.next();
      }))
    return false;

  last_ = {StreamPtr(stream), end};
  std::erase_if(version.allocations, [](const Position& at) { return !at.is_pending(); });
  for (size_t i = 0; i < orders.size(); ++i) locks.last_launch(i) = last_;
  launch.version = version_;
  launch.executable = version.executable;
  if (version.resources->has_host_functions && context_.has_quirk(RILL_QUIRK_HOST_NODES_RUN_ONCE))
    version.executable.reset();
  return true;
}

void Graph::nest(const Submission& submission) {
  Stream& stream = submission.stream;
  const std::shared_ptr<GraphResources> parent = submission.capture->resources();
  const LaunchOrders& orders = version_->resources->orders;
  parent->keep(version_->resources);
  for (const auto& launch : version_->launches) parent->keep(launch);
  for (const Position& allocation : version_->allocations)
    if (submission.capture->own) CaptureFreeLists::of(*parent).follow(*parent, allocation);
  parent->has_priorities |= version_->resources->has_priorities;
  parent->has_host_functions |= version_->resources->has_host_functions;
  parent->host_writes.insert(version_->resources->host_writes.begin(),
                             version_->resources->host_writes.end());
  merge(parent->orders, orders);
  if (!submission.capture->own) context_.captures->expose(orders);

  // Two copies that share scratch must not run on parallel branches: the later waits for the
  // earlier.
  const auto place_of = [&](LaunchOrder* order) {
    return std::find_if(parent->nested.begin(), parent->nested.end(),
                        [order](const auto& place) { return place.first == order; });
  };
  for (const auto& order : orders) {
    const auto place = place_of(order.get());
    if (place == parent->nested.end())
      parent->nested.emplace_back(order.get(), stream.spares.take(context_));
    else if (place->second->capture == submission.capture)  // unless an earlier attempt failed
      wait_in_capture(stream, *place->second);
  }
  version_->use_native([&](void* native) {
    try {
      submission.call<&rill_backend::capture_graph>(native);
    } catch (const Failure& failure) {
      blame_node(failure, context_, native);
    }
  });
  for (const auto& order : orders) record_in_capture(*place_of(order.get())->second, submission);
}

}  // namespace rill::core
