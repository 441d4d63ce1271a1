#include "src/support/process.hpp"

#include <pthread.h>

#include <cstdlib>
#include <mutex>
#include <new>
#include <vector>

#include "base/immortal.hpp"
#include "base/mutex.hpp"
#include "src/support/error.hpp"

namespace rill::core {
namespace {

constexpr unsigned kForked = 1, kExiting = 2, kOneScope = 4;

thread_local unsigned host_function_depth = 0;

struct ExitFunctions {
  base::Mutex mutex;
  std::vector<std::function<void()>> list RILL_GUARDED_BY(mutex);
};

void on_exit() {
  if (restrictions & (kForked | kExiting)) return;
  auto& functions = base::immortal<ExitFunctions>();
  base::Lock lock(functions.mutex);
  const auto list = std::move(functions.list);
  lock.unlock();
  for (const auto& function : list) function();
  restrictions |= kExiting;
}

}  // namespace

std::atomic<unsigned> restrictions{0};

void check_restrictions() {
  if (restrictions & kForked)
    fail(RILL_ERROR_FORKED,
         "this process was forked after rill had been used, and drivers do not survive that; "
         "fork first, or exec in the child");
  if (in_host_function())
    fail(RILL_ERROR_IN_HOST_FUNCTION,
         "called from an in-stream host function, where a driver call can deadlock; use a "
         "completion queue's continuation");
}

bool forked_or_exiting() { return restrictions & (kForked | kExiting); }
bool in_host_function() { return host_function_depth > 0; }

void keep_reachable(const void* object) noexcept {
  struct Kept {
    const void* object;
    Kept* next;
  };
  static std::atomic<Kept*> kept{nullptr};
  if (auto* entry = new (std::nothrow) Kept{object, nullptr}) entry->next = kept.exchange(entry);
}

void watch_process() {
  static std::once_flag once;
  std::call_once(once, [] { pthread_atfork(nullptr, nullptr, [] { restrictions |= kForked; }); });
  std::atexit(on_exit);
}

void before_exit(std::function<void()> function) {
  auto& functions = base::immortal<ExitFunctions>();
  const base::Lock lock(functions.mutex);
  functions.list.push_back(std::move(function));
  watch_process();
}

HostFunctionScope::HostFunctionScope() {
  restrictions.fetch_add(kOneScope, std::memory_order_relaxed);
  ++host_function_depth;
}

HostFunctionScope::~HostFunctionScope() {
  --host_function_depth;
  restrictions.fetch_sub(kOneScope, std::memory_order_relaxed);
}

}  // namespace rill::core
