// The subject is a raw HIP program that prints what it sees. The tests run it with and without the
// drop-in and compare. What must hold on any runtime it checks itself, and exits if it does not.
#pragma once

#include <dlfcn.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <functional>
#include <string>

#include "kernels.hpp"

[[noreturn]] void fail(const char* file, int line, const std::string& what);

#define EXPECT(condition) ((condition) ? void() : fail(__FILE__, __LINE__, #condition))
#define HIP(call) check_hip(call, __FILE__, __LINE__, #call)
/// Prints a call's result and the last error that it leaves.
#define SHOW(call) show_result(#call, call)

inline void check_hip(hipError_t error, const char* file, int line, const char* call) {
  if (error != hipSuccess) fail(file, line, call + (" gave " + std::to_string(error)));
}

inline void show(const std::string& label, long long value) {
  std::printf("%s: %lld\n", label.c_str(), value);
}

inline int show_result(const char* label, hipError_t result) {
  std::printf("%s: %d, last error %d\n", label, result, hipPeekAtLastError());
  return result;
}

/// For example 502 or 603.
int runtime_version();

/// A function that the headers or the runtime may lack. Null if the runtime does.
template <class... Args>
auto optional(const std::string& name) {
  return reinterpret_cast<hipError_t (*)(Args...)>(dlsym(RTLD_DEFAULT, name.c_str()));
}

/// The runtime's own function, whether or not the drop-in is loaded.
template <class... Args>
auto bare(const char* name) {
  const auto find = reinterpret_cast<void* (*)(void*, const char*)>(
      dlsym(RTLD_DEFAULT, "rill_dropin_bare_symbol"));
  return find ? reinterpret_cast<hipError_t (*)(Args...)>(find(nullptr, name))
              : optional<Args...>(name);
}

/// A handle on the runtime's library, as ctypes would get it.
void* runtime_library();

hipStream_t make_stream(unsigned flags = hipStreamDefault);
hipStream_t make_masked_stream();
hipEvent_t make_event();
hipEvent_t record(hipStream_t stream);
/// Zeroed device memory, which the host can also read over the software HSA layer.
uint32_t* make_cell();
/// `mix` from a module on the current device.
hipFunction_t mix_function();
void launch_from_module(hipStream_t stream, Mix work);
void synchronize_devices();

/// Long enough for work that is not held back to overtake it.
constexpr uint32_t kSlowMicros = 3000;

inline Mix assign(uint32_t* to, uint32_t value, uint32_t micros = 0) {
  return {to, nullptr, 0, value, micros};
}

inline Mix copy(uint32_t* to, const uint32_t* from) { return {to, from, 0, 0, 0}; }

/// Whether work on `second` waits for slow work that was put on `first` before it.
bool waits_for(hipStream_t first, hipStream_t second);

/// Holds a stream until it is opened or destroyed. The subject fails if that takes too long.
class Gate {
 public:
  explicit Gate(hipStream_t stream);
  ~Gate() { open(); }
  Gate(const Gate&) = delete;

  void open() { *open_ = true; }

 private:
  std::atomic<bool>* open_;
};

bool eventually(const std::function<bool()>& condition,
                std::chrono::milliseconds patience = std::chrono::seconds(10));

inline bool completes(hipEvent_t event) {
  return eventually([&] { return hipEventQuery(event) == hipSuccess; });
}

/// Load on the machine can make this miss a fault, but never report a false one.
inline bool stays_pending(hipEvent_t event) {
  return !eventually([&] { return hipEventQuery(event) == hipSuccess; },
                     std::chrono::milliseconds(3));
}

// The suites, chosen by name on the command line.
void entry_points();
void random_programs();
void stream_rules();
void capture_rules();
void device_rules();
void threads();
void reset();
void reset_early();
void no_device();
void bypass_late();
void look_up_late();
void look_up_by_proc_address();
void look_up_by_dlsym();
void null_queries();
void busy_polling();
void create_unseen();
void underlying_flags();
void default_queues();
void first_calls();
void bare_waits();
void unread_errors();
