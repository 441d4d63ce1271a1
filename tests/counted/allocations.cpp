#include "counted/allocations.hpp"

#include <malloc.h>

#include <cstdlib>
#include <new>

namespace {

thread_local bool counting = false;
thread_local test::HeapUse use;

}  // namespace

#pragma GCC visibility push(default)

void* operator new(size_t bytes, const std::nothrow_t&) noexcept {
  void* pointer = std::malloc(bytes ? bytes : 1);
  if (counting)
    ++use.allocations, use.growth += static_cast<long long>(malloc_usable_size(pointer));
  return pointer;
}

void* operator new(size_t bytes) {
  if (void* pointer = operator new(bytes, std::nothrow)) return pointer;
  throw std::bad_alloc();
}

void operator delete(void* pointer) noexcept {
  if (counting) use.growth -= static_cast<long long>(malloc_usable_size(pointer));
  std::free(pointer);
}

void operator delete(void* pointer, size_t) noexcept { operator delete(pointer); }
void* operator new[](size_t bytes) { return operator new(bytes); }
void operator delete[](void* pointer) noexcept { operator delete(pointer); }
void operator delete[](void* pointer, size_t) noexcept { operator delete(pointer); }

#pragma GCC visibility pop

namespace test {

HeapUse heap_use_during(const std::function<void()>& action) {
  use = {};
  counting = true;
  action();
  counting = false;
  return use;
}

}  // namespace test
