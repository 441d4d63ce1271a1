#include "backends/hip/exit.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>

#include "backends/hip/runtime.hpp"
#include "base/poll.hpp"

namespace rill::backends::rocm {
namespace {

using namespace std::chrono_literals;

/// The handlers' thread also runs host functions, and one of those may never return.
constexpr auto kPatienceAtExit = 1s;
constexpr int kHsaConditionEqual = 0;

pid_t process_with_handlers = 0;  // a forked child has no handlers' thread

// One thread runs all handlers, so a new one that is due at once comes after those that are due.
void await_handlers() {
  static std::atomic<bool> has_run{false};
  const auto handler = [](int64_t, void*) {
    has_run = true;
    return false;  // do not run again
  };
  uint64_t signal = 0;
  if (process_with_handlers != getpid() || api.hsa_signal_create(0, 0, nullptr, &signal) != 0 ||
      api.hsa_amd_signal_async_handler(signal, kHsaConditionEqual, 0, handler, nullptr) != 0)
    return;
  base::poll_for(kPatienceAtExit, [] { return has_run.load(); });
}

}  // namespace

void await_handlers_at_exit() {
  process_with_handlers = getpid();
  if (api.hsa_signal_create && api.hsa_amd_signal_async_handler) std::atexit(await_handlers);
}

}  // namespace rill::backends::rocm
