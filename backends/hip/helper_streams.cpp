#include "backends/hip/helper_streams.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>

#include "base/immortal.hpp"

namespace rill::backends::rocm {
namespace {

struct MaskedStreams {
  struct OfContext {
    std::array<Handle, 4> streams{};  // as many queues as a priority has
    size_t taken = 0;
  };
  std::mutex mutex;
  std::map<void*, OfContext> of_context;
};

/// The device's primary execution context, or null if the runtime has none.
Handle execution_context(void* context) {
  Handle found = nullptr;
  if (!api.hipDeviceGetExecutionCtx || !api.hipExecutionCtxStreamCreate) return nullptr;
  const int code = quietly(context, api.hipDeviceGetExecutionCtx, &found, device_of(context));
  return code == 0 ? found : nullptr;
}

// The older call makes only blocking streams. It is for a runtime with neither execution contexts
// nor priorities, and no release is known to be one.
int create_masked_stream(Handle execution, Handle* stream) {
  if (execution) return api.hipExecutionCtxStreamCreate(stream, execution, kNonBlocking, 0);
  std::array<unsigned, 32> all_units;
  all_units.fill(~0U);
  return api.hipExtStreamCreateWithCUMask(stream, all_units.size(), all_units.data());
}

}  // namespace

int create_helper_stream(void* context, Handle* stream) {
  Handle execution = execution_context(context);
  int lowest = 0, highest = 0;
  if (!execution && api.hipDeviceGetStreamPriorityRange(&lowest, &highest) == 0 && lowest > 0)
    return api.hipStreamCreateWithPriority(stream, kNonBlocking, lowest);
  auto& masked = base::immortal<MaskedStreams>();
  const std::lock_guard lock(masked.mutex);
  MaskedStreams::OfContext& own = masked.of_context[context];
  Handle& next = own.streams[own.taken++ % own.streams.size()];
  const int code = next ? 0 : create_masked_stream(execution, &next);
  *stream = next;
  return code;
}

bool is_masked_stream(void* context, Handle stream) {
  auto& masked = base::immortal<MaskedStreams>();
  const std::lock_guard lock(masked.mutex);
  const auto own = masked.of_context.find(context);
  return own != masked.of_context.end() && std::ranges::count(own->second.streams, stream) > 0;
}

}  // namespace rill::backends::rocm
