// Waiting for all the work on a device, also on streams that rill cannot reach. The vendor's device
// synchronize would invalidate other code's captures, so rill frees a byte of memory instead.
//
// While a free waits, CUDA holds up every launch and allocation. A wait that gave up meanwhile
// would leave the program stuck for good behind a kernel that waits for the host. So such a wait
// first unloads a spare module, which also waits for the device, and holds nothing up. Loading a
// module is as bad as a free, so a new spare is loaded only just after a wait that has succeeded.
#pragma once

#include "src/device/allocation.hpp"

namespace rill::core {

/// Loads the spare module, if the backend needs one and the context has none.
void load_spare_module(Context& context) noexcept;
/// Whether a `wait_for_device` that times out would leave other calls held up.
bool lacks_spare_module(const Context& context);

/// False if there is no memory for the byte. With `keeps_spare_byte` another byte stays allocated,
/// which makes the next wait faster.
bool wait_for_device(Context& context, Wait& wait, bool keeps_spare_byte = true);

}  // namespace rill::core
