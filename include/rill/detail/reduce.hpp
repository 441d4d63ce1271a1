/// @file
/// How a reduction spreads over a GPU's threads or the host's cores. For reduce.hpp's use.
///
/// Both split the indices into parts whose bounds depend on nothing but the extent, and combine the
/// parts' values in a fixed order. So a result repeats to the bit.
#pragma once

#include <cstdint>
#include <rill/kernel.hpp>

namespace rill::detail {
inline namespace RILL_KERNEL_NAMESPACE {

/// How many indices the function takes.
template <class Function>
inline constexpr size_t kRankOf = std::is_invocable_v<const Function&, size_t>           ? 1
                                  : std::is_invocable_v<const Function&, size_t, size_t> ? 2
                                                                                         : 3;

template <class Function>
RILL_FUNCTION auto term_at(const Function& function, size_t x, [[maybe_unused]] size_t y,
                           [[maybe_unused]] size_t z) {
  if constexpr (kRankOf<Function> == 1)
    return function(x);
  else if constexpr (kRankOf<Function> == 2)
    return function(x, y);
  else
    return function(x, y, z);
}

template <class Function>
using TermOf = std::decay_t<typename std::conditional_t<
    kRankOf<Function> == 1, std::invoke_result<const Function&, size_t>,
    std::conditional_t<kRankOf<Function> == 2, std::invoke_result<const Function&, size_t, size_t>,
                       std::invoke_result<const Function&, size_t, size_t, size_t>>>::type>;

/// How many parts of about `part_size` indices there are: at least 1, and at most `most`.
inline size_t count_parts(size_t count, size_t part_size, size_t most) {
  return count == 0 ? 1 : std::min((count - 1) / part_size + 1, most);
}

// ---- The host

template <class T, class Operation, class Function>
struct HostReduction {
  static constexpr size_t kPartSize = 1 << 14, kMostParts = 1024;
  // Separate running values, so that the compiler can keep them in a vector register.
  static constexpr size_t kLanes = std::is_arithmetic_v<T> ? 8 : 1;

  static int run(size_t first_part, size_t end_part, void* self) {
    try {
      static_cast<HostReduction*>(self)->reduce_parts(first_part, end_part);
      return 0;
    } catch (...) {
      rethrow_if_thread_ends();
      report_exception("a reduction");
      return 1;
    }
  }

  /// The thread that finishes the last part combines them all.
  void reduce_parts(size_t first, size_t end) {
    const auto start = [this](size_t part) {
      return count / parts * part + std::min(part, count % parts);
    };
    for (size_t part = first; part < end; ++part)
      partials[part] =
          reduce_range(start(part), start(part + 1), std::make_index_sequence<kLanes>());
    if ((finished += end - first) != parts) return;
    finished = 0;  // for a graph's next replay
    T value = partials[0];
    for (size_t part = 1; part < parts; ++part) value = operation(value, partials[part]);
    *result = value;
  }

  template <size_t... kLane>
  T reduce_range(size_t begin, size_t end, std::index_sequence<kLane...>) const {
    // The compiler knows that no store changes a local copy, so the captures stay in registers.
    const std::conditional_t<std::is_trivially_copyable_v<Function>, Function, const Function&>
        body = function;
    T lanes[kLanes] = {(static_cast<void>(kLane), identity)...};
    while (begin < end) {
      const size_t row = begin / width, y = row % rows, z = row / rows;
      size_t x = begin % width;
      const size_t last = x + std::min(width - x, end - begin);
      begin += last - x;
      const auto add = [&](T& lane, size_t at) {
        lane = operation(lane, static_cast<T>(term_at(body, at, y, z)));
      };
      for (; last - x >= kLanes; x += kLanes) (add(lanes[kLane], x + kLane), ...);
      for (; x < last; ++x) add(lanes[0], x);
    }
    T value = identity;
    ((value = operation(value, lanes[kLane])), ...);
    return value;
  }

  T* result;
  T* partials;
  size_t count, parts, width, rows;
  T identity;
  // As padding, an empty one would leave a stale address for the pool and the checker to find.
  [[no_unique_address]] Operation operation;
  Function function;
  std::atomic<size_t> finished{0};
};

template <class T, class Operation, class Function>
RILL_KERNEL_CODE void reduce_on_host(StreamRef stream, const char* name, T* result,
                                     const Extent<kRankOf<Function>>& extent, const T& identity,
                                     Operation& operation, Function& function) {
  using Reduction = HostReduction<T, Operation, Function>;
  const size_t parts = count_parts(extent.count, Reduction::kPartSize, Reduction::kMostParts);
  // As scratch, the parts' values also keep two launches of one graph from overlapping.
  const Scratch partials = stream.scratch(parts * sizeof(T));
  std::unique_ptr<Reduction> reduction(
      new Reduction{result, partials.data<T>(), extent.count, parts, extent.sizes[0],
                    extent.sizes[1], identity, std::move(operation), std::move(function)});
  check(rill_stream_for_each(stream.handle(), name, parts, &Reduction::run, &destroy<Reduction>,
                             reduction.get(), sizeof(Reduction)));
  static_cast<void>(reduction.release());
}

// ---- A GPU

#ifdef RILL_KERNEL_BACKEND

/// A block has a value of `T` for each thread in 32 KiB of shared memory.
template <class T>
inline constexpr unsigned kReduceThreads = sizeof(T) <= 128 ? 256 : 32;

/// Where one block leaves its value for the last block. Each word has a check beside it that
/// depends on the word and on its address. So the reader needs no fence, and nobody has to clear
/// the scratch first: what else was there passes for a value with a chance of 1 in 2^64.
template <class T>
struct Partial {
  static constexpr size_t kWords = (sizeof(T) + 7) / 8;

  __device__ void put(const T& value) {
    uint64_t copy[kWords] = {};
    __builtin_memcpy(copy, &value, sizeof value);
    for (size_t i = 0; i < kWords; ++i) {
      words[i] = copy[i];
      checks[i] = check_of(i, copy[i]);
    }
  }

  /// Spins until the value is there, and spoils its checks for the scratch's next user.
  __device__ void take(T& value) {
    uint64_t copy[kWords];
    for (size_t i = 0; i < kWords; ++i) {
      do {
        copy[i] = words[i];
      } while (checks[i] != check_of(i, copy[i]));
      checks[i] = 0;
    }
    __builtin_memcpy(&value, copy, sizeof value);
  }

  __device__ uint64_t check_of(size_t index, uint64_t word) const {
    return word ^ reinterpret_cast<uintptr_t>(&words[index]) ^ 0xC3D2B0A59F1E4877;
  }

  volatile uint64_t words[kWords], checks[kWords];
};

/// Every thread of the block calls this. Thread 0 gets the block's value.
template <class T, class Operation>
__device__ T reduce_block(T value, const Operation& operation, T* shared) {
  constexpr unsigned kFolders = 16;
  shared[threadIdx.x] = value;
  __syncthreads();
  if (threadIdx.x < kFolders) {
    for (unsigned i = threadIdx.x + kFolders; i < kReduceThreads<T>; i += kFolders)
      value = operation(value, shared[i]);
    shared[threadIdx.x] = value;
  }
  __syncthreads();
  if (threadIdx.x == 0)
    for (unsigned i = 1; i < kFolders; ++i) value = operation(value, shared[i]);
  return value;
}

/// One thread's indices, which are a whole grid apart.
template <class T, class Operation, class Function>
__device__ T reduce_thread(size_t width, size_t rows, size_t count, T value,
                           const Operation& operation, const Function& function) {
  const unsigned first = blockIdx.x * kReduceThreads<T> + threadIdx.x,
                 step = gridDim.x * kReduceThreads<T>;
  if (first >= count) return value;
  if constexpr (kRankOf<Function> == 1) {
    size_t x = first;
    // Four terms at a time, so that their loads are in flight together.
    for (; x + 3 * size_t{step} < count; x += 4 * size_t{step}) {
      const T a = static_cast<T>(function(x)), b = static_cast<T>(function(x + step)),
              c = static_cast<T>(function(x + 2 * size_t{step})),
              d = static_cast<T>(function(x + 3 * size_t{step}));
      value = operation(value, operation(operation(a, b), operation(c, d)));
    }
    for (; x < count; x += step) value = operation(value, static_cast<T>(function(x)));
  } else {
    // A division costs more than most terms. So these few have 32 bits, as `first` and `step` do,
    // and the position then moves on with carries.
    const unsigned columns = width < UINT32_MAX ? static_cast<unsigned>(width) : UINT32_MAX,
                   lines = rows < UINT32_MAX ? static_cast<unsigned>(rows) : UINT32_MAX;
    const auto row_of = [=](unsigned index) {
      return kRankOf<Function> == 2 ? index / columns : index / columns % lines;
    };
    const auto layer_of = [=](unsigned index) {
      return kRankOf<Function> == 2 ? 0 : index / columns / lines;
    };
    size_t x = first % columns, y = row_of(first), z = layer_of(first);
    const size_t step_x = step % columns, step_y = row_of(step), step_z = layer_of(step);
    for (size_t index = first; index < count; index += step) {
      value = operation(value, static_cast<T>(term_at(function, x, y, z)));
      x += step_x;
      y += step_y + (x >= width);
      z += step_z + (y >= rows);
      if (x >= width) x -= width;
      if (y >= rows) y -= rows;
    }
  }
  return value;
}

/// The last block waits for the others. They have started by then, since GPUs start a grid's blocks
/// in order, and they wait for nothing. Unless `is_done` is null, the kernel's last act is to set
/// that, once the host can see all that the kernel has written.
template <class T, class Operation, class Function>
__global__ void __launch_bounds__(kReduceThreads<T>)
    reduce_kernel(T* result, volatile uint32_t* is_done, Partial<T>* partials, size_t width,
                  size_t rows, size_t count, T identity, Operation operation, Function function) {
  wait_for_previous_kernel();
  alignas(T) __shared__ unsigned char bytes[kReduceThreads<T> * sizeof(T)];
  T* const shared = reinterpret_cast<T*>(bytes);
  const unsigned others = gridDim.x - 1;
  T value = reduce_thread(width, rows, count, identity, operation, function);
  if (blockIdx.x == others) {
    T theirs = identity;
    for (unsigned block = threadIdx.x; block < others; block += kReduceThreads<T>) {
      partials[block].take(theirs);
      value = operation(value, theirs);
    }
  }
  value = reduce_block(value, operation, shared);
  if (threadIdx.x != 0) return;
  if (blockIdx.x != others) {
    if (is_done) __threadfence();
    return partials[blockIdx.x].put(value);
  }
  *result = value;
  if (!is_done) return;
  __threadfence_system();
  *is_done = 1;
}

#endif

/// `is_done` is null, or in pinned memory. Only a CUDA kernel sets it.
template <class T, class Operation, class Function>
RILL_KERNEL_CODE void reduce_into(StreamRef stream, T* result, [[maybe_unused]] uint32_t* is_done,
                                  const Extent<kRankOf<Function>>& extent, const T& identity,
                                  Operation& operation, Function& function, SourceLine where) {
  static const KernelName name("reduce", where);
  static_assert(std::is_trivially_copyable_v<T> && sizeof(T) <= 1024 && alignof(T) <= 256,
                "a reduction's value is trivially copyable, and has at most 1,024 bytes");
#ifdef RILL_KERNEL_BACKEND
  const KnownKernel& known = known_kernel(
      stream.context(), reinterpret_cast<const void*>(&reduce_kernel<T, Operation, Function>),
      name.text);
  if (known.kernel) {
    constexpr size_t kThreads = kReduceThreads<T>, kMostBlocks = 1024;
    const size_t blocks = count_parts(extent.count, kThreads, kMostBlocks);
    const Scratch partials = blocks > 1 ? stream.scratch(blocks * sizeof(Partial<T>)) : Scratch();
    void* const address = partials ? partials.data() : nullptr;
#ifdef __HIP__
    is_done = nullptr;  // whether a fence publishes other blocks' writes depends on the memory
#endif
    return launch_values(stream.handle(), known.kernel, programmatic({blocks, kThreads}), nullptr,
                         known.argument_bytes, result, is_done, address, extent.sizes[0],
                         extent.sizes[1], extent.count, identity, operation, function);
  }
#endif
  reduce_on_host(stream, name.text, result, extent, identity, operation, function);
}

}  // namespace RILL_KERNEL_NAMESPACE
}  // namespace rill::detail
