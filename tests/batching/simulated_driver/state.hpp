// A CUDA driver whose device is host threads. It is as awkward as the real one was seen to be: a
// queue fills, instantiating waits for every kernel and blocks other threads meanwhile, handles
// come back, and a patch keeps the old cluster. It aborts where the real one would misbehave in
// silence.
#pragma once

#include <cuda.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "batching/kernels.hpp"

namespace sim {

using Lock = std::unique_lock<std::mutex>;

struct Progress {
  bool has_started = false;
  bool has_finished = false;
};
using Ticket = std::shared_ptr<Progress>;

/// Runs on a stream's thread. False is a device fault.
using Work = std::function<bool()>;

struct Operation {
  Ticket ticket;
  std::vector<Ticket> after;
  Ticket after_start_of;  // with one hardware queue, the operation before it in the context
  Work work;
};

struct Kernel {
  const char* name;
  std::vector<std::pair<size_t, size_t>> parameters;  // offsets and sizes
  bool (*run)(const kernels::Block&, const std::byte* arguments);
};

struct Launch {
  CUfunction function;
  unsigned grid[3], block[3], shared_bytes, cluster = 0;
  std::vector<std::byte> arguments;
};

}  // namespace sim

struct CUstream_st {
  CUcontext context;
  bool is_blocking;
  bool is_destroyed = false;
  bool has_thread = false;
  std::deque<sim::Operation> queue;
  sim::Ticket last;
  CUgraph capture = nullptr;
  CUstreamCaptureMode capture_mode{};
  bool is_invalidated = false;
};

struct CUctx_st {
  int device = 0;
  int references = 0;
  unsigned long long id = 0;
  bool is_active = false;
  CUresult fault = CUDA_SUCCESS;
  int blocking_calls = 0;  // calls that wait for the device, and keep all submissions out
  int submitting = 0;      // calls that may be blocked on a full queue
  uint64_t limits_version = 0;
  CUstream null_stream = nullptr;
  std::vector<CUstream> streams;  // the null stream, per-thread and destroyed ones too
  std::map<std::thread::id, CUstream> per_thread;
  sim::Ticket last;
};

struct CUevent_st {
  CUcontext context;
  std::vector<sim::Ticket> tickets;
};

/// Also a CUkernel, for a library's. Its CUfunction is then the next one in memory.
struct CUfunc_st {
  const sim::Kernel* kernel = nullptr;  // null once it is unloaded
  bool is_kernel = false;
  int most_shared_bytes = 0;
  uint64_t version = 0;  // changes with an attribute, and with loading
};

struct CUgraphNode_st {
  std::optional<sim::Launch> launch;
  sim::Work transfer;
  std::vector<uint64_t> allocations;  // the numbers of those that a transfer names
  uint64_t function_version = 0;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;  // a chain
  int missing_edges = 0;
};

namespace sim {

struct Allocation {
  size_t bytes;
  uint64_t number;
  CUcontext context;
};

struct State {
  std::mutex mutex;  // guards everything in the driver
  std::condition_variable changed;
  CUctx_st primary[2];
  std::set<CUcontext> contexts;
  std::map<CUdeviceptr, Allocation> allocations;
  std::map<CUdeviceptr, CUdeviceptr> pinned;  // the end of each allocation
  uint64_t allocations_made = 0;
  size_t allocated_bytes = 0;
  size_t empty_modules_loaded = 0;
  std::set<CUevent> events;
  std::map<CUgraphExec, CUcontext> executables;
  std::set<CUgraph> graphs;
  std::set<std::string> fail_next;
  long calls_until_failure;
};

State& state();
long setting(const char* name, long fallback);
[[noreturn]] void misuse(const char* what);

CUcontext current();
inline thread_local bool is_in_host_function = false;
inline thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

/// What a call in `context` fails with before it does anything.
CUresult check(CUcontext context);
/// Whether this call is the one that sim_fail_next or SIM_FAILING_CALL names.
bool is_to_fail(const char* name, bool counts = true);
/// For a call that is unsafe during a capture in global mode, which it then invalidates.
CUresult check_captures();

/// Null if the stream needs a context and there is none.
CUstream resolve(CUstream handle, bool per_thread = false);
CUstream new_stream(CUcontext context, bool is_blocking);
/// Waits for room in the queue.
CUresult submit(Lock& lock, CUstream stream, Work work, std::vector<Ticket> also_after = {});
bool has_finished(CUstream stream);
void synchronize(Lock& lock, CUcontext context);
/// The same, but no other thread can submit meanwhile.
void synchronize_alone(Lock& lock, CUcontext context);

/// The number of the allocation that has all of the range, or 0.
uint64_t allocation_of(CUdeviceptr address, size_t bytes);
Work fill_work(CUdeviceptr to, unsigned value, unsigned element_bytes, size_t count);
Work copy_work(CUdeviceptr to, CUdeviceptr from, size_t bytes);

CUresult validate(const Launch& launch);
CUresult take_arguments(Launch& launch, void** values, void** extra);
Work work_of(const Launch& launch);

}  // namespace sim

/// Begins an entry point that needs the current context.
#define SIM_ENTER()                   \
  sim::Lock lock(sim::state().mutex); \
  if (const CUresult error = sim::check(sim::current())) return error

/// Begins one that works on a stream, and makes `stream` its object.
#define SIM_ENTER_STREAM(...)                            \
  sim::Lock lock(sim::state().mutex);                    \
  CUstream_st* const stream = sim::resolve(__VA_ARGS__); \
  if (const CUresult error = sim::check(stream ? stream->context : nullptr)) return error

#define SIM_MAY_FAIL() \
  if (sim::is_to_fail(__func__)) return CUDA_ERROR_OUT_OF_MEMORY
