#include "backends/cuda/device_record.hpp"

#include <dlfcn.h>

#include "backends/cuda/context.hpp"
#include "base/dropin_record.hpp"

namespace rill::backends::cu {

int record_device(void* context, void** event) {
  static auto* const record = [] {
    void* found = dlsym(RTLD_DEFAULT, base::kDropinRecordSymbol);
    if (!found) dlerror();
    return reinterpret_cast<base::DropinRecord*>(found);
  }();
  if (!record) return 0;
  return in_context(context, [&] {
    Handle made = nullptr;
    if (const int code = api.cuEventCreate(&made, kDisableTiming)) return code;
    const int code = record(of(context).handle, made);
    if (code == 0)
      *event = made;
    else
      api.cuEventDestroy(made);
    return code == kCaptureUnsupported ? 0 : code;
  });
}

}  // namespace rill::backends::cu
