// Which operations come before which, as sparse vector clocks.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace rill::core::checker {

// Of sanitizer.cpp.
class Runner;
class Step;

/// A chain of operations, numbered from 1, of which each comes after the last: a stream's, or those
/// of a branch of a graph. Once its owner is done, another that follows its end may continue it.
struct Lane {
  uint64_t end = 0;
  uint64_t finished = 0;  // up to here, the program has learned that they have
  uint64_t released = 0;  // up to here, rill has let go of something that waited for them
  bool has_owner = true;
  std::shared_ptr<Runner> runner{};
};

/// One operation.
struct Epoch {
  bool is_finished() const { return tick <= lane->finished; }
  bool is_released() const { return tick <= lane->released; }

  std::shared_ptr<Lane> lane;
  uint64_t tick = 0;
  std::shared_ptr<Step> step{};  // the lane's latest so far, for ThreadSanitizer
};

/// The operations that come before something. It leaves out those that the program knows to be
/// finished, since they come before everything that it does from now on.
class Clock {
 public:
  Clock() = default;
  Clock(const Clock& other) { join(other); }
  Clock(Clock&&) = default;
  Clock& operator=(const Clock& other) { return *this = Clock(other); }
  Clock& operator=(Clock&&) = default;
  ~Clock() = default;

  bool covers(const Epoch& epoch) const;
  bool is_finished() const;
  /// The newest of each lane.
  std::vector<Epoch> epochs() const;

  void add(const Epoch& epoch);
  void join(const Clock& other);
  /// Sets `Lane::finished` or `Lane::released` for all that it covers.
  void mark(uint64_t Lane::*which) const;
  /// A lane for operations that come after this clock.
  std::shared_ptr<Lane> take_lane() const;

 private:
  /// When thousands of streams fork from one, their clocks share most of their epochs. Each base
  /// covers the earlier ones of its family.
  struct Base {
    std::vector<Epoch> epochs;         // by the lane's address
    std::shared_ptr<uint64_t> family;  // which counts its generations
    uint64_t generation = 0;
    mutable bool is_finished = false;
  };

  const Epoch* find_in_base(const Lane* lane) const;
  /// Moves the recent epochs into a new base, which changes nothing that the clock covers.
  void rebase() const;

  mutable std::shared_ptr<const Base> base_;
  mutable std::map<const Lane*, Epoch> recent_;  // which are newer than the base's
  mutable size_t epochs_copied_ = 0;             // from `recent_`, since the base was made
};

/// The end of a stream, or of a branch of a capture.
class Cursor {
 public:
  Cursor() = default;
  ~Cursor() { close(); }
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;

  /// Adds an operation.
  Epoch advance();
  /// It has no lane before the first.
  Epoch latest() const { return {lane_, lane_ ? lane_->end : 0}; }
  void close();

  Clock clock;

 private:
  std::shared_ptr<Lane> lane_;
};

}  // namespace rill::core::checker
