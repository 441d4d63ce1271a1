// Finds conflicting accesses that nothing orders, with vector clocks over byte ranges.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace test::ordering {

struct Access {
  const void* begin;
  size_t bytes;
  bool writes;
};
using Accesses = std::vector<Access>;

/// How many accesses of each lane come before something. A lane is any chain of ordered accesses,
/// so streams, the host and the branches of a graph need no lanes of their own.
class Clock {
 public:
  uint32_t operator[](size_t lane) const { return lane < ticks_.size() ? ticks_[lane] : 0; }
  size_t lanes() const { return ticks_.size(); }
  void tick(size_t lane);
  void join(const Clock& other);
  bool covers(const Clock& other) const;

 private:
  std::vector<uint32_t> ticks_;
};

/// The call into rill that an access came from.
struct Origin {
  int step = 0;
  const char* name = "";
};

class Races {
 public:
  /// Moves `clock` past the access, and describes an earlier one that it races with. Accesses must
  /// arrive in an order in which they could have happened.
  std::optional<std::string> add(const Access& access, Clock& clock, Origin origin);
  void forget() { earlier_.clear(); }

 private:
  struct Record {
    uintptr_t begin, end;
    bool writes;
    size_t lane;
    uint32_t tick;
    Origin origin;
  };

  Clock ends_;  // of every lane
  std::vector<Record> earlier_;
};

}  // namespace test::ordering
