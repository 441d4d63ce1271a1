// A host kernel that runs over the cores.
#pragma once

#include "src/stream/stream.hpp"

namespace rill::core {

/// See rill_stream_for_each.
void for_each(Stream& stream, const char* name, size_t count, rill_range_function function,
              void* user, size_t user_bytes, rill_callback release, void* released);

}  // namespace rill::core
