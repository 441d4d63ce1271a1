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

}  // namespace

bool has_low_priority() {
  int lowest = 0, highest = 0;
  return !api.may_ignore_priorities &&
         api.hipDeviceGetStreamPriorityRange(&lowest, &highest) == 0 && lowest > 0;
}

int take_masked_stream(void* context, Handle* stream) {
  auto& masked = base::immortal<MaskedStreams>();
  const std::lock_guard lock(masked.mutex);
  MaskedStreams::OfContext& own = masked.of_context[context];
  Handle& next = own.streams[own.taken++ % own.streams.size()];
  std::array<unsigned, 32> all_units;
  all_units.fill(~0U);
  const int code =
      next ? 0 : api.hipExtStreamCreateWithCUMask(&next, all_units.size(), all_units.data());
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
