// From 6.4 a graph's launch holds its executable until a handler has run on a thread of HSA's. That
// can be after every wait for the launch has returned. If the program has destroyed the executable
// and exits meanwhile, the handler frees it on a device that HIP has torn down, and crashes.
#pragma once

namespace rill::backends::rocm {

/// Has the process's exit wait for the handlers that are due. Call it once HIP has started, and
/// before rill registers its own exit handler, which may destroy executables.
void await_handlers_at_exit();

/// A process that never calls this does not wait.
void note_executable();

}  // namespace rill::backends::rocm
