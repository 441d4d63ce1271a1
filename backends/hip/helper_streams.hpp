// Keeps rill's helper streams off the hardware queues of the program's streams.
//
// HIP's streams share a few hardware queues for each priority, and a stream that waits holds up its
// queue. A stream with a CU mask has a queue of its own. From 7.14 an execution context makes such
// streams non-blocking, and helpers take turns on a few of those: 7.17 ignores priorities. Before
// 7.14, helpers have the low priority.
#pragma once

#include "backends/hip/runtime.hpp"

namespace rill::backends::rocm {

/// The context's device is current.
int create_helper_stream(void* context, Handle* stream);

/// Whether this is one of the helper streams with a CU mask, which last for good.
bool is_masked_stream(void* context, Handle stream);

}  // namespace rill::backends::rocm
