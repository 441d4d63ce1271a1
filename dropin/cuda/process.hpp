// The drop-in's state that belongs to no one context.
#pragma once

#include <atomic>

#include "base/settings.hpp"
#include "batch/engine.hpp"

namespace rill::dropin::cuda {

struct Process {
  enum class Mode : uint8_t { kUndecided, kHandles, kChecks, kPassesThrough };
  std::atomic<Mode> mode{Mode::kUndecided};

  // The settings, which are fixed once the mode is decided.
  bool is_reporting = false;
  batch::Settings batching;
};

inline constinit Process process;

/// Whether RILL_CHECK asks for the checker. Throws for a bad value.
inline bool check_requested() {
  return base::word_setting("RILL_CHECK", false, {{"on", true}, {"abort", true}, {"off", false}});
}

/// True while the engine calls the driver. A profiler's callback may then call the driver too.
inline constinit thread_local bool is_in_engine = false;

}  // namespace rill::dropin::cuda
