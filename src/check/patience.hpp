// How the checker waits for the device. The work may be waiting for this thread, so it gives up.
#pragma once

#include <thread>

#include "src/support/wait.hpp"

namespace rill::core::checker {

using Duration = std::chrono::steady_clock::duration;
inline constexpr Duration kPatience = std::chrono::seconds(1);

/// Unlike a Wait it serves no hook, since a hook could submit work meanwhile.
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

}  // namespace rill::core::checker
