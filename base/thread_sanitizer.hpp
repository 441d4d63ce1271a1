// Keeps rill out of ThreadSanitizer's sight, in a program that was built with it and runs on the
// host backend. The sanitizer intercepts rill's locks, which would order the program's accesses by
// chance. src/check/sanitizer.cpp gives it the order that rill promises instead.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <utility>

namespace rill::base::tsan {

inline constinit std::atomic<bool> active{false};
inline bool is_active() { return active.load(std::memory_order_relaxed); }

/// Set before `active` is. Makes the sanitizer ignore, or heed, the calling thread.
inline constinit std::add_pointer_t<void(bool)> set_ignored = nullptr;
inline constinit thread_local bool is_ignored = false;

/// Returns the previous state.
[[gnu::cold, gnu::noinline]] inline bool exchange_ignored(bool ignored) {
  if (ignored != is_ignored) set_ignored(ignored);
  return std::exchange(is_ignored, ignored);
}

template <bool kIgnored>
class Scope {
 public:
  [[gnu::always_inline]] Scope()
      : restores_(is_active() && exchange_ignored(kIgnored) != kIgnored) {}
  [[gnu::always_inline]] ~Scope() {
    if (restores_) [[unlikely]]
      exchange_ignored(!kIgnored);
  }
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

 private:
  const bool restores_;
};

/// Around rill's own code.
using Hidden = Scope<true>;
/// Around the program's code that rill calls.
using Shown = Scope<false>;

/// One operation of the program's, which the host backend runs as one piece of work or several.
class Operation {
 public:
  virtual ~Operation() = default;

  /// Call for each piece of work that is queued or captured for it.
  virtual void count_work() = 0;
  /// Calls `work`. `launch` is that of the graph which the work is part of, or null.
  virtual bool run(Operation* launch, const std::function<bool()>& work) = 0;
  /// From within `work`: calls `part` with each index below kParts, in no order among themselves.
  virtual void run_parts(const std::function<void(size_t)>& part) = 0;
};

inline constexpr size_t kParts = 4;
/// The operation whose work the calling thread is running, or null.
inline constinit thread_local Operation* running = nullptr;

/// The operation that the calling thread is giving to the backend, or null.
inline constinit thread_local const std::shared_ptr<Operation>* submitted = nullptr;

/// The same for one piece of work that the backend takes.
inline std::shared_ptr<Operation> take_submitted() {
  if (!is_active() || !submitted || !*submitted) return nullptr;
  (*submitted)->count_work();
  return *submitted;
}

}  // namespace rill::base::tsan
