// Finds the host's accesses to pinned memory that the device may still be writing.
//
// The pages of such memory are protected until the program has waited for the write. Only a page
// on which the write covers all of the allocation is protected, so that every fault is a conflict.
#pragma once

#include "src/check/state.hpp"

namespace rill::core::checker {

/// Does nothing unless the access writes an allocation that has pages of its own.
void guard_from_host(const Locked& state, const Access& access, const Actor& actor,
                     const Epoch& epoch);
/// Call when the program has learned of some work, and before it frees pinned memory.
void lift_finished_guards(const Locked& state);
/// Makes findings of the faults so far.
void report_host_accesses() noexcept;

/// While one exists no page is protected, so that the driver and the checker can touch any.
class Unguarded {
 public:
  Unguarded() noexcept;
  ~Unguarded();
  Unguarded(const Unguarded&) = delete;
  Unguarded& operator=(const Unguarded&) = delete;
};

}  // namespace rill::core::checker
