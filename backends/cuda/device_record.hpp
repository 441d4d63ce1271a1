// An event behind all of a device's work, which only the drop-in can record safely.
#pragma once

namespace rill::backends::cu {

int record_device(void* context, void** event);

}  // namespace rill::backends::cu
