// Giving a stream work on HIP, around the faults of each version. Each function expects the
// stream's device to be current, and may throw std::bad_alloc.
#pragma once

#include "backends/hip/runtime.hpp"

namespace rill::backends::rocm {

int copy(Handle stream, const rill_copy_region& region);
int fill(Handle stream, void* to, uint32_t value, size_t width, size_t count);
int call(Handle stream, HostNode call);
int launch(Handle stream, Handle kernel, const rill_launch_shape* shape, void** arguments);
int instantiate(Handle graph, Handle* executable);
int launch_graph(Handle executable, Handle stream);

}  // namespace rill::backends::rocm
