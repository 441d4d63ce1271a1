// Creating, borrowing and adopting streams, and what happens after the program destroys one.
#pragma once

#include "src/stream/stream_set.hpp"

namespace rill::core {

/// A context's set, with its null stream and its per-thread handle.
std::unique_ptr<StreamSet> make_stream_set(Context& context, ObserverFactory observe,
                                           const CaptureCalls& capture_calls);

StreamHandle create_stream(Context& context, const rill_stream_options& options);
/// A private stream for rill's own short use.
StreamHandle create_helper_stream(Context& context);
/// For the null and per-thread handles it returns the context's own objects. Do not close those.
Stream& wrap_stream(Context& context, void* native, Stream::Ownership ownership,
                    const rill_stream_options& options);

/// The calling thread's own default stream.
Stream& this_threads_stream(Context& context);
/// The stream that a handle means on this thread.
[[gnu::always_inline]] inline Stream& resolve(Stream& stream) {
  return stream.has(Stream::kPerThread) ? this_threads_stream(stream.context) : stream;
}

}  // namespace rill::core
