// Counts this program's heap use, the library's included.
#pragma once

#include <cstddef>
#include <functional>

namespace test {

struct HeapUse {
  size_t allocations = 0;
  long long growth = 0;  ///< bytes allocated less bytes freed
};

/// What the calling thread does with operator new while `action` runs.
HeapUse heap_use_during(const std::function<void()>& action);

}  // namespace test
