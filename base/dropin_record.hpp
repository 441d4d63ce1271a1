// How librill records all of a context's work under the CUDA drop-in. `cuCtxRecordEvent`
// invalidates captures, and the driver has no call that tells whether any stream is capturing.
#pragma once

namespace rill::base {

inline constexpr const char* kDropinRecordSymbol = "rill_cuda_dropin_record_context_1";

/// As `cuCtxRecordEvent`, but returns CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED with no harm done if a
/// capture may be open, or if the driver lacks the call.
using DropinRecord = int(void* context, void* event);

}  // namespace rill::base
