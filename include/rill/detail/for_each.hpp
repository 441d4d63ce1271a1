/// @file
/// How for_each spreads its indices over a GPU's threads or the host's cores. For kernel.hpp's use.
#pragma once

#include <algorithm>
#include <cstdio>
#include <rill/detail/kernel_cache.hpp>

namespace rill {

/// How many indices there are along each of 1 to 3 axes: `n`, `{width, rows}` or `{width, rows,
/// layers}`.
template <size_t kRank>
struct Extent {
  /// Throws for a size that is negative, or a product beyond 64 bits. @local
  template <class... Sizes, class = std::enable_if_t<sizeof...(Sizes) == kRank &&
                                                     (std::is_integral_v<Sizes> && ...)>>
  Extent(Sizes... given) {
    size_t axis = 0;
    (set(axis++, given), ...);
  }

  size_t sizes[3] = {1, 1, 1};  ///< along each axis
  size_t count = 1;             ///< their product

 private:
  template <class Integer>
  void set(size_t axis, Integer size) {
    if constexpr (std::is_signed_v<Integer>)
      if (size < 0)
        throw Error(RILL_ERROR_OUT_OF_RANGE,
                    "for_each: " + std::to_string(size) + " is not a size");
    sizes[axis] = static_cast<size_t>(size);
    if (sizes[axis] != 0 && count > SIZE_MAX / sizes[axis])
      throw Error(RILL_ERROR_OUT_OF_RANGE, "for_each: the number of indices overflows");
    count *= sizes[axis];
  }
};

/// Where a call is in the program's source. A kernel that is made of a function has that in its
/// name, in traces and errors. A wrapper of your own can take one as a last argument, and pass it
/// on.
struct SourceLine {
  /// As a default argument, the line of the call. @local
  static SourceLine here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }

  const char* file;  ///< as the compiler was given it
  int line;          ///< from 1
};

#ifdef RILL_KERNEL_BACKEND
/// The first statement of a kernel that is launched as `programmatic`. It returns once the earlier
/// kernels of the stream have finished. After any other launch it returns at once. @local
__device__ inline void wait_for_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}
#endif

namespace detail {

/// "for_each at solver.cpp:12". It has no destructor, so that a static one can be used at exit.
struct KernelName {
  KernelName(const char* call, SourceLine where) {
    const char* slash = std::strrchr(where.file, '/');
    std::snprintf(text, sizeof text, "%.16s at %.80s:%d", call, slash ? slash + 1 : where.file,
                  where.line);
  }

  char text[120];
};

inline namespace RILL_KERNEL_NAMESPACE {

template <size_t kRank, class Function>
struct HostLoop {
  static int run(size_t begin, size_t end, void* self) {
    try {
      static_cast<const HostLoop*>(self)->visit(begin, end);
      return 0;
    } catch (...) {
      rethrow_if_thread_ends();
      report_exception("a for_each");
      return 1;
    }
  }

  void visit(size_t begin, size_t end) const {
    // The compiler knows that no store changes a local copy, so the captures stay in registers.
    const std::conditional_t<std::is_trivially_copyable_v<Function>, Function, const Function&>
        body = function;
    if constexpr (kRank == 1) {
      for (size_t x = begin; x < end; ++x) body(x);
    } else {
      for (size_t row = begin / width; row * width < end; ++row) {
        const size_t start = row * width, last = std::min(width, end - start);
        for (size_t x = std::max(begin, start) - start; x < last; ++x)
          if constexpr (kRank == 2)
            body(x, row);
          else
            body(x, row % rows, row / rows);
      }
    }
  }

  Function function;
  size_t width, rows;
};

#ifdef RILL_KERNEL_BACKEND

inline constexpr size_t kForEachThreads = 256;

// Each axis has a loop, for what lies beyond the largest grid.
template <size_t kRank, class Function>
__global__ void __launch_bounds__(kForEachThreads)
    for_each_kernel(size_t width, size_t rows, size_t layers, Function function) {
  wait_for_previous_kernel();
  const size_t first_x = size_t{blockIdx.x} * blockDim.x + threadIdx.x,
               step_x = size_t{gridDim.x} * blockDim.x;
  const size_t first_y = size_t{blockIdx.y} * blockDim.y + threadIdx.y;
  const size_t first_z = size_t{blockIdx.z} * blockDim.z + threadIdx.z;
  if (first_x >= width || (kRank > 1 && first_y >= rows) || (kRank > 2 && first_z >= layers))
    return;
  size_t x = first_x, y = first_y, z = first_z;
#pragma unroll 1
  for (;;) {
    if constexpr (kRank == 1)
      function(x);
    else if constexpr (kRank == 2)
      function(x, y);
    else
      function(x, y, z);
    if ((x += step_x) < width) continue;
    x = first_x;
    if (kRank > 1 && (y += size_t{gridDim.y} * blockDim.y) < rows) continue;
    y = first_y;
    if (kRank < 3 || (z += size_t{gridDim.z} * blockDim.z) >= layers) return;
  }
}

/// A block is as near a tile of 64 x 4 as the extent allows, which suits stencils.
inline LaunchShape for_each_shape(const size_t (&sizes)[3]) {
  size_t block[3] = {1, 1, 1}, threads = 1;
  const auto grow = [&](int axis, size_t most) {
    while (threads < kForEachThreads && block[axis] < std::min(most, sizes[axis]))
      block[axis] *= 2, threads *= 2;
  };
  grow(0, 64), grow(1, kForEachThreads), grow(2, 64), grow(0, kForEachThreads);
  // HIP counts a grid's threads in 32 bits.
  const auto blocks = [&](int axis, size_t most) {
    return std::min((sizes[axis] - 1) / block[axis] + 1, most);
  };
  return {{blocks(0, 1 << 23), blocks(1, 65535), blocks(2, 65535)}, {block[0], block[1], block[2]}};
}

#endif

template <size_t kRank, class Function>
RILL_KERNEL_CODE void for_each_index(StreamRef stream, const Extent<kRank>& extent,
                                     Function& function, SourceLine where) {
  static const KernelName name("for_each", where);
  const auto& sizes = extent.sizes;
#ifdef RILL_KERNEL_BACKEND
  const KnownKernel& known =
      known_kernel(stream.context(),
                   reinterpret_cast<const void*>(&for_each_kernel<kRank, Function>), name.text);
  if (known.kernel) {
    if (extent.count > 0)
      launch_values(stream.handle(), known.kernel, programmatic(for_each_shape(sizes)), nullptr,
                    known.argument_bytes, sizes[0], sizes[1], sizes[2], function);
    return;
  }
#endif
  using Loop = HostLoop<kRank, Function>;
  std::unique_ptr<Loop> loop(new Loop{std::move(function), sizes[0], sizes[1]});
  check(rill_stream_for_each(stream.handle(), name.text, extent.count, &Loop::run, &destroy<Loop>,
                             loop.get(), sizeof(Loop)));
  static_cast<void>(loop.release());
}

}  // namespace RILL_KERNEL_NAMESPACE
}  // namespace detail
}  // namespace rill
