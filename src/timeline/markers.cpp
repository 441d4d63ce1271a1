#include "src/timeline/markers.hpp"

#include <algorithm>

namespace rill::core {

size_t Markers::lower_bound(uint64_t sequence) const {
  if (empty() || in_order_.front()->sequence >= sequence) return 0;
  size_t low = 0, high = in_order_.size();
  while (low < high) {
    const size_t middle = (low + high) / 2;
    if (in_order_[middle]->sequence < sequence)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

void Markers::insert(Record& marker) {
  if (empty() || marker.sequence > in_order_.back()->sequence) [[likely]]
    in_order_.push_back(&marker);
  else
    late_.emplace(marker.sequence, &marker);
}

Record*& Markers::at_or_after(uint64_t sequence) {
  const size_t index = lower_bound(sequence);
  assert(index < in_order_.size());
  const auto late = late_.lower_bound(sequence);
  return late != late_.end() && late->first < in_order_[index]->sequence ? late->second
                                                                         : in_order_[index];
}

Record* Markers::pop_through(uint64_t sequence) {
  if (!late_.empty() && late_.begin()->first <= sequence) [[unlikely]]
    return late_.extract(late_.begin()).mapped();
  return !empty() && in_order_.front()->sequence <= sequence ? in_order_.pop_front() : nullptr;
}

size_t Markers::count_after(uint64_t sequence) const {
  return in_order_.size() - lower_bound(sequence + 1) + late_.size();
}

// The driver charges ten times as much for a finished event as for a pending one. So the search
// starts where the boundary was last time, and a stream that is not moving costs one cheap query.
[[gnu::hot]] uint64_t Markers::search(Context& context, uint64_t known, size_t found) {
  const size_t start = lower_bound(known + 1);
  size_t low = start + found, high = in_order_.size();
  size_t probe = std::min<size_t>(low + stride_, high - 1);
  for (size_t step = 1 + found; low < high; step *= 2) {
    if (probe < low || probe >= high) probe = (low + high) / 2;
    if (has_finished(context, *in_order_[probe])) {
      low = probe + 1;
      probe = std::min(probe + step, high - 1);
    } else {
      high = probe;
      probe = std::max(probe, low + step) - step;
    }
  }
  stride_ = low - start;
  if (low > start) known = in_order_[low - 1]->sequence;
  if (late_.empty() || low == in_order_.size()) [[likely]]
    return known;
  for (auto late = late_.upper_bound(known); late != late_.end(); ++late) {
    if (late->first > in_order_[low]->sequence || !has_finished(context, *late->second)) break;
    known = late->first;
  }
  return known;
}

}  // namespace rill::core
