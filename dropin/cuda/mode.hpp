// Whether the drop-in batches in this process, and how it gets out of the way at fork and exit.
#pragma once

#include "dropin/cuda/process.hpp"

namespace rill::dropin::cuda {

/// Reads the settings and looks at the driver, once. The driver has been initialised, so the
/// program has set its variables by now, and tools have been injected.
Process::Mode decide_mode();

}  // namespace rill::dropin::cuda
