// The moments at which a driver must not be called: in a forked child, in a host function, at exit.
#pragma once

#include <atomic>
#include <functional>

namespace rill::core {

/// Not 0 while any of them may apply to some thread, so that the usual check is one load.
extern std::atomic<unsigned> restrictions;

[[gnu::cold]] void check_restrictions();
[[gnu::cold]] bool forked_or_exiting();
[[gnu::cold]] bool in_host_function();

/// Fails in a forked child and in a host function.
[[gnu::always_inline]] inline void check_callable() {
  if (restrictions.load(std::memory_order_relaxed) != 0) [[unlikely]]
    check_restrictions();
}

/// Whether destroy calls must leave everything as it is.
inline bool abandoned() {
  return restrictions.load(std::memory_order_relaxed) != 0 && forked_or_exiting();
}

/// Remembers an abandoned object, so that a program's leak checker does not report it at exit.
[[gnu::cold]] void keep_reachable(const void* object) noexcept;

/// Whether a destroy call may use the driver, or has to leave that for later.
inline bool may_call_driver() {
  return restrictions.load(std::memory_order_relaxed) == 0 ||
         !(forked_or_exiting() || in_host_function());
}

/// Starts watching for fork and exit. Call after each driver has started: exit handlers run in
/// reverse, so rill then stops before the driver does.
void watch_process();
/// Runs `function` once at exit, while the drivers still work.
void before_exit(std::function<void()> function);

/// Marks the thread as running a program's host function or host kernel.
class HostFunctionScope {
 public:
  HostFunctionScope();
  ~HostFunctionScope();
  HostFunctionScope(const HostFunctionScope&) = delete;
  HostFunctionScope& operator=(const HostFunctionScope&) = delete;
};

}  // namespace rill::core
