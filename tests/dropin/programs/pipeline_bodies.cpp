// Preloaded, it gives pipeline.hip's kernel a host body. Earlier digits take longer.
#include <soft_hsa.h>

#include <chrono>
#include <thread>

namespace {

void append(const soft_hsa_launch* launch, void* /*user*/) {
  int* number = *static_cast<int* const*>(launch->args[0]);
  const int digit = *static_cast<const int*>(launch->args[1]);
  std::this_thread::sleep_for(std::chrono::milliseconds(digit == 1 ? 6 : 2));
  *number = *number * 10 + digit;
}

[[gnu::constructor]] void install() { soft_hsa_set_kernel("append", append, nullptr); }

}  // namespace
