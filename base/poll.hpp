// Polling that runs none of the program's code, unlike `core::Wait`.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace rill::base {

using Duration = std::chrono::steady_clock::duration;

/// How long to sleep after `waited`: the overshoot stays near 6%, and a long wait wakes only about
/// a thousand times a second.
inline Duration nap_after(Duration waited) {
  using namespace std::chrono_literals;
  return std::clamp<Duration>(waited / 16, 10us, 1ms);
}

/// Returns whether `done` came true in time.
template <class Done>
bool poll_for(Duration patience, Done done) {
  using namespace std::chrono_literals;
  for (const auto start = std::chrono::steady_clock::now(); !done();) {
    const Duration waited = std::chrono::steady_clock::now() - start;
    if (waited >= patience) return false;
    waited < 1ms ? std::this_thread::yield() : std::this_thread::sleep_for(nap_after(waited));
  }
  return true;
}

}  // namespace rill::base
