// Where the vendor's call to destroy a stream waits for the stream, rill's does not, and leaves a
// last marker on it. HIP can crash if that marker finishes while the runtime is being torn down.
#pragma once

#include "src/device/context.hpp"

namespace rill::core {

/// Has the process's exit wait, for a second at most, for the context's destroyed streams.
void await_destroyed_streams_at_exit(Context& context);

}  // namespace rill::core
