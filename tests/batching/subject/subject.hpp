// Plain CUDA programs on the driver's API. Each prints what it has seen, and the tests compare that
// between a bare run and a batched one. They run on a GPU and on the simulated driver alike.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <atomic>
#include <cstdio>
#include <functional>
#include <string>
#include <thread>
#include <vector>

#include "batching/kernels.hpp"

namespace subject {

using kernels::Cell;
using kernels::kCells;
using Flag = std::atomic<unsigned>;

constexpr size_t kFieldBytes = kCells * sizeof(Cell);

/// Ends the program if a call has failed.
void ok(CUresult result, const char* file = __builtin_FILE(), int line = __builtin_LINE());

inline void show(const char* what, uint64_t value) { std::printf("%s: %lu\n", what, value); }
long setting(const char* name, long fallback);

/// A function that only the simulated driver has, or null.
template <class Function>
Function* simulated(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_DEFAULT, name));
}

/// Calls the simulated driver's entry point that the drop-in cannot know, and returns its result.
Cell call_of_later_driver(CUdeviceptr field);

/// The file of the kernels' module, in variant 0 or 1.
std::string module_file(int variant);
CUfunction load_function(const char* name, int variant = 0, CUmodule* module = nullptr);

CUstream new_stream(unsigned flags = CU_STREAM_NON_BLOCKING);
CUevent new_event(unsigned flags = CU_EVENT_DISABLE_TIMING);
CUdeviceptr new_field();
uint64_t hash_of(const Cell* cells);

/// Returns whether `done` came true in time. It calls nothing of the driver's.
bool spin_until(const std::function<bool()>& done);

struct Shape {
  unsigned grid = kCells, block = 32, shared_bytes = 0, cluster = 0;
  bool is_programmatic = false;
};

CUresult launch_with(CUfunction function, Shape shape, CUstream stream, void** values,
                     void** extra = nullptr);

template <class... Arguments>
CUresult launch(CUfunction function, Shape shape, CUstream stream, Arguments... arguments) {
  void* values[] = {&arguments..., nullptr};
  return launch_with(function, shape, stream, values);
}

/// The current context with the kernels, two fields, and flags in mapped memory. Each kernel has
/// been launched once, so that its next launch can be held.
struct Rig {
  Rig();

  /// Launches `count` kernels, whose result depends on the order of all that went before.
  void step(CUstream stream, int count = 3, Shape shape = {});
  /// Repeats a step and a wait until it goes as a graph.
  void warm_up(CUstream stream, int count = 3, Shape shape = {});
  void post(CUstream stream, Flag& flag, unsigned value = 1) const;
  void await(CUstream stream, Flag& flag, unsigned value = 1) const;

  /// The hash of both fields, read in the order of `stream`.
  uint64_t read(CUstream stream) const;
  /// Waits for the context, and prints the fields and whether any kernel gave up waiting.
  void finish() const;
  /// Runs `function` on a thread of its own, with the context current.
  std::jthread thread(std::function<void()> function) const;

  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction mix, post_kernel = nullptr, await_kernel = nullptr;
  CUdeviceptr a, b;
  Cell salt = 0;
  Flag* flags = nullptr;  // 15 of them, and then the kernels' sign of a timeout
  Cell* pinned = nullptr;
};

/// Runs at exit, after the handlers of whatever has seen a call to the driver since cuInit.
inline std::function<void()> last_words = [] {};

struct Case {
  Case(const char* name, void (*run)());
};

}  // namespace subject

#define SUBJECT(name)                                       \
  static void name();                                       \
  static const subject::Case name##_is_a_case(#name, name); \
  static void name()
