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

/// The indices of one launch.
template <size_t kRank>
struct IndexBox {
  size_t first[kRank], end[kRank];
};

// A loop over what lies beyond the largest grid would make a short kernel 5% slower. So that takes
// more launches instead.
template <size_t kRank, class Function>
__global__ void __launch_bounds__(kForEachThreads)
    for_each_kernel(IndexBox<kRank> box, Function function) {
  const uint32_t offsets[] = {blockIdx.x * blockDim.x + threadIdx.x,
                              blockIdx.y * blockDim.y + threadIdx.y,
                              blockIdx.z * blockDim.z + threadIdx.z};
  size_t index[kRank];
  for (size_t axis = 0; axis < kRank; ++axis)
    if ((index[axis] = box.first[axis] + offsets[axis]) >= box.end[axis]) return;
  // Only now, so that fetching the arguments overlaps the wait. Each block has a thread that waits.
  wait_for_previous_kernel();
  if constexpr (kRank == 1)
    function(index[0]);
  else if constexpr (kRank == 2)
    function(index[0], index[1]);
  else
    function(index[0], index[1], index[2]);
}

/// Calls `launch(shape, box)` for each part of the extent that fits in a grid. A block is as near a
/// tile of 64 x 4 as the extent allows, which suits stencils.
template <size_t kRank, class Launch>
void for_each_grid(const size_t (&sizes)[3], Launch launch) {
  size_t block[3] = {1, 1, 1}, threads = 1;
  const auto grow = [&](int axis, size_t most) {
    for (; threads < kForEachThreads && block[axis] < std::min(most, sizes[axis]); threads *= 2)
      block[axis] *= 2;
  };
  grow(0, 64);
  grow(1, kForEachThreads);
  grow(2, 64);
  grow(0, kForEachThreads);
  // HIP counts a grid's threads in 32 bits.
  const size_t most[3] = {block[0] << 23, block[1] * 65535, block[2] * 65535};
  size_t first[3] = {};
  for (size_t carry = 0; carry < kRank;) {
    IndexBox<kRank> box;
    size_t grid[3] = {1, 1, 1};
    for (size_t axis = 0; axis < kRank; ++axis) {
      const size_t count = std::min(sizes[axis] - first[axis], most[axis]);
      box.first[axis] = first[axis];
      box.end[axis] = first[axis] + count;
      grid[axis] = (count - 1) / block[axis] + 1;
    }
    launch(LaunchShape{{grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}}, box);
    for (carry = 0; carry < kRank && (first[carry] = box.end[carry]) == sizes[carry]; ++carry)
      first[carry] = 0;
  }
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
      for_each_grid<kRank>(sizes, [&](const LaunchShape& shape, const IndexBox<kRank>& box) {
        launch_values(stream.handle(), known.kernel, programmatic(shape), nullptr,
                      known.argument_bytes, box, function);
      });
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
