#include "src/device/device_wait.hpp"

#include <algorithm>

#include "base/poll.hpp"
#include "src/support/wait.hpp"

namespace rill::core {
namespace {

using namespace std::chrono_literals;

/// A wait that is over this soon has found the device idle.
constexpr auto kIdleDeviceWait = 50us;
/// Restocking takes longer than this only if other threads keep the device busy.
constexpr auto kLongestRestock = 5ms;
constexpr auto kLongestLoad = 100ms;

// The calls on spare modules go past the batching engine, since an empty module concerns no launch.
void unload_spare_module(Context& context, void* module) noexcept {
  if (context.dead()) return;
  or_report("release", [&] { context.check(context.ops.module_unload(context.native, module)); });
}

bool load_spare_module(Context& context, std::atomic<void*>& slot) noexcept {
  void *module = nullptr, *none = nullptr;
  if (context.backend.handled(context.ops.load_empty_module(context.native, &module))) return false;
  if (!slot.compare_exchange_strong(none, module)) unload_spare_module(context, module);
  return true;
}

void* take_spare_module(Context& context) {
  for (std::atomic<void*>& slot : context.spares.modules)
    if (void* const module = slot ? slot.exchange(nullptr) : nullptr) return module;
  return nullptr;
}

/// Stops once a caller has given up a wait, since that caller may go on to launch a kernel that
/// waits for the host.
void restock(Context& context, unsigned abandoned_waits) noexcept {
  Spares& spares = context.spares;
  ++spares.restocking_threads;
  const Clock::time_point end = Clock::now() + kLongestRestock;
  for (std::atomic<void*>& slot : spares.modules) {
    if (slot) continue;
    if (spares.abandoned_waits != abandoned_waits || context.dead() ||
        !load_spare_module(context, slot) || Clock::now() > end)
      break;
  }
  --spares.restocking_threads;
}

/// After this, no load begins on the caller's behalf.
void abandon_wait(Spares& spares) {
  ++spares.abandoned_waits;
  base::poll_for(kLongestLoad, [&] { return spares.restocking_threads == 0; });
}

/// Also destroys the event. The driver may give an error only once, so that is kept for a caller.
void await_event(Context& context, void* event) noexcept {
  if (context.dead()) return;
  if (const int code = context.invoke<&rill_backend::event_synchronize>(event))
    context.device_wait_error = code;
  context.call_or_report<&rill_backend::event_destroy>(event);
}

/// One wait, which may outlast its caller on another thread.
struct DeviceWait : Disposable {
  explicit DeviceWait(Context& context) : abandoned_waits(context.spares.abandoned_waits) {}

  void free(Context& context) noexcept override {
    if (event) return await_event(context, event);
    const Clock::time_point start = Clock::now();
    if (module) unload_spare_module(context, module);
    for (Allocation& byte : bytes) byte.free(context);
    if (!context.frees_hold_up) return;
    const bool was_idle = Clock::now() - start < kIdleDeviceWait;
    const auto& stock = context.spares.modules;
    const size_t left =
        std::ranges::count_if(stock, [](const void* slot) { return slot != nullptr; });
    if (left == 0 || (was_idle && left < stock.size() / 2)) restock(context, abandoned_waits);
  }

  const unsigned abandoned_waits;  // when this wait began
  void* event = nullptr;
  void* module = nullptr;
  Allocation bytes[2];
};

bool try_allocate_byte(Context& context, Allocation& byte, rill_memory_kind kind) {
  byte.kind = kind;
  byte.capacity = 1;
  return try_allocate(context, byte);
}

bool try_allocate_bytes(Context& context, DeviceWait& pending, bool keeps_spare_byte) {
  auto& [byte, spare] = pending.bytes;
  bool has_byte = try_allocate_byte(context, byte, RILL_MEMORY_DEVICE);
  // The spare byte keeps its page, so the driver maps and unmaps nothing for the other.
  if (void* none = nullptr; has_byte && keeps_spare_byte &&
                            context.spares.byte.compare_exchange_strong(none, byte.pointer)) {
    byte.pointer = nullptr;
    has_byte = try_allocate_byte(context, byte, RILL_MEMORY_DEVICE);
  }
  if (!has_byte || !keeps_spare_byte) spare.pointer = context.spares.byte.exchange(nullptr);
  return has_byte || spare.pointer || try_allocate_byte(context, byte, RILL_MEMORY_PINNED);
}

bool try_record_device(Context& context, DeviceWait& pending) {
  if (!context.ops.record_device) return false;
  const Relaxed relaxed(context);
  context.call<&rill_backend::record_device>(&pending.event);
  return pending.event != nullptr;
}

/// Gives the wait the best thing to wait by. False if there is none.
bool prepare(Context& context, DeviceWait& pending, bool keeps_spare_byte) {
  const bool has_byte_to_free = !keeps_spare_byte && context.spares.byte;
  if (!has_byte_to_free && try_record_device(context, pending)) return true;
  if (context.frees_hold_up) pending.module = take_spare_module(context);
  return pending.module ||
         try_allocate_bytes(context, pending, keeps_spare_byte && !context.frees_hold_up);
}

}  // namespace

bool load_first_spare_modules(Context& context) noexcept {
  if (!context.ops.load_empty_module) return false;
  const Relaxed relaxed(context);
  for (std::atomic<void*>& slot : context.spares.modules)
    if (!load_spare_module(context, slot)) break;
  return context.spares.modules.front() != nullptr;
}

bool wait_for_device(Context& context, Wait& wait, bool keeps_spare_byte) {
  context.check_usable();
  auto pending = std::make_unique<DeviceWait>(context);
  if (!prepare(context, *pending, keeps_spare_byte)) return false;

  Disposables items;
  items.push_back(*pending.release());
  try {
    free_all(context, items, wait);
  } catch (...) {
    abandon_wait(context.spares);
    throw;
  }
  context.check(context.device_wait_error.exchange(0));
  if (context.frees_hold_up) {
    // Unlike a wait, an unload need not report a fault, nor put out what kernels have printed.
    const Relaxed relaxed(context);
    context.check_device(relaxed);
    context.synchronize_event(nullptr, relaxed);
  }
  context.check_alive();
  return true;
}

}  // namespace rill::core
