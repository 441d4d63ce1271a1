// Entry points for kernels and launches.
#include "src/work/kernel.hpp"

#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/stream/submission.hpp"
#include "src/support/sized.hpp"
#include "src/work/for_each.hpp"

using namespace rill::core;

namespace {

Kernel& kernel_of(rill_kernel* kernel) { return object<Kernel>(kernel, "kernel"); }

void declare_arguments(Stream& stream, std::span<const rill_argument_memory> memory) {
  for (const rill_argument_memory& argument : memory) {
    if (static_cast<unsigned>(argument.access) > RILL_ACCESS_WRITE)
      fail(RILL_ERROR_INVALID_ARGUMENT, "{} is not a kind of access",
           static_cast<int>(argument.access));
    if (argument.span.bytes != 0)
      checker::observe([&] { checker::declared_use(resolve(stream), argument.span.data); });
  }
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
    const rill_launch_options options = read_options(given);
    const std::span memory(options.memory, options.memory ? argument_count : 0);
    rill_launch described{kernel.native, read_options(&required(shape, "shape")), arguments,
                          argument_bytes, argument_count};
    if (given) set_options(described, kernel, options);
    declare_arguments(target, memory);
    launch(target, kernel, described);
    checker::observe([&] { checker::launched(target, kernel.name, memory); });
  });
}

rill_status rill_stream_for_each(rill_stream* stream, const char* name, size_t count,
                                 rill_range_function function, rill_callback release, void* user,
                                 size_t user_bytes) {
  return entry("launch", [&] {
    for_each(RILL_STREAM(stream), name ? name : "for_each", count, &required(function, "function"),
             release, user, user ? user_bytes : 0);
    checker::observe([=] { checker::launched(RILL_STREAM(stream), name ? name : "for_each", {}); });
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
