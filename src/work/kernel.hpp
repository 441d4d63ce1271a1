// Kernels, and launching them.
#pragma once

#include <optional>
#include <vector>

#include "src/device/context.hpp"

struct rill_kernel {};

namespace rill::core {

class Stream;

struct Kernel : rill_kernel {
  void set_argument_bytes(std::vector<size_t> bytes);
  /// Finds those and the limits, as far as the backend can tell.
  void ask_backend();
  /// False if the driver is known to refuse the shape.
  bool can_have(const rill_launch_shape& shape) const;

  rill_kernel_info describe() const;
  uint32_t occupancy(uint32_t block_threads, size_t shared_bytes) const;
  void set_carveout(int percent) const;

  // All that a launch reads, together: the driver's launch leaves little in the cache.
  Context* context = nullptr;
  void* native = nullptr;
  const char* name = nullptr;
  uint64_t signature = 0;  // of `argument_bytes`, or 0 without them
  bool has_programmatic_launch = false;

  std::weak_ptr<void> module;  // empty for a borrowed kernel
  void* borrowed = nullptr;    // the handle that the program gave for a borrowed kernel
  std::optional<std::vector<size_t>> argument_bytes;
  struct {
    uint32_t grid[3] = {UINT32_MAX, UINT32_MAX, UINT32_MAX};
    uint32_t block[3] = {UINT32_MAX, UINT32_MAX, UINT32_MAX};
    uint64_t block_threads = UINT64_MAX, shared_bytes = UINT64_MAX;
  } most;

  // For a host kernel: what the backend calls, and what that calls.
  rill_host_kernel entry{}, body{};
};

Kernel& borrow_kernel(Context& context, void* native, const char* name);

void check_shape(const Context& context, const char* kernel, const rill_launch_shape& shape);
/// Drivers say only "invalid value" about a shape that they refuse.
[[noreturn]] void blame_shape(const Failure& failure, const char* kernel,
                              const rill_launch_shape& shape);

void set_options(rill_launch& launch, const Kernel& kernel, const rill_launch_options& options);
void launch(Stream& stream, const Kernel& kernel, const rill_launch& launch);

}  // namespace rill::core
