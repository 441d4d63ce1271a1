#include "src/device/device_wait.hpp"

#include <cstring>

#include "src/support/wait.hpp"

namespace rill::core {
namespace {

// This goes past the batching engine, since an empty module concerns no launch.
void unload_spare_module(Context& context, void* module) noexcept {
  if (!context.dead()) context.backend.handled(context.ops.module_unload(context.native, module));
}

/// One wait, which may outlast its caller on another thread.
struct DeviceWait : Disposable {
  void free(Context& context) noexcept override {
    if (module) unload_spare_module(context, module);
    // By then the program may have launched another kernel that waits for the host.
    const bool is_late = module && *is_abandoned;
    for (Allocation& byte : bytes) is_late ? byte.free_unused(context) : byte.free(context);
    if (!is_late) load_spare_module(context);
  }

  void* module = nullptr;
  Allocation bytes[2];
  std::shared_ptr<std::atomic<bool>> is_abandoned = std::make_shared<std::atomic<bool>>();
};

bool try_allocate_byte(Context& context, Allocation& byte, rill_memory_kind kind) {
  byte.kind = kind;
  byte.capacity = 1;
  return try_allocate(context, byte);
}

}  // namespace

bool lacks_spare_module(const Context& context) {
  return context.frees_hold_up && !context.spare_module;
}

void load_spare_module(Context& context) noexcept {
  if (!lacks_spare_module(context) || context.dead()) return;
  const char* const image = context.backend.driver().empty_module;
  const Relaxed relaxed(context);
  void *module = nullptr, *none = nullptr;
  const int code = context.ops.module_load(context.native, image, std::strlen(image) + 1, &module);
  if (context.backend.handled(code) == 0 &&
      !context.spare_module.compare_exchange_strong(none, module))
    unload_spare_module(context, module);
}

bool wait_for_device(Context& context, Wait& wait, bool keeps_spare_byte) {
  auto pending = std::make_unique<DeviceWait>();
  auto& [byte, spare] = pending->bytes;
  bool has_byte = try_allocate_byte(context, byte, RILL_MEMORY_DEVICE);
  // The spare byte keeps its page, so the driver maps and unmaps nothing for the other.
  if (void* none = nullptr; has_byte && keeps_spare_byte &&
                            context.spare_byte.compare_exchange_strong(none, byte.pointer)) {
    byte.pointer = nullptr;
    has_byte = try_allocate_byte(context, byte, RILL_MEMORY_DEVICE);
  }
  if (!has_byte || !keeps_spare_byte) spare.pointer = context.spare_byte.exchange(nullptr);
  if (!has_byte && !spare.pointer && !try_allocate_byte(context, byte, RILL_MEMORY_PINNED))
    return false;

  if (frees_on_another_thread(wait)) pending->module = context.spare_module.exchange(nullptr);
  const auto is_abandoned = pending->is_abandoned;
  Disposables items;
  items.push_back(*pending.release());
  try {
    free_all(context, items, wait);
  } catch (...) {
    *is_abandoned = true;
    throw;
  }
  context.check_alive();
  return true;
}

}  // namespace rill::core
