// How long the checker waits for the device. The work may be waiting for this thread, so it gives
// up. It polls with no `Wait`, since a hook could submit work meanwhile.
#pragma once

#include "base/poll.hpp"

namespace rill::core::checker {

using base::Duration;
using base::poll_for;

inline constexpr Duration kPatience = std::chrono::seconds(1);

}  // namespace rill::core::checker
