/// @file
/// Kernels that are compiled with the program. The same file builds with g++, clang, hipcc, and
/// nvcc with --extended-lambda. CMake's rill_compile_kernels chooses among them.
///
///     rill::for_each(stream, n, RILL_LAMBDA(size_t i) { y[i] += a * x[i]; });
///     rill::launch(stream, flux<double>, {blocks, 256}, du, u, time);
#pragma once

#include <rill/check.hpp>

// nvcc would warn that RILL_KERNEL_CODE has no effect for a type in an unnamed namespace.
#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1407
#endif

#include <rill/detail/for_each.hpp>

/// Starts a lambda for `for_each`. It captures by value, so use pointers or spans, not buffers.
#define RILL_LAMBDA [=] RILL_FUNCTION

namespace rill {
namespace detail {

/// What a kernel's parameter gets for an argument.
template <class Parameter, class Argument>
decltype(auto) typed_argument([[maybe_unused]] StreamRef stream, const Argument& argument) {
  if constexpr (kIs<Parameter, Span>) {
    static_assert(std::is_convertible_v<const Argument&, Parameter>,
                  "this parameter of the kernel takes a Buffer or Span of its element type");
    return Parameter(argument);
  } else if constexpr (kIsView<Argument>) {
    static_assert(
        std::is_pointer_v<Parameter> && std::is_convertible_v<decltype(argument.data()), Parameter>,
        "a Buffer or Span goes where the kernel takes a pointer to its element type");
    return Parameter{argument.data()};
  } else if constexpr (std::is_same_v<Argument, Scratch>) {
    static_assert(std::is_pointer_v<Parameter>, "Scratch goes where the kernel takes a pointer");
    return static_cast<Parameter>(kernel_argument(stream.handle(), argument));
  } else if constexpr (std::is_same_v<Argument, Parameter>) {
    return argument;
  } else {
    static_assert(!std::is_array_v<Argument>,
                  "an array would be passed as its address on the host");
    static_assert(std::is_convertible_v<const Argument&, Parameter>,
                  "an argument does not convert to the kernel's parameter");
    return static_cast<Parameter>(argument);
  }
}

}  // namespace detail

inline namespace RILL_KERNEL_NAMESPACE {

/// The best device that this file's kernels were built for: RILL_DEVICE, else the first GPU of this
/// compiler's vendor, else the host.
/// @blocks In the driver, the first time. @threads Any. @capture Legal.
inline Context open_for_kernels() {
#ifdef RILL_KERNEL_BACKEND
  const char* backend = RILL_KERNEL_BACKEND;
#else
  const char* backend = nullptr;
#endif
  return Context(detail::get<rill_context*>(rill_context_open_for_kernels, backend));
}

/// Calls `function(i)` for each index, in stream order, in parallel and in no order among
/// themselves: on the GPU that this file was built for, or on the host backend over the cores. Any
/// other backend throws RILL_ERROR_WRONG_DEVICE. `function` is a RILL_LAMBDA, or an object with a
/// const RILL_FUNCTION call operator, and is copied.
/// @blocks On a full queue, and in the driver the first time. @threads Any. @capture Captured.
template <class Function>
RILL_KERNEL_CODE void for_each(StreamRef stream, const Extent<1>& count, Function function,
                               SourceLine where = SourceLine::here()) {
  detail::for_each_index(stream, count, function, where);
}

/// Calls `function(x, y)`. Neighbours in x run side by side, so x should be contiguous in memory.
/// @blocks On a full queue, and in the driver the first time. @threads Any. @capture Captured.
template <class Function>
RILL_KERNEL_CODE void for_each(StreamRef stream, const Extent<2>& extent, Function function,
                               SourceLine where = SourceLine::here()) {
  detail::for_each_index(stream, extent, function, where);
}

/// Calls `function(x, y, z)`.
/// @blocks On a full queue, and in the driver the first time. @threads Any. @capture Captured.
template <class Function>
RILL_KERNEL_CODE void for_each(StreamRef stream, const Extent<3>& extent, Function function,
                               SourceLine where = SourceLine::here()) {
  detail::for_each_index(stream, extent, function, where);
}

#ifdef RILL_KERNEL_BACKEND

/// Launches a `__global__` function, under nvcc or hipcc. Arguments convert as in a call, and a
/// Buffer, Span or Scratch goes where a pointer is wanted. The first launch on a device loads the
/// kernel's code.
/// @blocks On a full queue, and in the driver the first time. @threads Any. @capture Captured.
template <class... Parameters, class... Arguments>
RILL_KERNEL_CODE void launch(StreamRef stream, void (*kernel)(Parameters...),
                             const LaunchConfig& config, const Arguments&... arguments) {
  static_assert(sizeof...(Parameters) == sizeof...(Arguments),
                "the kernel takes another number of arguments");
  if constexpr (sizeof...(Parameters) == sizeof...(Arguments)) {
    const auto& known =
        detail::launchable_kernel(stream.context(), reinterpret_cast<const void*>(kernel));
    if constexpr ((detail::kIsView<Arguments> || ...)) {
      const rill_span memory[] = {detail::argument_memory(arguments)...};
      detail::launch_values(stream.handle(), known.kernel, config, memory, known.argument_bytes,
                            detail::typed_argument<Parameters>(stream, arguments)...);
    } else {
      detail::launch_values(stream.handle(), known.kernel, config, nullptr, known.argument_bytes,
                            detail::typed_argument<Parameters>(stream, arguments)...);
    }
  }
}

/// A `__global__` function as a Kernel, for its registers, occupancy and carve-out.
/// @blocks In the driver, the first time. @threads Any. @capture Legal.
template <class... Parameters>
RILL_KERNEL_CODE Kernel kernel_of(Context context, void (*kernel)(Parameters...)) {
  return Kernel::view(
      detail::launchable_kernel(context, reinterpret_cast<const void*>(kernel)).kernel);
}

#endif

}  // namespace RILL_KERNEL_NAMESPACE

#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic pop
#endif

/// The same as `stream.launch`, for a module's kernel.
/// @blocks On a full queue. @threads Any. @capture Captured.
template <class... Arguments>
void launch(StreamRef stream, const Kernel& kernel, const LaunchConfig& config,
            const Arguments&... arguments) {
  stream.launch(kernel, config, arguments...);
}

}  // namespace rill
