#include "src/capture/capture.hpp"

#include <algorithm>

namespace rill::core {
namespace {

std::atomic<uint64_t> last_id{0};

}  // namespace

Capture::Capture(Context& context, bool own) : context(context), own(own), id(++last_id) {}

Capture::~Capture() {
  if (native_id != 0) context.captures->forget(*this);
}

std::shared_ptr<GraphResources> Capture::resources_if_any() {
  const base::Lock lock(mutex_);
  return resources_.lock();
}

void Capture::set_resources(const std::shared_ptr<GraphResources>& resources) {
  const base::Lock lock(mutex_);
  resources_ = resources;
}

std::shared_ptr<GraphResources> Capture::resources() {
  if (auto resources = resources_if_any()) return resources;
  const base::Lock lock(creating_);
  if (auto resources = resources_if_any()) return resources;
  if (!native_graph) context.fail(RILL_ERROR_CAPTURE, "an earlier error invalidated the capture");
  auto resources = GraphResources::create(context, shared_from_this());
  context.captures->hand_over(resources, id, native_graph);
  set_resources(resources);
  return resources;
}

bool Capture::keep_until_over(Event& event) noexcept {
  if (!records_natively(event) || event.borrowed) return false;
  const auto resources = resources_if_any();
  if (!resources || (own && !open)) return false;
  event.capture.reset();  // the resources keep this object alive
  resources->keep(event);
  return true;
}

std::shared_ptr<Capture> CaptureRegistry::find(uint64_t native_id, void* native_graph) {
  // An invalidated capture has no name, and can take nothing more.
  if (!native_graph) return std::make_shared<Capture>(context_, false);
  std::shared_ptr<Capture> capture;
  const base::Lock lock(mutex_);
  // Raw calls can fork a stream into one of rill's captures.
  for (Stream& stream : capturing_)
    if (stream.has(Stream::kOwnCapture) && stream.capture_->native_graph == native_graph)
      return stream.capture_;
  const auto known = foreign_.find(native_id + 1);
  if (known != foreign_.end() && (capture = known->second.lock())) return capture;
  capture = std::make_shared<Capture>(context_, false);
  foreign_[native_id + 1] = capture;
  capture->native_id = native_id + 1;
  capture->native_graph = native_graph;
  return capture;
}

void CaptureRegistry::forget(const Capture& capture) noexcept {
  const base::Lock lock(mutex_);
  const auto entry = foreign_.find(capture.native_id);
  if (entry != foreign_.end() && entry->second.expired()) foreign_.erase(entry);
}

void CaptureRegistry::enter(Stream& stream, std::shared_ptr<Capture> capture,
                            Stream::Trait trait) noexcept {
  const base::Lock lock(mutex_);
  if (!stream.capture_) {
    capturing_.push_back(stream);
    ++capturing_count_;
  }
  stream.capture_.swap(capture);  // the old one dies outside the lock
  stream.capture_thread_ = std::this_thread::get_id();
  stream.set(trait);
  stream.unset(Stream::kCapturing & ~trait);
}

void CaptureRegistry::leave(Stream& stream) noexcept {
  if (!stream.has(Stream::kCapturing)) return;
  std::shared_ptr<Capture> left;
  const base::Lock lock(mutex_);
  stream.unset(Stream::kCapturing);
  left.swap(stream.capture_);
  if (!left) return;
  capturing_.erase(stream);
  --capturing_count_;
}

std::shared_ptr<Capture> CaptureRegistry::capture_of(const Stream& stream) {
  const base::Lock lock(mutex_);
  return stream.capture_;
}

std::thread::id CaptureRegistry::thread_of(const Stream& stream) {
  const base::Lock lock(mutex_);
  return stream.capture_thread_;
}

std::vector<StreamPtr> CaptureRegistry::captured_by_this_thread() {
  std::vector<StreamPtr> streams;
  if (capturing_count_ == 0) return streams;
  const base::Lock lock(mutex_);
  for (Stream& stream : capturing_)
    if (stream.capture_thread_ == std::this_thread::get_id())
      if (StreamPtr alive = StreamPtr::if_alive(stream)) streams.push_back(std::move(alive));
  return streams;
}

void CaptureRegistry::check_null_stream_use() {
  if (capturing_count_ == 0) return;
  const base::Lock lock(mutex_);
  for (Stream& stream : capturing_) {
    const bool mine = stream.capture_thread_ == std::this_thread::get_id();
    if (!mine && stream.ordering == RILL_ORDERING_NONE) continue;
    if (!mine && stream.has(Stream::kThreadBound | Stream::kSeenCapture)) continue;
    if (stream.has(Stream::kOwnCapture) || stream.probe_capture())
      context_.fail(RILL_ERROR_CAPTURE,
                    "the null stream cannot be used while stream '{}' is capturing: the work would "
                    "run now and be missing from the graph; give it to a capturing stream",
                    stream.name);
  }
}

void CaptureRegistry::hand_over(const std::shared_ptr<GraphResources>& resources, uint64_t id,
                                void* native_graph) {
  if (!context_.can(RILL_CAPABILITY_GRAPH_OWNERSHIP)) {
    const base::Lock lock(mutex_);
    kept_[id].resources = resources;
    return;
  }
  using Reference = std::shared_ptr<GraphResources>;
  auto* reference = new Reference(resources);
  const Relaxed relaxed(context_);
  const int code = context_.ops.graph_retain(
      context_.native, native_graph, [](void* user) { delete static_cast<Reference*>(user); },
      reference);
  if (code != 0) delete reference;
  context_.check(code);
}

void CaptureRegistry::check_kept_memory(const Capture& capture) {
  const base::Lock lock(mutex_);
  const auto kept = kept_.find(capture.id);
  if (kept == kept_.end()) return;
  const size_t earlier = kept_bytes_ - kept->second.bytes;
  if (earlier >= context_.device.memory / 4)
    context_.fail(
        RILL_ERROR_OUT_OF_MEMORY,
        "{} graphs that other code captured keep {} MiB, a quarter of the device, and this "
        "runtime does not say when a graph is destroyed; call release_capture for those "
        "that are gone, or capture with Stream::capture",
        kept_.size() - 1, earlier >> 20);
}

void CaptureRegistry::count_kept_memory(const Capture& capture, size_t bytes) {
  const base::Lock lock(mutex_);
  const auto kept = kept_.find(capture.id);
  if (kept == kept_.end()) return;
  kept->second.bytes += bytes;
  kept_bytes_ += bytes;
}

void CaptureRegistry::forget_native_graphs(uint64_t id) {
  if (id == 0)
    context_.fail(RILL_ERROR_INVALID_ARGUMENT,
                  "0 names no capture; ask the stream for the id while it is capturing");
  const ReleaseScope scope;
  const base::Lock lock(mutex_);
  if (id == RILL_ALL_CAPTURES) {
    kept_.clear();
    kept_bytes_ = 0;
  } else if (const auto node = kept_.extract(id)) {
    kept_bytes_ -= node.mapped().bytes;
  }
}

void CaptureRegistry::expose(const LaunchOrders& orders) {
  const base::Lock lock(mutex_);
  // Only when the set has doubled, which makes it O(1) an order.
  if (exposed_.size() > 2 * exposed_after_pruning_) {
    std::erase_if(exposed_, [](const auto& known) { return known.expired(); });
    exposed_after_pruning_ = exposed_.size();
  }
  exposed_.insert(orders.begin(), orders.end());
}

LaunchOrders CaptureRegistry::exposed() {
  LaunchOrders orders;
  const base::Lock lock(mutex_);
  for (const auto& known : exposed_)
    if (auto order = known.lock()) orders.push_back(std::move(order));
  std::ranges::sort(orders);
  if (auto order = foreign_order_.lock()) merge(orders, {std::move(order)});
  return orders;
}

std::shared_ptr<LaunchOrder> CaptureRegistry::foreign_order() {
  const base::Lock lock(mutex_);
  auto order = foreign_order_.lock();
  if (!order) foreign_order_ = order = std::make_shared<LaunchOrder>();
  return order;
}

}  // namespace rill::core
