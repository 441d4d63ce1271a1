#include "support/heap.hpp"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

namespace {

// Relaxed, so that counting orders no threads and hides no race from ThreadSanitizer.
constexpr auto kRelaxed = std::memory_order_relaxed;
std::atomic<size_t> blocks{0}, bytes{0};
std::atomic<bool (*)()> interceptor{nullptr};
constinit thread_local test::heap::Use own;

}  // namespace

size_t test::heap::live_blocks() { return blocks; }
size_t test::heap::live_bytes() { return bytes; }
void test::heap::set_interceptor(bool (*should_fail)()) { interceptor = should_fail; }

test::heap::Use test::heap::use_during(const std::function<void()>& action) {
  own = {};
  action();
  return own;
}

// A sanitizer has its own of each form, so none can be left to forward by default.
void* operator new(size_t size, const std::nothrow_t&) noexcept {
  const auto should_fail = interceptor.load(kRelaxed);
  void* block = should_fail && should_fail() ? nullptr : std::malloc(size);
  if (!block) return nullptr;
  blocks.fetch_add(1, kRelaxed);
  bytes.fetch_add(malloc_usable_size(block), kRelaxed);
  ++own.allocations;
  own.growth += static_cast<long long>(malloc_usable_size(block));
  return block;
}

void* operator new(size_t size) {
  if (void* block = operator new(size, std::nothrow)) return block;
  throw std::bad_alloc();
}

void operator delete(void* block) noexcept {
  if (!block) return;
  blocks.fetch_sub(1, kRelaxed);
  bytes.fetch_sub(malloc_usable_size(block), kRelaxed);
  own.growth -= static_cast<long long>(malloc_usable_size(block));
  std::free(block);
}

void* operator new[](size_t size) { return operator new(size); }
void* operator new[](size_t size, const std::nothrow_t& tag) noexcept {
  return operator new(size, tag);
}
void operator delete[](void* block) noexcept { operator delete(block); }
void operator delete(void* block, size_t) noexcept { operator delete(block); }
void operator delete[](void* block, size_t) noexcept { operator delete(block); }
