// Stream capture on HIP, made to behave as rill_backend requires. Each function expects the
// stream's device to be current, and may throw std::bad_alloc.
#pragma once

#include "backends/hip/runtime.hpp"

namespace rill::backends::rocm {

/// Finds out, once, whether a capture refuses an empty fill, which changed after 7.2. Until it is
/// known to, `is_capturing` uses the documented call. The stream is a non-blocking one.
void try_empty_fill(void* context, Handle new_stream);

/// O(1), unlike hipStreamIsCapturing. Works with any device current.
bool is_capturing(Handle stream);

int capture_begin(Handle stream, int mode);
int capture_end(Handle stream, Handle* graph);
int capture_info(Handle stream, rill_capture_status* status, uint64_t* id, Handle* graph);
int capture_record(Handle event, Handle stream);
int capture_wait(Handle stream, Handle event);
int capture_graph(Handle stream, Handle graph);
/// Null unless the stream stands behind one node, of the graph that its capture will give.
int capture_node(Handle stream, Handle* node);
int capture_external_record(Handle event, Handle stream);
int capture_external_wait(Handle stream, Handle event);
int capture_kernel(Handle stream, const KernelNode& kernel);
int capture_host_function(Handle stream, HostNode call);

/// Call before destroying any event.
void forget_captured_event(Handle event);

}  // namespace rill::backends::rocm
