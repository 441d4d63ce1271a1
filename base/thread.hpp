// How rill starts a thread of its own.
#pragma once

#include <pthread.h>

#include <csignal>
#include <thread>

#include "base/thread_sanitizer.hpp"

namespace rill::base {

/// Starts a detached thread that takes none of the signals that are sent to the process, since the
/// program may block them in its own threads later. Throws if the system refuses.
template <class Function>
void start_thread(const char* name, Function function) {
  struct Blocked {
    Blocked() {
      sigset_t signals;
      sigfillset(&signals);
      // A thread raises these itself, and a profiler samples with the last.
      for (const int own : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF})
        sigdelset(&signals, own);
      pthread_sigmask(SIG_BLOCK, &signals, &before);
    }
    ~Blocked() { pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before;
  } const inherited;
  std::thread([name, function]() mutable {
    pthread_setname_np(pthread_self(), name);
    const tsan::Hidden hidden;
    function();
  }).detach();
}

}  // namespace rill::base
