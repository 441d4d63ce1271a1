#include "backends/host/device.hpp"

#include <algorithm>
#include <thread>
#include <unordered_map>

#include "backends/host/capture.hpp"

namespace rill::backends::cpu {
namespace {

struct PerThreadStreams {
  std::unordered_map<Device*, Stream*> streams;

  ~PerThreadStreams() {
    for (const auto& [device, stream] : streams)
      if (stream) device->destroy_stream(*stream);
    gone = true;
  }
  static thread_local inline bool gone = false;
};

/// Ends a query. Work that was skipped is never ready.
Code mind_fault(const Fault& fault, int* ready) {
  if (fault.happened()) *ready = 0;
  return fault.reportable() ? kKernelFault : kOk;
}

}  // namespace

Stream& Device::create_stream(bool blocking, bool urgent) {
  const auto stream = std::make_shared<Stream>(fault, blocking, urgent);
  Streams entry{{stream.get(), stream}};
  const base::Lock lock(mutex_);
  if (blocking) blocking_.insert(stream.get());
  streams_.merge(entry);
  return *stream;
}

void Device::destroy_stream(Stream& stream) noexcept {
  const base::Lock lock(mutex_);
  leaving_.insert(streams_.extract(&stream));
  // Only when the list has doubled, which makes it O(1) a stream.
  if (leaving_.size() > 2 * still_leaving_) forget_finished();
}

void Device::forget_finished() noexcept {
  std::erase_if(leaving_, [this](const auto& entry) RILL_REQUIRES(mutex_) {
    if (!entry.second->tail().passed()) return false;
    blocking_.erase(entry.second.get());
    return true;
  });
  still_leaving_ = leaving_.size();
}

bool Device::owns(void* stream) {
  const base::Lock lock(mutex_);
  return streams_.contains(stream);
}

Stream& Device::resolve(void* stream) {
  if (stream && stream != RILL_PER_THREAD_STREAM) return *static_cast<Stream*>(stream);
  // The null stream follows every blocking stream, so it can stand in while a thread ends.
  if (!stream || PerThreadStreams::gone) return *null_;
  thread_local PerThreadStreams mine;
  Stream*& own = mine.streams[this];
  if (!own) own = &create_stream(true, false);
  return *own;
}

bool Device::null_stream_is_barred() {
  const base::Lock lock(mutex_);
  return std::any_of(blocking_.begin(), blocking_.end(),
                     [](Stream* stream) { return stream->capturing.load(); });
}

Code Device::order(Stream& stream) {
  if (fault.reportable()) return kKernelFault;
  if (stream.blocking) stream.wait(null_->tail());
  if (&stream != null_.get()) return kOk;
  const base::Lock lock(mutex_);
  for (Stream* other : blocking_) {
    if (other->capturing) return invalidate_capture(*other, kCaptureImplicit);
    stream.wait(other->tail());
  }
  return kOk;
}

Code Device::submit(Stream& stream, Stream::Operation operation, const rill_node_info& info) {
  Work* const work = std::get_if<Work>(&operation);
  if (stream.capturing)
    return work ? capture_work(stream,
                               {std::move(*work), info, nullptr, base::tsan::take_submitted()})
                : invalidate_capture(stream, kCaptureUnsupported);
  if (const Code code = order(stream)) return code;
  if (const auto sanitized = work ? base::tsan::take_submitted() : nullptr)
    *work = [sanitized, plain = std::move(*work)] { return sanitized->run(nullptr, plain); };
  stream.enqueue(std::move(operation));
  return kOk;
}

Code Device::record(Event& event, Stream& stream) {
  const base::Lock lock(event.lock);
  if (stream.capturing) return capture_record(event, stream);
  if (const Code code = order(stream)) return code;
  if (event.timed) {
    auto stamp = std::make_shared<std::chrono::steady_clock::time_point>();
    stream.enqueue([stamp] {
      *stamp = std::chrono::steady_clock::now();
      return true;
    });
    event.stamp = std::move(stamp);
  }
  event.capture.reset();
  if (event.point.stream.get() != &stream) event.point.stream = stream.shared_from_this();
  event.point.count = stream.submitted();
  return kOk;
}

Code Device::wait(Stream& stream, Event& event) {
  const base::Lock lock(event.lock);
  if (event.capture) return &stream == null_.get() ? kCaptureImplicit : capture_wait(stream, event);
  if (stream.capturing) return invalidate_capture(stream, kCaptureIsolation);
  if (const Code code = order(stream)) return code;
  stream.wait(event.point);
  return kOk;
}

Code Device::query(Stream& stream, int* ready) {
  if (stream.capturing) return invalidate_capture(stream, kCaptureUnsupported);
  *ready = stream.tail().passed();
  if (&stream == null_.get()) {
    const base::Lock lock(mutex_);
    for (Stream* other : blocking_) *ready = *ready && other->tail().passed();
  }
  return mind_fault(fault, ready);
}

Code Device::query(Event& event, int* ready) const {
  const base::Lock lock(event.lock);
  if (event.capture) return invalidate_capture(*event.capture, kCapturedEvent);
  *ready = event.point.passed();
  return mind_fault(fault, ready);
}

void Device::drain() noexcept {
  const auto each_stream = [this](auto visit) RILL_REQUIRES(mutex_) {
    visit(*null_);
    for (const Streams* streams : {&streams_, &leaving_})
      for (const auto& entry : *streams) visit(*entry.second);
  };
  base::Lock lock(mutex_);
  each_stream([](Stream& stream) { stream.drain_until = stream.submitted(); });
  for (;;) {
    Point tail;
    each_stream([&](Stream& stream) {
      if (stream.completed() < stream.drain_until)
        tail = {stream.shared_from_this(), stream.drain_until};
    });
    if (!tail.stream) return forget_finished();
    lock.unlock();
    while (!tail.passed()) std::this_thread::sleep_for(std::chrono::microseconds(100));
    lock.lock();
  }
}

}  // namespace rill::backends::cpu
