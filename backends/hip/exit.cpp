#include "backends/hip/exit.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <thread>

namespace rill::backends::rocm {
namespace {

using namespace std::chrono_literals;

/// The handlers' thread also runs host functions, and one of those may never return.
constexpr auto kPatienceAtExit = 1s;
constexpr int kHsaConditionEqual = 0;

int (*hsa_signal_create)(int64_t value, uint32_t consumers, const void* agents, uint64_t* signal);
int (*hsa_amd_signal_async_handler)(uint64_t signal, int condition, int64_t value,
                                    bool (*handler)(int64_t, void*), void* user);

std::atomic<pid_t> process_with_executables{0};  // a forked child has no handlers' thread

// One thread runs all handlers, so a new one that is due at once comes after those that are due.
void await_handlers() {
  static std::atomic<bool> has_run{false};
  const auto handler = [](int64_t, void*) {
    has_run = true;
    return false;  // do not run again
  };
  uint64_t signal = 0;
  if (process_with_executables != getpid() || hsa_signal_create(0, 0, nullptr, &signal) != 0 ||
      hsa_amd_signal_async_handler(signal, kHsaConditionEqual, 0, handler, nullptr) != 0)
    return;
  const auto deadline = std::chrono::steady_clock::now() + kPatienceAtExit;
  while (!has_run && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(100us);
}

}  // namespace

void await_handlers_at_exit(void* hip_library) {
  const auto find = [&]<class Function>(Function*& slot, const char* name) {
    return (slot = reinterpret_cast<Function*>(dlsym(hip_library, name))) != nullptr;
  };
  if (find(hsa_signal_create, "hsa_signal_create") &&
      find(hsa_amd_signal_async_handler, "hsa_amd_signal_async_handler"))
    std::atexit(await_handlers);
}

void note_executable() { process_with_executables = getpid(); }

}  // namespace rill::backends::rocm
