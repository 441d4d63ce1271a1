// The one kind of lock in rill, with the attributes that let Clang check who holds it.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <ctime>
#include <mutex>

#include "base/lock_order.hpp"

#ifdef __clang__
#define RILL_THREAD_SAFETY(...) __attribute__((__VA_ARGS__))
#else
#define RILL_THREAD_SAFETY(...)
#endif
#define RILL_GUARDED_BY(mutex) RILL_THREAD_SAFETY(guarded_by(mutex))
#define RILL_REQUIRES(mutex) RILL_THREAD_SAFETY(requires_capability(mutex))
#define RILL_ACQUIRES(...) RILL_THREAD_SAFETY(acquire_capability(__VA_ARGS__))
#define RILL_RELEASES(...) RILL_THREAD_SAFETY(release_capability(__VA_ARGS__))
#define RILL_ACQUIRES_IF_TRUE RILL_THREAD_SAFETY(try_acquire_capability(true))
#define RILL_UNCHECKED RILL_THREAD_SAFETY(no_thread_safety_analysis)

namespace rill::base {

inline void cpu_relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Called just after a lock is taken, orders all earlier stores before all later loads.
inline void fence_after_lock() {
#if defined(__x86_64__)
  std::atomic_signal_fence(std::memory_order_seq_cst);  // the lock's own instruction has done it
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// Uncontended, it costs one atomic instruction where std::mutex costs two, which shows beside a
/// record. The price is that an unlock can miss a thread that is just falling asleep, so sleepers
/// also wake by themselves after a millisecond.
class RILL_THREAD_SAFETY(capability("mutex")) Mutex {
 public:
  explicit constexpr Mutex(Rank rank = Rank::leaf) : rank_(rank) {}

  [[gnu::always_inline]] void lock() RILL_ACQUIRES() {
    check_lock_order(rank_);
    if (!take()) [[unlikely]]
      contend();
  }
  bool try_lock() RILL_ACQUIRES_IF_TRUE { return take(); }
  /// Outlasts a holder that is in a short driver call, but never sleeps.
  bool try_lock_briefly() RILL_ACQUIRES_IF_TRUE { return take() || spin(); }

  [[gnu::always_inline]] void unlock() RILL_RELEASES() {
    count_lock(rank_, -1);
    // Read first: once the lock is free, another thread may destroy it.
    if (wake_wanted_.load(std::memory_order_relaxed)) [[unlikely]]
      return unlock_and_wake();
    held_.store(0, std::memory_order_release);
  }

 private:
  bool take() {
    if (held_.exchange(1, std::memory_order_acquire)) return false;
    count_lock(rank_, +1);
    return true;
  }

  [[gnu::noinline]] bool spin(int rounds = 256) {
    for (; rounds > 0; --rounds, cpu_relax())
      if (!held_.load(std::memory_order_relaxed) && take()) return true;
    return false;
  }

  // Where threads sleep already, the holder is left to go on with its warm cache until the one that
  // it has woken takes over. That one tries longer, so each gets its turn.
  [[gnu::noinline]] void contend() {
    if (spin(sleepers_.load(std::memory_order_relaxed) > 0 ? 8 : 256)) return;
    ++sleepers_;
    do {
      wake_wanted_.store(true);
      const timespec limit{0, 1'000'000};
      syscall(SYS_futex, &held_, FUTEX_WAIT_PRIVATE, 1, &limit);
    } while (!spin());
    if (--sleepers_ > 0) wake_wanted_.store(true, std::memory_order_relaxed);
  }

  [[gnu::noinline]] void unlock_and_wake() {
    wake_wanted_.store(false, std::memory_order_relaxed);
    held_.store(0, std::memory_order_release);
    syscall(SYS_futex, &held_, FUTEX_WAKE_PRIVATE, 1);
  }

  std::atomic<uint32_t> held_{0};
  std::atomic<uint16_t> sleepers_{0};
  std::atomic<bool> wake_wanted_{false};
  const Rank rank_;
};

/// Holds a Mutex for a scope.
class RILL_THREAD_SAFETY(scoped_lockable) Lock {
 public:
  [[gnu::always_inline]] explicit Lock(Mutex& mutex) RILL_ACQUIRES(mutex) : mutex_(mutex) {
    mutex.lock();
  }
  Lock(Mutex& mutex, std::adopt_lock_t) RILL_REQUIRES(mutex) : mutex_(mutex) {}
  [[gnu::always_inline]] ~Lock() RILL_RELEASES() {
    if (held_) mutex_.unlock();
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

  [[gnu::always_inline]] void unlock() RILL_RELEASES() {
    held_ = false;
    mutex_.unlock();
  }
  void lock() RILL_ACQUIRES() {
    mutex_.lock();
    held_ = true;
  }

 private:
  Mutex& mutex_;
  bool held_ = true;
};

}  // namespace rill::base
