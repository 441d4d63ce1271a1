// Freeing in a call that is not meant to block. `cudaFree` waits for every kernel, and a kernel may
// be waiting for this thread. So these free only if all of rill's streams are idle within
// `patience`. A free can still meet a raw kernel on a stream that rill does not know. After a
// second the call goes on, and leaves that wait to another thread.
#pragma once

#include <chrono>

#include "src/device/allocation.hpp"
#include "src/support/wait.hpp"

namespace rill::core {

/// A new marker on an idle stream takes a moment. Waiting that long is cheaper than an allocation.
inline constexpr std::chrono::microseconds kMarkerTime{200};

/// Also retires what the streams have finished.
bool becomes_idle(Context& context, std::chrono::microseconds patience);
/// How long to wait for idle streams when the alternative is to leave a lot of memory unused. It is
/// `otherwise` after such a wait was in vain, until the streams are next found idle.
std::chrono::microseconds long_patience(Context& context, std::chrono::microseconds otherwise);

/// Waits as `becomes_idle` does, and takes back the context's destroyed buffers. Returns whether
/// memory of that kind can be freed now without holding the program up.
bool prepare_to_free(Context& context, rill_memory_kind kind, std::chrono::microseconds patience);
/// For after `prepare_to_free`, or `becomes_idle` for modules. False if another thread is still
/// freeing the items.
bool try_free_all(Context& context, Disposables& items);

/// Gives the arenas the context's destroyed buffers of that kind. Returns whether it did.
bool reuse_dropped_if_idle(Context& context, rill_memory_kind kind,
                           std::chrono::microseconds patience);
/// Frees the unused slabs of that kind. Returns whether there were any.
bool free_unused_if_idle(Context& context, rill_memory_kind kind,
                         std::chrono::microseconds patience);
/// Unloads the destroyed modules, once there are enough of them to be worth a look.
void unload_modules_if_idle(Context& context, std::chrono::microseconds patience);
/// With the pool off, frees all memory that the program has freed, so that a tool sees a stale use.
void free_if_unpooled(Context& context, std::chrono::microseconds patience) noexcept;
/// For a wait that has just ended: frees the device memory that the pool does not keep idle. It
/// keeps that wait's deadline, and throws only if the program interrupts it.
void free_surplus_if_idle(Context& context, const Wait& ended);

}  // namespace rill::core
