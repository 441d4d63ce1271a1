// Replaces operator new in the whole process, to count what is live and to fail on demand.
#pragma once

#include <cstddef>

namespace test::heap {

size_t live_blocks();
size_t live_bytes();
/// Asked before each allocation, on any thread. True fails it.
void set_interceptor(bool (*should_fail)());

}  // namespace test::heap
