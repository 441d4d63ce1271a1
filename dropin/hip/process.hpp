// What the drop-in does in this process: its mode and its report.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "dropin/common/settings.hpp"

namespace rill::dropin {

enum class Mode : uint8_t {
  kUndecided,
  kPassThrough,
  kCaptureQueries,  // `streams` where those are fast already: only calls about captures are handled
  kStreams,
  kAll,
};

struct Process {
  std::atomic<Mode> mode{Mode::kUndecided};
  int device_count = 0;
  /// Why the drop-in has stepped down, or null. A string literal.
  std::atomic<const char*> bypass{nullptr};

  /// Whether a stream can pass a query while its last writes are still in the device's cache.
  std::atomic<bool> unfenced_markers{false};

  std::atomic<bool> per_thread_used{false};

  // For the report. Calls are counted only on request, since every thread would share the line.
  bool reporting = false;
  alignas(64) std::atomic<uint64_t> promoted_streams{0};
  std::atomic<uint64_t> handled_calls{0};
  std::atomic<uint64_t> redirected_calls{0};
};

inline constinit Process process;

struct ThisThread {
  bool in_wrapper = false;    // the runtime calls some of its own exports
  bool stepped_down = false;  // whether a bypass was known when the current call began
};

[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThisThread this_thread;

/// Reads the settings and the bound runtime's version, once.
Mode decide_mode();

/// For a call that may leave a marker with no cache write-back at the end of a stream.
void expect_unfenced_markers();

inline void count(std::atomic<uint64_t>& counter) {
  if (process.reporting) counter.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace rill::dropin
