#include "src/stream/stream_set.hpp"

#include <algorithm>
#include <array>

namespace rill::core {
namespace {

bool is_known_idle(const Stream& stream) {
  if (stream.has(Stream::kHiddenWork | Stream::kNull)) return stream.passed() == UINT64_MAX;
  return stream.timeline.is_idle();
}

}  // namespace

void StreamSet::set_default_streams(std::unique_ptr<Stream> null,
                                    std::unique_ptr<Stream> per_thread) noexcept {
  null_ = std::move(null);
  per_thread_ = std::move(per_thread);
  list_as_busy(*null_);
  const base::Lock lock(mutex_);
  streams_.push_back(*null_);
}

void StreamSet::add(Stream& stream) noexcept {
  vendor_ordered_ += stream.is_blocking();
  if (stream.has(Stream::kHiddenWork)) list_as_busy(stream);
  const base::Lock lock(mutex_);
  // Fewer streams than this stay in the second-level cache. See Stream::prefetch.
  constexpr size_t kManyStreams = 32;
  if (count_ >= kManyStreams) streams_.back()->successor_.store(&stream, std::memory_order_relaxed);
  streams_.push_back(stream);
  ++count_;
}

void StreamSet::remove(Stream& stream) noexcept {
  vendor_ordered_ -= stream.is_blocking();
  const base::Lock lock(mutex_);
  streams_.erase(stream);
  if (stream.listed_as_busy) busy_.erase(stream);
  --count_;
}

std::vector<StreamPtr> StreamSet::snapshot() {
  std::vector<StreamPtr> streams;
  const base::Lock lock(mutex_);
  streams.reserve(count_ + 1);
  for (Stream& stream : streams_)
    if (StreamPtr alive = StreamPtr::if_alive(stream)) streams.push_back(std::move(alive));
  return streams;
}

void StreamSet::list_as_busy(Stream& stream) noexcept {
  const base::Lock lock(mutex_);
  if (!stream.listed_as_busy.exchange(true)) busy_.push_back(stream);
}

bool StreamSet::try_unlist(Stream& stream) {
  bool idle = false;
  if (is_known_idle(stream))
    stream.try_exclusively([&] {
      const base::Lock lock(mutex_);
      idle = is_known_idle(stream);
      if (idle && stream.listed_as_busy.exchange(false)) busy_.erase(stream);
    });
  return idle;
}

std::vector<StreamPtr> StreamSet::busy() {
  std::vector<StreamPtr> streams;
  {
    const base::Lock lock(mutex_);
    for (Stream& stream : busy_)
      if (StreamPtr alive = StreamPtr::if_alive(stream)) streams.push_back(std::move(alive));
  }
  std::erase_if(streams, [this](const StreamPtr& stream) { return try_unlist(*stream); });
  return streams;
}

bool StreamSet::all_idle() {
  std::array<StreamPtr, 16> unknown;
  size_t count = 0;
  {
    const base::Lock lock(mutex_);
    for (Stream* next = busy_.front(); next;) {
      Stream& stream = *std::exchange(next, busy_.next(*next));
      // Only under its submit lock can a stream be unlisted without missing a submission.
      if (is_known_idle(stream) && stream.submit_mutex.try_lock()) {
        const base::Lock submitting(stream.submit_mutex, std::adopt_lock);
        if (!is_known_idle(stream)) return false;
        stream.listed_as_busy = false;
        busy_.erase(stream);
      } else if (count == unknown.size()) {
        return false;
      } else if (!stream.has(Stream::kNull) || !stream.timeline.is_idle()) {
        unknown[count++] = StreamPtr::if_alive(stream);
      }
    }
  }
  return std::ranges::all_of(unknown, [](const StreamPtr& stream) {
    bool idle = !stream;
    if (stream)
      stream->try_exclusively([&] { idle = stream->is_idle_in_driver(Relaxed(stream->context)); });
    return idle;
  });
}

void StreamSet::note_device_idle(uint64_t losses) {
  raise_to(covered_losses_, losses);
  if (!has_lost_work()) natives.note_device_idle();
}

void StreamSet::trim() {
  natives.trim_helpers([](Context& context) {
    return !context.has_quirk(RILL_QUIRK_EVENTS_READ_STREAM) ||
           std::ranges::none_of(context.streams->snapshot(), [](const StreamPtr& stream) {
             return stream->proxies->may_have_proxied_events();
           });
  });
}

}  // namespace rill::core
