#include "src/work/host_writes.hpp"

#include <algorithm>
#include <vector>

#include "base/immortal.hpp"
#include "src/capture/capture.hpp"
#include "src/stream/marking.hpp"
#include "src/stream/stream_set.hpp"
#include "src/stream/synchronize.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {

/// Of the whole process, since every context can write the same host memory.
struct HostWrite::Queued {
  base::Mutex mutex{base::Rank::container};
  base::List<HostWrite, &HostWrite::queued_link_> writes RILL_GUARDED_BY(mutex);
};

HostWrite::HostWrite(Stream& stream, const void* start, size_t bytes)
    : stream_(stream), begin_(reinterpret_cast<uintptr_t>(start)), end_(begin_ + bytes) {}

HostWrite::HostWrite(Stream& stream, std::shared_ptr<const GraphResources> graph)
    : stream_(stream), graph_(std::move(graph)) {}

std::unique_ptr<HostWrite> HostWrite::prepare(Stream& stream, const void* start, size_t bytes) {
  const auto capture = current_capture(stream);
  if (!capture) return std::make_unique<HostWrite>(stream, start, bytes);
  const auto begin = reinterpret_cast<uintptr_t>(start);
  if (capture->own) capture->resources()->host_writes.emplace(begin, begin + bytes);
  return nullptr;
}

bool HostWrite::touches(uintptr_t begin, uintptr_t end) const {
  const auto overlaps = [&](const AddressRanges::value_type& range) {
    return range.first < end && begin < range.second;
  };
  return graph_ ? std::ranges::any_of(graph_->host_writes, overlaps) : overlaps({begin_, end_});
}

void HostWrite::note(std::unique_ptr<HostWrite> write, bool is_marked) noexcept {
  if (!write) return;
  Stream& stream = write->stream_;
  // A second marker behind a staged copy could block, since it has waited for room for only one.
  const uint64_t position = is_marked ? stream.releases.newest() : position_for_release(stream);
  write->position_ = position;
  {
    auto& queued = base::immortal<Queued>();
    const base::Lock lock(queued.mutex);
    queued.writes.push_back(*write);
  }
  release_at(stream, position, std::move(write));
}

void HostWrite::release() noexcept {
  {
    auto& queued = base::immortal<Queued>();
    const base::Lock lock(queued.mutex);
    queued.writes.erase(*this);
  }
  delete this;
}

void HostWrite::await(const void* start, size_t bytes, Wait& wait) {
  const auto begin = reinterpret_cast<uintptr_t>(start);
  std::vector<Position> ends;
  {
    auto& queued = base::immortal<Queued>();
    const base::Lock lock(queued.mutex);
    for (const HostWrite& write : queued.writes)
      if (write.touches(begin, begin + bytes) && !write.stream_.context.dead())
        ends.push_back({StreamPtr(write.stream_), write.position_});
  }
  for (const Position& end : ends) core::await(*end.stream, end.sequence, wait);
}

}  // namespace rill::core
