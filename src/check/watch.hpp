// Runs one kernel while no other work does, so that whatever changes meanwhile is the kernel's
// doing.
//
// Work that does not finish in time is *stuck*, and may be waiting for the host or for a later
// kernel. The checker then goes on beside it, and no longer takes what it finds as exact.
#pragma once

#include "src/check/snapshot.hpp"
#include "src/check/state.hpp"

namespace rill::core::checker {

enum class Sight {
  kExact,
  kDisturbed,  // other work may have made some of the changes
  kNone,
};

/// Calls `submit`, which gives the stream one operation outside a capture, and sets the changes to
/// `memory`. A kernel has a `name`, so that one which has been stuck is not waited for again.
Sight watch(const Target& target, std::string_view name, std::span<Watched> memory,
            const std::function<void()>& submit);

}  // namespace rill::core::checker
