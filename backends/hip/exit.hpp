// HIP releases a finished command in a handler on a thread of HSA's, and from 6.4 a graph's
// executable too. That can be after every wait for the command has returned. If the program exits
// meanwhile, the handler uses a device that HIP has torn down, and crashes.
#pragma once

namespace rill::backends::rocm {

/// Has the process's exit wait for the handlers that are due. Call it once HIP has started, and
/// before rill registers its own exit handler, which may destroy executables.
void await_handlers_at_exit();

}  // namespace rill::backends::rocm
