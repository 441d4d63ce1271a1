// The order in which rill's locks are taken. Builds with assertions check it at each lock.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <iterator>

namespace rill::base {

/// A thread may wait for a lock only while it holds none of the same or a later rank.
/// docs/maintainers/architecture.md says what each guards.
enum class Rank : uint8_t {
  opening,
  backend_loading,
  completion_sweep,
  trace,
  checker,
  graph,
  launch_order,  // several may be held, in the order of their addresses
  native_graph,
  module,
  submit,
  dropin_captures,
  dropin_members,
  null_gather,
  capture_resources,
  capture_registry,
  markers,
  watchlist,
  container,  // references may be dropped under it
  arena,
  slab_map,
  slab,
  leaf,  // only a backend's locks are taken under it

  backend_event,
  backend_device,
  backend_capture,
  backend_stream,
  backend_leaf,
  count,
};

#ifdef NDEBUG
inline void check_lock_order(Rank) {}
inline void count_lock(Rank, int) {}
#else
inline thread_local unsigned locks_held[static_cast<int>(Rank::count)];

/// Whether the thread holds a lock of rank `first` or later.
inline bool holds_lock(int first = 0) {
  return std::any_of(locks_held + first, std::end(locks_held), [](unsigned held) { return held; });
}
inline void check_lock_order(Rank rank) {
  assert(!holds_lock(static_cast<int>(rank) + (rank == Rank::launch_order)) && "the lock order");
}
inline void count_lock(Rank rank, int change) { locks_held[static_cast<int>(rank)] += change; }
#endif

}  // namespace rill::base
