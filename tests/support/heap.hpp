// Replaces operator new in the whole process, to count what is live and to fail on demand.
#pragma once

#include <cstddef>
#include <functional>

namespace test::heap {

size_t live_blocks();
size_t live_bytes();

struct Use {
  size_t allocations = 0;
  long long growth = 0;  ///< bytes allocated less bytes freed
};
/// What the calling thread does to the heap while `action` runs.
Use use_during(const std::function<void()>& action);

/// Asked before each allocation, on any thread. True fails it.
void set_interceptor(bool (*should_fail)());

}  // namespace test::heap
