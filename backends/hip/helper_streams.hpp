// Keeps rill's helper streams off the hardware queues of the program's streams.
//
// HIP's streams share a few hardware queues for each priority, and a stream that waits holds up its
// queue. So helpers have the low priority, where there is one. Elsewhere they take turns on a few
// streams with a CU mask, each of which has a queue of its own. Those are blocking streams.
#pragma once

#include "backends/hip/runtime.hpp"

namespace rill::backends::rocm {

/// Whether streams of low priority are known to get queues of their own.
bool has_low_priority();

/// Gives one of the masked streams of the context, whose device is current. They last for good.
int take_masked_stream(void* context, Handle* stream);
bool is_masked_stream(void* context, Handle stream);

}  // namespace rill::backends::rocm
