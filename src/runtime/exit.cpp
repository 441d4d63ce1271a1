#include "src/runtime/exit.hpp"

#include "base/poll.hpp"
#include "src/stream/stream_set.hpp"
#include "src/support/process.hpp"
#include "src/support/wait.hpp"

namespace rill::core {
namespace {

// This is no `Wait`, since the program's hooks may be gone.
void await_destroyed_streams(Context& context) {
  static const Clock::time_point deadline = Clock::now() + std::chrono::seconds(1);  // for all
  try {
    if (context.was_reset()) return;
    for (const StreamPtr& stream : context.streams->snapshot())
      if (stream->has(Stream::kClosed))
        base::poll_for(deadline - Clock::now(), [&] {
          if (stream->timeline.has_markers()) stream->timeline.advance();
          return !stream->timeline.has_markers();
        });
  } catch (...) {
    return;  // after a device fault nothing finishes
  }
}

}  // namespace

void await_destroyed_streams_at_exit(Context& context) {
  before_exit([&context] { await_destroyed_streams(context); });
}

}  // namespace rill::core
