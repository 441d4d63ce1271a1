// The timeline's workaround for RILL_QUIRK_EVENTS_READ_STREAM.
#include <algorithm>
#include <thread>
#include <vector>

#include "src/stream/event_pool.hpp"
#include "src/stream/stream_set.hpp"

namespace rill::core {

bool Timeline::needs_proxies() const {
  return stream_.context.has_quirk(RILL_QUIRK_EVENTS_READ_STREAM);
}

bool Timeline::is_usable(const Event& event) const {
  return !needs_proxies() || event.proxied || event.sequence > proxied_through_;
}

void Timeline::add_bound(Event& event) noexcept {
  if (!needs_proxies()) return;
  const base::Lock lock(markers_mutex_);
  bound_.push_back(event);
}

void Timeline::remove_bound(Event& event) noexcept {
  if (!needs_proxies()) return;
  const base::Lock lock(markers_mutex_);
  bound_.erase(event);
}

void Timeline::record_proxy(Event& event) {
  Context& context = stream_.context;
  // Other code looks at a shared event itself, so that one is recorded again instead of a proxy.
  // That would spoil its time.
  const bool shared = event.load() == Event::State::shared;
  if (shared && event.timed) return;
  if (!proxy_stream_) proxy_stream_ = context.streams->take_proxy_stream(stream_);
  if (!shared && !event.proxy) event.proxy = context.events->create_native(false);
  context.call<&rill_backend::wait>(proxy_stream_, event.native);
  context.call<&rill_backend::record>(shared ? event.native : event.proxy, proxy_stream_);
  event.proxied = !shared;
}

void Timeline::proxy_pending_records() {
  if (!needs_proxies()) return;
  if (!proxy_stream_) proxy_stream_ = stream_.context.streams->take_proxy_stream(stream_);
  base::Lock lock(markers_mutex_);
  std::vector<Event*> pending;
  for (Event& event : bound_) {
    const bool unfinished = event.load() == Event::State::pending && event.sequence > completed();
    const bool shared = event.load() == Event::State::shared && !event.capture;
    if ((unfinished || shared) && !event.proxied) pending.push_back(&event);
  }
  std::ranges::sort(pending, {}, &Event::sequence);
  for (Event* event : pending) record_proxy(*event);
  proxied_through_ = next() - 1;
  // A thread that chose an event before this may still be handing it to the driver.
  while (orderers_ > 0) {
    lock.unlock();
    std::this_thread::sleep_for(std::chrono::microseconds(10));
    lock.lock();
  }
}

void Timeline::prepare_to_share(Event& event) {
  const base::Lock lock(markers_mutex_);
  if (event.proxied && !event.timed) std::swap(event.native, event.proxy);
  event.proxied = false;
}

bool Timeline::may_have_proxied_events() {
  bool any = true;
  try_exclusively([&] {
    const base::Lock lock(markers_mutex_);
    any = false;
    for (const Event& event : bound_) any |= event.proxied || event.load() == Event::State::shared;
  });
  return any;
}

void* Timeline::try_yield_proxy_stream() {
  if (!submit_mutex_.try_lock()) return nullptr;
  const base::Lock lock(submit_mutex_, std::adopt_lock);
  if (!proxy_stream_ || !stream_.context.streams->is_idle_helper(proxy_stream_)) return nullptr;
  stream_.context.streams->unlist_proxy_holder(stream_);
  return std::exchange(proxy_stream_, nullptr);
}

void Timeline::return_proxy_stream() noexcept {
  const base::Lock lock(submit_mutex_);
  if (proxy_stream_) stream_.context.streams->unlist_proxy_holder(stream_);
  if (proxy_stream_)
    stream_.context.streams->give_back_helper(std::exchange(proxy_stream_, nullptr),
                                              stream_.has(Stream::kLost));
}

}  // namespace rill::core
