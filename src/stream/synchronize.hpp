// The host's questions about streams and events, and its waits for them.
//
// A wait polls, so that it can keep a deadline and serve hooks. Then it makes one wait of the
// vendor's on the finished record, and retires what it has covered. A wait that has no need to
// poll, and is likely to be short, makes the vendor's wait at once.
#pragma once

#include "src/stream/stream.hpp"

namespace rill::core {

bool ready(Stream& stream);
void synchronize(Stream& stream, Wait& wait);
void synchronize(Event& event, Wait& wait);
/// See rill_event_synchronize_until.
void synchronize_until(Event& event, const uint32_t& flag, Wait& wait);
size_t synchronize_any(rill_event* const* events, size_t count, Wait& wait);

// For rill's own steps, on a resolved stream. These leave out the vendor's wait.

/// Waits for the work so far, and returns its end.
uint64_t await_work(Stream& stream, Wait& wait);
/// Waits until the stream has passed `sequence`.
void await(Stream& stream, uint64_t sequence, Wait& wait);

/// What any wait does once it has seen `sequence` passed.
void conclude_wait(Stream& stream, uint64_t sequence, Wait& wait);

}  // namespace rill::core
