// A simulated device. It has no thread and moves no data: work runs when a seeded generator says
// so, and all that it does is to show its accesses to the race detector.
#pragma once

#include <rill/backend.h>

#include <map>
#include <memory>
#include <random>

#include "ordering/races.hpp"

namespace test::ordering {

struct Work {
  Accesses accesses;
  rill_callback function = nullptr;
  void* user = nullptr;
  std::shared_ptr<const void> kept;  ///< until it has run
  bool changes_bytes = false;
};

/// Whether kernels are like lambdas: they declare nothing, and change the bytes that they write.
/// Otherwise nothing may touch a machine's memory.
inline bool kernels_capture_addresses = false;

struct Operation;
using OperationPtr = std::shared_ptr<Operation>;

struct Operation {
  Work work;
  std::vector<OperationPtr> after;
  Clock clock;  ///< what the host knew when it submitted this; once done, all that came before too
  Origin origin;
  bool done = false;
};

/// Not thread-safe, and only one exists at a time.
class Machine {
 public:
  Machine();
  ~Machine();
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  /// Finishes all work, forgets all accesses, and draws a new pace. Seed 0 is the laziest: work
  /// runs only for a host that keeps asking.
  void restart(uint32_t seed);
  /// Names the calls that follow, for findings.
  void begin_step(const char* name) { origin_ = {origin_.step + 1, name}; }
  void report(const std::string& finding);
  /// The first race or broken rule since the last restart. Empty if there is none.
  const std::string& finding() const { return finding_; }

  // ---- Memory. It is addresses only, so an access that goes unseen is a crash.

  void* allocate(rill_memory_kind kind, size_t bytes);
  void deallocate(void* pointer);
  rill_pointer_info describe(const void* pointer) const;
  bool contains(const void* pointer) const;
  /// By the host, or by the host function that is running.
  void touch(const Access& access);

  // ---- Work

  /// Null entries in `after` are ignored.
  OperationPtr submit(Work work, std::vector<OperationPtr> after);
  /// A true answer orders the operation before all that the host does from now on.
  bool query(const OperationPtr& operation);
  /// Whether the host has learnt that all accesses up to the operation are over.
  bool known_to_be_over(const OperationPtr& operation);
  /// Runs it and what it comes after, unknown to the host.
  void finish(Operation& operation);
  /// Runs all work, and lets the host know.
  void drain();

  size_t accesses = 0;
  uint64_t history = 0;  ///< a hash of which accesses ran in which order

 private:
  bool one_in(unsigned count) { return count != 0 && random_() % count == 0; }
  void finish_any();

  char* const space_;
  size_t used_ = 0;
  std::map<const char*, rill_pointer_info, std::greater<>> allocations_;

  std::mt19937 random_;
  unsigned eagerness_ = 0;  // work runs unasked in one call out of this many
  unsigned patience_ = 0;   // how many questions in a row get "not yet"
  unsigned refusals_ = 0;

  std::vector<OperationPtr> pending_;
  Operation* running_ = nullptr;
  Clock host_, finished_;
  Races races_;
  Origin origin_;
  std::string finding_;
};

}  // namespace test::ordering
