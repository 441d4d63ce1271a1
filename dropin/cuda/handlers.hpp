// One function for each role of roles.hpp. Each returns what the program is to get.
#pragma once

#include "dropin/cuda/call.hpp"

namespace rill::dropin::cuda::handlers {

// commands.cpp: what can be held
int launch(const Call& call);
int launch_with_attributes(const Call& call);
int fill(const Call& call, unsigned element_bytes);
int copy(const Call& call);
int record(const Call& call, unsigned flags);

// ordering.cpp: other work
int may_block(const Call& call);
int on_stream(const Call& call);
int on_all_streams(const Call& call);
int revoking(const Call& call);
int invalidating(const Call& call);
int wait_for_event(const Call& call);
int launch_graph(const Call& call);

// captures.cpp
int begin_capture(const Call& call);
int end_capture(const Call& call);
int unclassified(const Call& call);

// waits.cpp: the host observes the device
int blocking_copy(const Call& call);
int synchronize_stream(const Call& call);
int synchronize_event(const Call& call);
int synchronize_context(const Call& call);
int query_stream(const Call& call);
int query_event(const Call& call);

// lifetimes.cpp
int create_stream(const Call& call);
int change_stream(const Call& call);
int destroy_stream(const Call& call);
int create_event(const Call& call);
int destroy_event(const Call& call);
int allocate(const Call& call);
int free(const Call& call);
int unload_module(const Call& call);
int destroy_context(const Call& call);
int retain_primary_context(const Call& call);
int release_primary_context(const Call& call);
int reset_primary_context(const Call& call);

// functions.cpp
int query_function(const Call& call);
int set_function(const Call& call);
/// After this, no call about a function counts as a repetition.
void forget_function_calls();

}  // namespace rill::dropin::cuda::handlers
