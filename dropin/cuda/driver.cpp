#include "dropin/cuda/driver.hpp"

namespace rill::dropin::cuda {

void Driver::offer(std::string_view export_name, void* function) {
#define RILL_TAKE(name, suffix, ...) \
  if (export_name == #name suffix) (name) = reinterpret_cast<decltype(name)>(function);
  RILL_DROPIN_CUDA_CALLS(RILL_TAKE)
  RILL_TAKE(cuCtxRecordEvent, "")
#undef RILL_TAKE
}

const char* Driver::missing() const {
#define RILL_CHECK(name, suffix, ...) \
  if (!(name)) return #name suffix;
  RILL_DROPIN_CUDA_CALLS(RILL_CHECK)
#undef RILL_CHECK
  return nullptr;
}

}  // namespace rill::dropin::cuda
