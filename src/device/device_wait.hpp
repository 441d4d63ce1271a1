// Waiting for all the work on a device, also on streams that rill cannot reach. The vendor's device
// synchronize would invalidate other code's captures. So rill waits for an event behind all that
// work where the backend can record one safely, and otherwise frees a byte of memory.
//
// While a free waits, CUDA holds up every launch and allocation, so a kernel that waits for a later
// launch would never end. There rill unloads an empty module, which also waits for the device, and
// holds nothing up. Loading a module is as bad as a free. So a context has a stock of spare
// modules, and restocks just after a wait that has found the device idle.
#pragma once

#include "src/device/allocation.hpp"

namespace rill::core {

/// For a context that is being opened. False if the backend has no empty module.
bool load_first_spare_modules(Context& context) noexcept;

/// False if there is no memory for the byte. With `keeps_spare_byte` another byte stays allocated,
/// which makes the next wait faster.
bool wait_for_device(Context& context, Wait& wait, bool keeps_spare_byte = true);

}  // namespace rill::core
