// The accesses to some memory that a later one could still race with.
#pragma once

#include <rill/rill.h>

#include <functional>
#include <map>

#include "src/check/call_site.hpp"
#include "src/check/clock.hpp"
#include "src/check/region.hpp"

namespace rill::core::checker {

/// One call of the program's, as a report names it.
struct Operation {
  enum Kind { kWork, kTransfer, kHost, kAllocation, kDrop };

  Kind kind;
  std::string name;
  std::string stream;  // empty for the host, and for a context's buffer
  CallSite site;
  const char* device;
};

/// An operation that runs. For one of a graph, `launch` is the launch, and else null.
struct Actor {
  std::shared_ptr<const Operation> operation, launch;
};

class History {
 public:
  struct Entry {
    Region region;
    bool writes;
    Epoch epoch;
    Actor actor;
    uint64_t age = 0;
  };
  using IsOrdered = std::function<bool(const Epoch&)>;
  using OnRace = std::function<void(const Entry& earlier, Interval bytes)>;

  /// Finds the earlier accesses that conflict with `access` and are not ordered before it. Then it
  /// keeps that one, unless it has no lane, as the host's have not.
  void add(Entry access, const IsOrdered& is_ordered, const OnRace& on_race);
  /// Drops the accesses that start in these bytes.
  void forget(Interval bytes);
  void clear() { *this = {}; }

 private:
  /// Entries are found by their start, among those whose extents have as many bits.
  using Key = std::pair<int, uintptr_t>;

  void keep(Entry entry);
  void prune();

  std::multimap<Key, Entry> entries_;
  uint64_t widths_ = 0;  // a bit for each such class that may have entries
  uint64_t added_ = 0;
  size_t prune_at_ = 64;
};

}  // namespace rill::core::checker
