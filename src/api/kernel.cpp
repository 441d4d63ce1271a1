// Entry points for kernels and launches.
#include "src/work/kernel.hpp"

#include <algorithm>
#include <vector>

#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/stream/submission.hpp"
#include "src/support/sized.hpp"
#include "src/work/for_each.hpp"
#include "src/work/host_writes.hpp"

using namespace rill::core;

namespace {

Kernel& kernel_of(rill_kernel* kernel) { return object<Kernel>(kernel, "kernel"); }

bool is_pageable(const rill_span& span) { return span.kind == RILL_MEMORY_ORDINARY; }

/// For the checker, and for a kernel that may write pageable memory.
[[gnu::cold]] void launch_with_memory(Stream& stream, const Kernel& kernel,
                                      const rill_launch& described,
                                      std::span<const rill_span> memory) {
  std::vector<std::unique_ptr<HostWrite>> writes;
  for (const rill_span& span : memory)
    if (is_pageable(span))
      writes.push_back(HostWrite::prepare(resolve(stream), span.data, span.bytes));
  const auto submit = [&] { launch(stream, kernel, described); };
  if (checker::is_on())
    checker::launch(stream,
                    {kernel.name,
                     {described.arguments, described.argument_count},
                     described.argument_bytes,
                     memory},
                    submit);
  else
    submit();
  for (std::unique_ptr<HostWrite>& write : writes) HostWrite::note(std::move(write));
}

}  // namespace

[[gnu::hot]] rill_status rill_stream_launch(rill_stream* stream, rill_kernel* handle,
                                            const rill_launch_shape* shape,
                                            const rill_launch_options* given,
                                            void* const* arguments, const size_t* argument_bytes,
                                            size_t argument_count) {
  return entry("launch", [&] {
    Stream& target = RILL_STREAM(stream);
    const Kernel& kernel = kernel_of(handle);
    if (argument_count > 0 && !(arguments && argument_bytes))
      fail(RILL_ERROR_INVALID_ARGUMENT, "the arguments or their sizes are null");
    rill_launch described{kernel.native, read_options(&required(shape, "shape")), arguments,
                          argument_bytes, argument_count};
    std::span<const rill_span> memory;
    bool has_pageable = false;
    if (given) {
      check_size(*given);
      set_options(described, kernel, *given);
      if (given->memory) memory = {given->memory, argument_count};
      has_pageable = std::ranges::any_of(memory, is_pageable);
    }
    if (checker::is_on() || has_pageable) [[unlikely]]
      return launch_with_memory(target, kernel, described, memory);
    launch(target, kernel, described);
  });
}

rill_status rill_stream_for_each(rill_stream* stream, const char* name, size_t count,
                                 rill_range_function function, rill_callback release, void* user,
                                 size_t user_bytes) {
  return entry("launch", [&] {
    Stream& target = RILL_STREAM(stream);
    const char* const label = name ? name : "for_each";
    const size_t bytes = user ? user_bytes : 0;
    required(function, "function");
    if (!checker::is_on() || count == 0)
      return for_each(target, label, count, function, user, bytes, release, user);
    checker::launch(target, {label, {&user, 1}, &bytes}, [&] {
      const auto submit = [&](checker::Closure own) {
        for_each(target, label, count, function, user, bytes, own.release, own.user);
      };
      const checker::Closure closure{nullptr, release, user};
      rill::base::tsan::is_active() ? checker::with_release(target, closure, submit)
                                    : submit(closure);
    });
  });
}

rill_status rill_kernel_borrow(rill_context* context, void* native, const char* name,
                               rill_kernel** kernel) {
  return entry("borrow kernel", [&] {
    rill_kernel*& result = required(kernel);
    if (!native) fail(RILL_ERROR_INVALID_ARGUMENT, "the native kernel is null");
    result = &borrow_kernel(RILL_CONTEXT(context), native, name);
  });
}

rill_status rill_kernel_describe(rill_kernel* kernel, rill_kernel_info* info) {
  return entry("describe kernel", [&] { write_info(info, kernel_of(kernel).describe()); });
}

rill_status rill_kernel_occupancy(rill_kernel* kernel, uint32_t block_threads, size_t shared_bytes,
                                  uint32_t* blocks) {
  return entry("occupancy", [&] {
    required(blocks) = kernel_of(kernel).occupancy(block_threads, shared_bytes);
  });
}

rill_status rill_kernel_set_carveout(rill_kernel* kernel, int percent) {
  return entry("set carve-out", [&] { kernel_of(kernel).set_carveout(percent); });
}
