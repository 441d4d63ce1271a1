// A module with no kernel, whose unload is rill's way to wait for the device.
#pragma once

namespace rill::backends::cu {

int load_empty_module(void* context, void** module);

}  // namespace rill::backends::cu
