/// @file
/// Reductions over a range of indices, as one kernel. The same file builds wherever kernel.hpp
/// does.
///
///     double norm = rill::sum(stream, n, RILL_LAMBDA(size_t i) { return r[i] * r[i]; }).get();
///
/// `function` takes 1, 2 or 3 indices, as in for_each, and gives one term. It is called once for
/// each index, and may also write. The order of the operations depends only on the extent, the
/// value's type and the backend, so a result repeats to the bit.
#pragma once

#include <limits>
#include <rill/completion.hpp>

// nvcc would warn that RILL_KERNEL_CODE has no effect for a type in an unnamed namespace.
#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1407
#endif

#include <rill/detail/reduce.hpp>

namespace rill {

/// The value of a reduction, on its way to the host. It may be destroyed before it is ready, and
/// may outlive its stream.
template <class T>
class [[nodiscard]] Result {
 public:
  /// An empty one. @local
  Result() = default;
  /// Calls `submit(T* value, uint32_t* flag)`, whose work on `stream` writes the value to that
  /// pinned memory. It may end by setting the flag, as for rill_event_synchronize_until.
  /// @blocks As `submit` does. @threads Any. @capture The value cannot be read.
  template <class Submit>
  Result(StreamRef stream, Submit submit) : slot_(stream, 1, MemoryKind::pinned) {
    Slot& slot = *slot_.data();
    slot.is_done = 0;
    submit(&slot.value, &slot.is_done);
    written_ = stream.record();
  }

  /// Whether `get` would return at once.
  /// @blocks No. @threads Any. @capture An error for a reduction that was captured.
  [[nodiscard]] bool ready() const {
    return status_ || written_.ready() || __atomic_load_n(flag(), __ATOMIC_ACQUIRE) != 0;
  }
  /// Waits for the value, and so for the stream's work before it. It throws if the device has
  /// faulted.
  /// @blocks Yes, as a wait. @threads Any. @capture An error for a reduction that was captured.
  T get(Wait limit = {}) const {
    const rill_wait_options options = limit.options();
    status_ ? status_->check()
            : detail::check(rill_event_synchronize_until(written_.handle(), flag(), &options));
    return slot_.data()->value;
  }
  /// Gives this result to `function(Result<T>)` once it is ready, as a continuation of `queue`.
  /// @blocks On a full queue. @threads One at a time.
  /// @capture An error for a reduction that was captured.
  template <class Function>
  void then(const CompletionQueue& queue, Function function) && {
    const Event written = std::move(written_);
    queue.after(written, [result = std::move(*this),
                          function = std::move(function)](const Status& status) mutable {
      result.status_ = status;
      function(std::move(result));
    });
  }

 private:
  struct Slot {
    T value;
    uint32_t is_done;
  };

  const uint32_t* flag() const { return slot_.data() ? &slot_.data()->is_done : nullptr; }

  Buffer<Slot> slot_;
  Event written_;
  std::optional<Status> status_;  // in place of the event, in a continuation
};

namespace detail {

template <class T>
struct Sum {
  static T identity() { return T{}; }
  RILL_FUNCTION T operator()(const T& a, const T& b) const { return static_cast<T>(a + b); }
};

/// A NaN wins, so that a diverged solution cannot look converged.
template <class T, bool kIsMinimum>
struct Extreme {
  using Limits = std::numeric_limits<T>;
  static_assert(Limits::is_specialized, "for a type that is not a number, use rill::reduce");

  static T identity() {
    if constexpr (Limits::has_infinity)
      return kIsMinimum ? Limits::infinity() : -Limits::infinity();
    else
      return kIsMinimum ? Limits::max() : Limits::lowest();
  }
  RILL_FUNCTION T operator()(const T& a, const T& b) const {
    // NOLINTNEXTLINE(misc-redundant-expression): true of a NaN
    return (kIsMinimum ? b < a : a < b) || b != b ? b : a;
  }
};

/// The type of a sum. As in C++, `bool` and small integers add up as `int`.
template <class T>
using Promoted = decltype(std::declval<T>() + std::declval<T>());

template <class Memory>
using ElementOf = std::enable_if_t<kIsView<Memory>, typename Memory::value_type>;

/// The first element of `to`, which a kernel can write.
template <class T>
T* destination_of(StreamRef stream, Span<T> to) {
  if (to.size() == 0) throw Error(RILL_ERROR_OUT_OF_RANGE, "reduce: the destination is empty");
  if (to.handle().kind == RILL_MEMORY_UNKNOWN &&
      stream.context().memory_kind(to.data()) == MemoryKind::ordinary)
    throw Error(RILL_ERROR_INVALID_ARGUMENT,
                "reduce: a kernel cannot write pageable memory; leave the destination out, and "
                "call get() on the result");
  return to.data();
}

}  // namespace detail

inline namespace RILL_KERNEL_NAMESPACE {

/// The extent for a function of 1, 2 or 3 indices.
template <class Function>
using ExtentFor = Extent<detail::kRankOf<Function>>;

/// Combines the terms with `operation(T, T)`, which is associative and commutative, and which
/// leaves a value as it is when the other is `identity`. `T` is trivially copyable, of up to 1,024
/// bytes. With no indices the result is `identity`.
/// @blocks On a full queue, and in the driver the first time. @threads Any.
/// @capture Captured, but the result cannot be read. Use the form with a destination.
template <class T, class Operation, class Function>
RILL_KERNEL_CODE Result<T> reduce(StreamRef stream, const ExtentFor<Function>& extent,
                                  const T& identity, Operation operation, Function function,
                                  SourceLine where = SourceLine::here()) {
  return Result<T>(stream, [&](T* value, uint32_t* is_done) {
    detail::reduce_into(stream, value, is_done, extent, identity, operation, function, where);
  });
}

/// The same into the first element of `to`, a Buffer or Span that the device can write.
/// @blocks On a full queue, and in the driver the first time. @threads Any. @capture Captured.
template <class Memory, class Operation, class Function>
RILL_KERNEL_CODE void reduce(StreamRef stream, const Memory& to, const ExtentFor<Function>& extent,
                             const detail::ElementOf<Memory>& identity, Operation operation,
                             Function function, SourceLine where = SourceLine::here()) {
  detail::reduce_into(stream, detail::destination_of(stream, detail::span_of(to)), nullptr, extent,
                      identity, operation, function, where);
}

/// Adds the terms up, starting from `T{}`.
/// @blocks On a full queue, and in the driver the first time. @threads Any.
/// @capture Captured, but the result cannot be read. Use the form with a destination.
template <class Function, class T = detail::Promoted<detail::TermOf<Function>>>
RILL_KERNEL_CODE Result<T> sum(StreamRef stream, const ExtentFor<Function>& extent,
                               Function function, SourceLine where = SourceLine::here()) {
  using Sum = detail::Sum<T>;
  return rill::reduce(stream, extent, Sum::identity(), Sum(), std::move(function), where);
}

/// The same into the first element of `to`, and in its type.
/// @blocks On a full queue, and in the driver the first time. @threads Any. @capture Captured.
template <class Memory, class Function, class T = detail::ElementOf<Memory>>
RILL_KERNEL_CODE void sum(StreamRef stream, const Memory& to, const ExtentFor<Function>& extent,
                          Function function, SourceLine where = SourceLine::here()) {
  using Sum = detail::Sum<T>;
  rill::reduce(stream, to, extent, Sum::identity(), Sum(), std::move(function), where);
}

/// The least term, or a NaN if there is one. With no indices it is infinity, or the largest value.
/// @blocks On a full queue, and in the driver the first time. @threads Any.
/// @capture Captured, but the result cannot be read. Use the form with a destination.
template <class Function, class T = detail::TermOf<Function>>
RILL_KERNEL_CODE Result<T> minimum(StreamRef stream, const ExtentFor<Function>& extent,
                                   Function function, SourceLine where = SourceLine::here()) {
  using Least = detail::Extreme<T, true>;
  return rill::reduce(stream, extent, Least::identity(), Least(), std::move(function), where);
}

/// The same into the first element of `to`, and in its type.
/// @blocks On a full queue, and in the driver the first time. @threads Any. @capture Captured.
template <class Memory, class Function, class T = detail::ElementOf<Memory>>
RILL_KERNEL_CODE void minimum(StreamRef stream, const Memory& to, const ExtentFor<Function>& extent,
                              Function function, SourceLine where = SourceLine::here()) {
  using Least = detail::Extreme<T, true>;
  rill::reduce(stream, to, extent, Least::identity(), Least(), std::move(function), where);
}

/// The greatest term, or a NaN if there is one. With no indices it is minus infinity, or the lowest
/// value.
/// @blocks On a full queue, and in the driver the first time. @threads Any.
/// @capture Captured, but the result cannot be read. Use the form with a destination.
template <class Function, class T = detail::TermOf<Function>>
RILL_KERNEL_CODE Result<T> maximum(StreamRef stream, const ExtentFor<Function>& extent,
                                   Function function, SourceLine where = SourceLine::here()) {
  using Greatest = detail::Extreme<T, false>;
  return rill::reduce(stream, extent, Greatest::identity(), Greatest(), std::move(function), where);
}

/// The same into the first element of `to`, and in its type.
/// @blocks On a full queue, and in the driver the first time. @threads Any. @capture Captured.
template <class Memory, class Function, class T = detail::ElementOf<Memory>>
RILL_KERNEL_CODE void maximum(StreamRef stream, const Memory& to, const ExtentFor<Function>& extent,
                              Function function, SourceLine where = SourceLine::here()) {
  using Greatest = detail::Extreme<T, false>;
  rill::reduce(stream, to, extent, Greatest::identity(), Greatest(), std::move(function), where);
}

}  // namespace RILL_KERNEL_NAMESPACE
}  // namespace rill

#ifdef __NVCC_DIAG_PRAGMA_SUPPORT__
#pragma nv_diagnostic pop
#endif
