// What the operating system knows of an address.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace rill::base {

inline const void* const heap_end_at_load = sbrk(0);

/// Whether the host can read the byte.
inline bool is_readable(const void* address) {
  // Most small arrays are in malloc's main heap, and a system call would show beside their copies.
  if (address >= heap_end_at_load && address < sbrk(0)) return true;
  // The kernel reads the signal set before it refuses the request, so this changes nothing, and
  // unlike a read of our own it cannot crash.
  constexpr uintptr_t kSetBytes = 8;
  const int saved = errno;
  const uintptr_t set = reinterpret_cast<uintptr_t>(address) / kSetBytes * kSetBytes;
  const bool readable =
      syscall(SYS_rt_sigprocmask, -1, set, nullptr, kSetBytes) != 0 && errno != EFAULT;
  errno = saved;
  return readable;
}

}  // namespace rill::base
