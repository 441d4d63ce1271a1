// The accesses to some memory that a later one could still race with.
#pragma once

#include <rill/rill.h>

#include <functional>
#include <map>

#include "src/check/call_site.hpp"
#include "src/check/changes.hpp"
#include "src/check/clock.hpp"

namespace rill::core::checker {

/// One call of the program's, as a report names it.
struct Operation {
  enum Kind { kWork, kKernel, kTransfer, kHost, kAllocation, kDrop };

  Kind kind;
  std::string name;    // a kernel's may be its symbol
  std::string stream;  // empty for the host, and for a context's buffer
  CallSite site;
  const char* device;
};

/// An operation that runs. For one of a graph, `launch` is the launch, and else null.
struct Actor {
  std::shared_ptr<const Operation> operation, launch;
};

/// How well the checker knows an access.
enum class Certainty : uint8_t {
  kExact,
  /// The launch of its graph made it, but perhaps by another node.
  kWithinGraph,
  /// A conflict with it is only a possible race.
  kPresumed,
};

class History {
 public:
  struct Entry {
    bool writes() const { return mode != RILL_ACCESS_READ; }

    Region region;
    rill_access mode;
    Epoch epoch;
    Actor actor;
    Certainty certainty = Certainty::kExact;
    std::shared_ptr<const Changes> changes{};  // if it is to only those bytes of the region
    bool is_awaited_by_snapshots = false;      // see HostWrite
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
  /// Says whether the access comes after every entry, and counts it among them.
  bool follows_all(const Entry& access, const IsOrdered& is_ordered);
  void prune();
  void prune_changes(size_t most_bytes);

  std::multimap<Key, Entry> entries_;
  uint64_t widths_ = 0;  // a bit for each such class that may have entries
  uint64_t added_ = 0;
  size_t prune_at_ = 64;
  size_t bytes_of_changes_ = 0;  // at least those that the entries hold
  std::vector<Epoch> ends_;      // each entry is at or before one of these, unless there are many
};

}  // namespace rill::core::checker
