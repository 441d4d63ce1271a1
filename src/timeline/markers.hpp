// A timeline's unfinished markers, by sequence, and the search for the last that has finished.
#pragma once

#include <map>

#include "base/ring.hpp"
#include "src/device/context.hpp"
#include "src/timeline/record.hpp"

namespace rill::core {

class Markers {
 public:
  bool empty() const { return in_order_.empty(); }
  /// UINT64_MAX if there is none.
  uint64_t oldest() const {
    if (empty()) return UINT64_MAX;
    const uint64_t first = in_order_.front()->sequence;
    return late_.empty() ? first : std::min(first, late_.begin()->first);
  }

  /// 0 if there is none.
  uint64_t newest() const { return empty() ? 0 : in_order_.back()->sequence; }

  /// O(1) for the newest record, and O(log n) for an older one.
  void insert(Record& marker);
  /// The first marker at or after `sequence`, which must exist.
  Record*& at_or_after(uint64_t sequence);
  /// Takes out the oldest marker if it is not after `sequence`. Else null.
  Record* pop_through(uint64_t sequence);
  size_t count_after(uint64_t sequence) const;

  /// Queries as few markers as it takes, and returns the sequence of the last finished one, or
  /// `known` if none after that has finished.
  uint64_t find_last_finished(Context& context, uint64_t known) {
    // A stream that was not moving most likely still is not.
    if (stride_ == 0 && late_.empty() && in_order_.front()->sequence > known) {
      if (!has_finished(context, *in_order_.front())) return known;
      return search(context, known, 1);
    }
    return search(context, known, 0);
  }

 private:
  static bool has_finished(Context& context, const Record& marker) {
    int finished = 0;
    context.call<&rill_backend::event_query>(marker.queryable(), &finished);
    return finished;
  }
  /// `found` of those after `known` have just been found finished.
  uint64_t search(Context& context, uint64_t known, size_t found);
  size_t lower_bound(uint64_t sequence) const;

  base::Ring<Record*> in_order_;
  std::map<uint64_t, Record*> late_;  // came after a newer one, which is in `in_order_`
  uint32_t stride_ = 0;               // how many the last search found finished
};

}  // namespace rill::core
