// One device: its backend, its first fatal error, and the pools that its objects share.
#pragma once

#include <rill/backend.h>

#include <array>
#include <atomic>
#include <memory>
#include <vector>

#include "base/call_gate.hpp"
#include "base/mutex.hpp"
#include "src/device/backend.hpp"
#include "src/device/interceptor.hpp"
#include "src/support/error.hpp"
#include "src/support/progress.hpp"

struct rill_context {};

namespace rill::core {

class CaptureRegistry;
class DisposalQueue;
class EventPool;
class EmulatedOrder;
class Pool;
class ReleaseQueue;
class StreamSet;
class Relaxed;
class Watchlist;

/// What a context frees in order to wait for the device. See device_wait.hpp.
struct Spares {
  std::atomic<void*> byte{nullptr};
  std::array<std::atomic<void*>, 64> modules{};
  std::atomic<unsigned> abandoned_waits{0}, restocking_threads{0};
};

/// Never destroyed, like the primary context behind it.
class Context : public rill_context, public WaitScope {
 public:
  Context(Backend& backend, const rill_device_info& device, void* native);
  ~Context();

  /// Calls a function of the backend's table, and throws if it fails.
  template <auto kFunction, class... Arguments>
  void call(Arguments... arguments) {
    check(invoke<kFunction>(arguments...));
  }
  /// Like `call`, but returns the backend's code.
  template <auto kFunction, class... Arguments>
  int invoke(Arguments... arguments) {
    if constexpr (Interceptor::sees<kFunction>())
      if (Interceptor* engine = interceptor.load(std::memory_order_acquire)) [[unlikely]]
        return engine->intercept<kFunction>(ops, native, arguments...);
    return (ops.*kFunction)(native, arguments...);
  }
  void check(int code) {
    if (code != 0) [[unlikely]]
      raise(code);
  }
  /// Like `call`, for destroying things: a dead context's handles are left alone.
  template <auto kFunction, class... Arguments>
  void call_or_report(Arguments... arguments) noexcept {
    if (!dead()) or_report("release", [&] { call<kFunction>(arguments...); });
  }

  /// Call before other code gets the stream's handle, after the stream has been marked as such.
  void send_held(void* stream) {
    if (Interceptor* engine = interceptor.load(std::memory_order_acquire)) engine->send(stream);
  }
  /// Whether the calling thread's latest launch is part of a batch that has more to come.
  bool is_batch_open() const {
    const auto ask = batch_probe.load(std::memory_order_relaxed);
    return ask && ask();
  }

  bool dead() const { return dead_.load(std::memory_order_acquire); }
  /// Dead, and its last host function has returned, so unfinished work uses nothing any more.
  bool at_rest() const { return dead() && host_functions.drained(); }
  /// Throws the first fatal error, if there has been one.
  [[gnu::always_inline]] void check_alive() const {
    if (dead()) [[unlikely]]
      throw_fatal();
  }
  /// Also asks the driver whether the context was reset. For calls that create something.
  void check_usable();
  /// The same for a destructor, which may run after a program's last call, cudaDeviceReset. A reset
  /// makes the context dead.
  bool was_reset() noexcept;
  /// Throws if the device has faulted. Needs no stream.
  void check_device(const Relaxed& relaxed);

  /// A native event that is never recorded. It is created on first use.
  void* unrecorded_event(const Relaxed& relaxed);
  /// Calls `cuEventSynchronize` on a native event that has finished. Null means `unrecorded_event`.
  void synchronize_event(void* finished, const Relaxed& relaxed);

  bool has_quirk(rill_quirk quirk) const { return quirks_ & quirk; }
  bool can(rill_capability capability) const { return device.capabilities & capability; }
  const char* id() const { return device.id; }

 private:
  [[noreturn, gnu::cold]] void raise(int code);
  [[noreturn, gnu::cold]] void throw_fatal() const;

  std::atomic<bool> dead_{false};
  const uint32_t quirks_;

 public:
  void* const native;
  std::atomic<Interceptor*> interceptor{nullptr};  // made with the first loop that needs one
  std::atomic<bool (*)()> batch_probe{nullptr};
  const rill_backend ops;
  Backend& backend;
  const rill_device_info device;
  // How much fits behind a busy stream. See rill_driver_info.
  const uint32_t queue_depth, operation_depth, call_depth;
  const bool fills_regions;  // see rill_driver_info
  std::atomic<unsigned> copy_threads;
  std::atomic<size_t> cache_hits{0}, cache_misses{0};   // of compilations
  std::atomic<unsigned> frees_in_flight{0};             // see free_all
  std::atomic<EmulatedOrder*> emulated_order{nullptr};  // made with the first emulating stream

  /// Whether rill has to keep its frees from holding other calls up. See device_wait.hpp.
  bool frees_hold_up = false;  // constant once the context is open

  /// What was dropped where it could not be released: under a lock, or on a driver's thread.
  const std::unique_ptr<ReleaseQueue> deferred;
  /// The streams that have pending releases or are draining, and those that hold blocks of memory.
  const std::unique_ptr<Watchlist> with_releases, with_blocks;
  const std::unique_ptr<EventPool> events;
  const std::unique_ptr<Pool> pool;
  const std::unique_ptr<DisposalQueue> modules;
  const std::unique_ptr<CaptureRegistry> captures;
  const std::unique_ptr<StreamSet> streams;
  Spares spares;
  std::atomic<int> device_wait_error{0};  // the backend's code, until a wait returns it

  // What runs on host threads in a stream's order. The first fatal error closes both.
  base::CallGate host_functions, host_copies;

 private:
  std::atomic<void*> unrecorded_event_{nullptr};
  base::Mutex fatal_mutex_;
  Failure fatal_;  // written once, under the mutex, before `dead_`
};

/// Every context of the backend that is open and has had no fatal error.
std::vector<Context*> live_contexts(Backend& backend);

/// Lets the thread query, allocate and free without breaking anyone's capture. Programs' callbacks
/// must not run under it.
class Relaxed {
 public:
  explicit Relaxed(const Context& context) : context_(context) { exchange(); }
  ~Relaxed() { exchange(); }
  Relaxed(const Relaxed&) = delete;
  Relaxed& operator=(const Relaxed&) = delete;

  bool covers(const Context& other) const { return &other.backend == &context_.backend; }

 private:
  void exchange() { context_.ops.exchange_capture_mode(context_.native, &mode_); }

  const Context& context_;
  rill_capture_mode mode_ = RILL_CAPTURE_RELAXED;
};

}  // namespace rill::core
