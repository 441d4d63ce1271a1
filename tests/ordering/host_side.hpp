// What rill does on the host without its backend: it copies to and from staging, and it looks at
// the time. This program replaces those functions of the C library.
#pragma once

#include <cstddef>

namespace test::ordering {

/// Returns true if it has dealt with the copy, which then moves no data.
using CopyObserver = bool (*)(void* to, const void* from, size_t bytes);

/// From now on `observer` sees every memcpy. The monotonic clock moves a fixed step each time it is
/// read and no thread yields or sleeps, so a run does not depend on timing. Null ends all that.
void simulate_host(CopyObserver observer);

}  // namespace test::ordering
