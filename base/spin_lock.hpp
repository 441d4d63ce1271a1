// A one-byte lock that costs one atomic instruction when it is free.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace rill::base {

inline void cpu_relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

class SpinLock {
 public:
  bool try_lock() { return !held_.exchange(true, std::memory_order_acquire); }
  void unlock() { held_.store(false, std::memory_order_release); }
  void lock() {
    if (!try_lock()) [[unlikely]]
      contend();
  }

 private:
  // The holder may be descheduled or inside a driver call, so a waiter ends up sleeping.
  [[gnu::noinline]] void contend() {
    for (unsigned round = 0; held_.load(std::memory_order_relaxed) || !try_lock(); ++round) {
      if (round < 128)
        cpu_relax();
      else if (round < 256)
        std::this_thread::yield();
      else
        std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }

  std::atomic<bool> held_{false};
};

}  // namespace rill::base
