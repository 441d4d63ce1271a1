#include "dropin/hip/runtime.hpp"

#include <dlfcn.h>

namespace rill::dropin {
namespace {

/// A function that is not wrapped is taken as the program would get it, unless that is from another
/// copy of HIP.
void* runtime_symbol(const char* name) {
  if (const std::optional<Entry> entry = find_entry(name)) return original(*entry);
  constexpr const char* kWitness = "hipApiName";
  const bool is_global =
      quiet_dlsym(RTLD_DEFAULT, kWitness) == quiet_dlsym(runtime_library, kWitness);
  return quiet_dlsym(is_global ? RTLD_DEFAULT : runtime_library, name);
}

template <class Function>
bool resolve_one(Function& function, const char* name) {
  function = reinterpret_cast<Function>(runtime_symbol(name));
  return function != nullptr;
}

}  // namespace

std::optional<Entry> find_entry(std::string_view name) {
  for (size_t i = 0; i < std::size(kEntryNames); ++i)
    if (name == kEntryNames[i]) return static_cast<Entry>(i);
  return std::nullopt;
}

void* quiet_dlsym(void* handle, const char* name) {
  void* symbol = dlsym(handle, name);
  if (!symbol) dlerror();
  return symbol;
}

bool Hip::resolve() {
  resolve_one(get_last_result, "hipExtGetLastError");
  return resolve_one(get_version, "hipRuntimeGetVersion") &&
         resolve_one(peek_at_last_error, "hipPeekAtLastError") &&
         resolve_one(get_last_error, "hipGetLastError") &&
         resolve_one(set_primary_context_flags, "hipDevicePrimaryCtxSetFlags") &&
         resolve_one(get_device_count, "hipGetDeviceCount") &&
         resolve_one(get_device, "hipGetDevice") &&  //
         resolve_one(set_device, "hipSetDevice") &&
         resolve_one(device_of_stream, "hipGetStreamDeviceId") &&
         resolve_one(create_stream, "hipStreamCreateWithPriority") &&
         resolve_one(create_masked_stream, "hipExtStreamCreateWithCUMask") &&
         resolve_one(copy_async, "hipMemcpyAsync") && resolve_one(fill_async, "hipMemsetAsync") &&
         resolve_one(destroy_stream, "hipStreamDestroy") &&
         resolve_one(query_stream, "hipStreamQuery") &&
         resolve_one(wait_event, "hipStreamWaitEvent") &&
         resolve_one(create_event, "hipEventCreateWithFlags") &&
         resolve_one(destroy_event, "hipEventDestroy") &&
         resolve_one(record_event, "hipEventRecord") &&  //
         resolve_one(query_event, "hipEventQuery") &&
         resolve_one(synchronize_event, "hipEventSynchronize") &&
         resolve_one(is_capturing, "hipStreamIsCapturing") &&
         resolve_one(update_capture, "hipStreamUpdateCaptureDependencies") &&
         resolve_one(exchange_capture_mode, "hipThreadExchangeStreamCaptureMode") &&
         resolve_one(pointer_attribute, "hipPointerGetAttribute") &&
         resolve_one(copy_with_stream, "hipMemcpyWithStream");
}

}  // namespace rill::dropin
