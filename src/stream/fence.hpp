// The work so far on many streams.
#pragma once

#include <vector>

#include "src/stream/stream.hpp"

namespace rill::core {

/// Only `wait` blocks, even if another thread is stuck on one of the streams.
class Fence {
 public:
  /// Adds every stream of the context that may be busy, or has something left to retire.
  void add(Context& context);
  /// Adds only those that may be busy, and costs nothing for the rest.
  enum Which { kAll, kWithHiddenWork };
  void add_busy(Context& context, Which which);
  void add_busy(const StreamPtr& stream) { add(stream, false); }

  /// Whether all the streams have passed it. Retires nothing, so it may be called under a lock.
  bool passed();
  /// Throws a timeout that names a stream.
  void wait(Context& context, Wait& wait);
  /// Where the streams stood.
  const std::vector<Position>& positions() const { return positions_; }

  /// A stream that had to be left out, because it is in a foreign capture.
  StreamPtr unobservable;
  /// These are covered only as far as their last markers. See StreamSet.
  std::vector<StreamPtr> lost;

 private:
  void add(const StreamPtr& stream, bool for_wait);
  /// False if its marker has yet to be placed.
  bool try_mark(Position& position);

  const Position& next_unpassed() const { return positions_[positions_.size() - 1 - passed_]; }

  std::vector<Position> positions_;
  size_t passed_ = 0;             // how many of the last of those are known to be
  std::vector<size_t> unmarked_;  // those whose streams were busy
};

/// Waits, with no deadline, for the work so far on the streams of all the backend's contexts.
void wait_for_known_streams(Context& context);

}  // namespace rill::core
