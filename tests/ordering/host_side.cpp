#include "ordering/host_side.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <ctime>

namespace {

constexpr int64_t kNanosecondsPerReading = 70'000, kSecond = 1'000'000'000;

test::ordering::CopyObserver observer = nullptr;
int64_t now = 0;

}  // namespace

void test::ordering::simulate_host(CopyObserver copies) { observer = copies; }

// Under names of their own, because the C library's declarations vary with its version and flags.
#define REPLACES(function) __asm__(#function) __attribute__((visibility("default")))
void* observed_copy(void* to, const void* from, size_t bytes) REPLACES(memcpy);
int stepped_time(clockid_t clock, timespec* time) REPLACES(clock_gettime);
int skipped_yield() REPLACES(sched_yield);
int skipped_sleep(const timespec* time, timespec* left) REPLACES(nanosleep);
int joined_thread(pthread_t thread) REPLACES(pthread_detach);

void* observed_copy(void* to, const void* from, size_t bytes) {
  return observer && observer(to, from, bytes) ? to : std::memmove(to, from, bytes);
}

int stepped_time(clockid_t clock, timespec* time) {
  if (!observer || clock != CLOCK_MONOTONIC) return syscall(SYS_clock_gettime, clock, time);
  now += kNanosecondsPerReading;
  *time = {now / kSecond, now % kSecond};
  return 0;
}

int skipped_yield() { return observer ? 0 : syscall(SYS_sched_yield); }

int skipped_sleep(const timespec* time, timespec* left) {
  return observer ? 0 : syscall(SYS_nanosleep, time, left);
}

// rill frees on a thread of its own where it has a deadline. The simulation is for one thread at a
// time, so its time stands still until that thread has ended.
int joined_thread(pthread_t thread) {
  if (observer) return pthread_join(thread, nullptr);
  return reinterpret_cast<int (*)(pthread_t)>(dlsym(RTLD_NEXT, "pthread_detach"))(thread);
}
