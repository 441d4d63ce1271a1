/// @file
/// A stream that is owned, the scopes over one, and the rest of StreamRef.
#pragma once

#include <rill/event.hpp>
#include <rill/graph.hpp>
#include <rill/scratch.hpp>

namespace rill {

/// A stream that is owned. Its calls are those of StreamRef.
class Stream : public StreamRef {
 public:
  /// An empty one. @local
  Stream() = default;
  /// Non-blocking unless asked. The options are a name, a Priority and an Ordering, in any order:
  /// `Stream solve{gpu, "solve", Priority::high}`.
  /// @blocks Possibly, in the driver. @threads Any. @capture Legal.
  template <class... Options>
  explicit Stream(Context context, const Options&... given) {
    auto options = detail::sized<rill_stream_options>();
    std::string label;
    (apply(options, label, given), ...);
    options.name = label.c_str();
    detail::check(rill_stream_create(context.handle(), &options, &handle_));
  }
  /// Takes over a handle from the C API. @local
  explicit Stream(rill_stream* handle) noexcept : StreamRef(handle) {}

  /// Wraps a CUstream or hipStream_t. The caller still destroys `native`, after this object.
  /// @blocks No. @threads Any. @capture Legal.
  static Stream borrow(Context context, void* native, const std::string& name = {}) {
    return wrap(rill_stream_borrow, context, native, name);
  }
  /// Takes over a CUstream or hipStream_t, which rill then destroys.
  /// @blocks No. @threads Any. @capture Legal.
  static Stream adopt(Context context, void* native, const std::string& name = {}) {
    return wrap(rill_stream_adopt, context, native, name);
  }

  /// Leaves `other` empty. @local
  Stream(Stream&& other) noexcept : StreamRef(std::exchange(other.handle_, nullptr)) {}
  /// Destroys the stream that this one had, and leaves `other` empty.
  /// @blocks No. @threads One at a time. @capture Legal.
  Stream& operator=(Stream&& other) noexcept {
    rill_stream_destroy(std::exchange(handle_, std::exchange(other.handle_, nullptr)));
    return *this;
  }
  /// The stream's queued work still runs.
  /// @blocks No.
  /// @threads One at a time.
  /// @capture Legal. A capture that began on this stream is discarded.
  ~Stream() { rill_stream_destroy(handle_); }

 private:
  static void apply(rill_stream_options&, std::string& label, std::string_view name) {
    label = name;
  }
  static void apply(rill_stream_options& options, std::string&, Priority priority) {
    options.priority = static_cast<int32_t>(priority);
  }
  static void apply(rill_stream_options& options, std::string&, Ordering ordering) {
    options.ordering = static_cast<rill_ordering>(ordering);
  }

  static Stream wrap(decltype(&rill_stream_borrow) function, Context context, void* native,
                     const std::string& name) {
    auto options = detail::sized<rill_stream_options>();
    options.name = name.c_str();
    return Stream(detail::get<rill_stream*>(function, context.handle(), native, &options));
  }
};

/// A stream's native handle for one scope on one thread. Do not begin a capture through it.
class [[nodiscard]] Loan {
 public:
  /// The same as StreamRef::lend.
  /// @blocks No.
  /// @threads Any; end it on the same one.
  /// @capture What is submitted meanwhile is captured.
  explicit Loan(StreamRef stream)
      : stream_(stream), native_(detail::get<void*>(rill_stream_begin_loan, stream.handle())) {}
  /// Ends the loan.
  /// @blocks No. @threads The one that began it. @capture Legal.
  ~Loan() { rill_stream_end_loan(stream_.handle()); }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;

  /// The CUstream or hipStream_t. @local
  void* native() const noexcept { return native_; }
  /// The stream that is lent. @local
  StreamRef stream() const noexcept { return stream_; }
  /// Its context.
  /// @blocks No. @threads Any. @capture Legal.
  Context context() const { return stream_.context(); }

 private:
  StreamRef stream_;
  void* native_;
};

/// A named span of a stream's work, for RILL_TRACE, NVTX and ROCTX.
class [[nodiscard]] Range {
 public:
  /// The same as StreamRef::range.
  /// @blocks No. @threads Any; end it on the same one. @capture Legal, with no span in the trace.
  Range(StreamRef stream, const std::string& name) : stream_(stream.handle()) {
    detail::check(rill_stream_begin_range(stream_, name.c_str()));
  }
  /// Ends the range.
  /// @blocks No. @threads The one that began it. @capture Legal.
  ~Range() { rill_stream_end_range(stream_); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;

 private:
  rill_stream* stream_;
};

/// A named span of host code on this thread, for RILL_TRACE, NVTX and ROCTX.
class [[nodiscard]] HostRange {
 public:
  /// Begins the range.
  /// @blocks No. @threads Any; end it on the same one. @capture Legal.
  explicit HostRange(const std::string& name) {
    detail::check(rill_begin_host_range(name.c_str()));
  }
  /// Ends it.
  /// @blocks No. @threads The one that began it. @capture Legal.
  ~HostRange() { rill_end_host_range(); }
  HostRange(const HostRange&) = delete;
  HostRange& operator=(const HostRange&) = delete;
};

namespace detail {

/// Tells the checker the extent of an argument that is a Buffer or Span.
template <class Argument>
rill_span argument_memory([[maybe_unused]] const Argument& argument) {
  if constexpr (kIsView<Argument>)
    return span_of(argument).handle();
  else
    return {};
}

template <class Argument>
auto kernel_argument([[maybe_unused]] rill_stream* stream, const Argument& argument) {
  if constexpr (kIsView<Argument>) {
    return argument.data();
  } else if constexpr (std::is_same_v<Argument, Scratch>) {
    return get<rill_span>(rill_scratch_span, argument.handle(), stream).data;
  } else {
    static_assert(std::is_trivially_copyable_v<Argument> && !std::is_array_v<Argument>,
                  "a kernel takes trivially copyable values, buffers, spans and scratch");
    return argument;
  }
}

/// `values[i]` points at `sizes[i]` bytes. `memory` is null, or has an entry for each argument.
inline void launch(rill_stream* stream, rill_kernel* kernel, const LaunchConfig& config,
                   const rill_span* memory, void* const* values, const size_t* sizes,
                   size_t count) {
  const rill_launch_shape shape = config.shape.handle();
  const Dim3& cluster = config.cluster;
  const rill_launch_options options{sizeof options,
                                    config.cooperative,
                                    {cluster.x, cluster.y, cluster.z},
                                    memory,
                                    config.programmatic};
  // The compiler mostly knows this, and a launch with no options is shorter.
  const bool has_options = memory || config.cooperative || config.programmatic ||
                           (cluster.x | cluster.y | cluster.z) > 1;
  check(rill_stream_launch(stream, kernel, &shape, has_options ? &options : nullptr, values, sizes,
                           count));
}

/// `sizes` is null unless the driver has given the sizes of the kernel's parameters.
template <class... Values>
void launch_values(rill_stream* stream, rill_kernel* kernel, const LaunchConfig& config,
                   const rill_span* memory, const size_t* sizes, const Values&... values) {
  const std::array<void*, sizeof...(Values)> pointers{
      const_cast<Values*>(std::addressof(values))...};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer's own size is meant
  const std::array<size_t, sizeof...(Values)> own_sizes{sizeof(Values)...};
  launch(stream, kernel, config, memory, pointers.data(), sizes ? sizes : own_sizes.data(),
         pointers.size());
}

}  // namespace detail

inline StreamRef Context::null_stream() const {
  return StreamRef(detail::get<rill_stream*>(rill_context_null_stream, handle_));
}

inline StreamRef Context::per_thread_stream() const {
  return StreamRef(detail::get<rill_stream*>(rill_context_per_thread_stream, handle_));
}

inline Event StreamRef::record() const {
  return Event(detail::get<rill_event*>(rill_stream_record, handle_));
}

inline void StreamRef::wait(const Event& event) const {
  detail::check(rill_stream_wait_event(handle_, event.handle()));
}

inline void StreamRef::wait_external(const Event& event) const {
  detail::check(rill_stream_wait_external(handle_, event.handle()));
}

template <class... Arguments>
void StreamRef::launch(const Kernel& kernel, const LaunchShape& shape,
                       const Arguments&... arguments) const {
  launch(kernel, LaunchConfig(shape), arguments...);
}

template <class Config, class... Arguments, class>
void StreamRef::launch(const Kernel& kernel, const Config& config,
                       const Arguments&... arguments) const {
  const auto submit = [&](const rill_span* memory) {
    detail::launch_values(handle_, kernel.handle(), config, memory, nullptr,
                          detail::kernel_argument(handle_, arguments)...);
  };
  if constexpr ((detail::kIsView<Arguments> || ...)) {
    const rill_span memory[] = {detail::argument_memory(arguments)...};
    submit(memory);
  } else {
    submit(nullptr);
  }
}

template <class Function>
void StreamRef::call(Function function) const {
  auto owned = std::make_unique<Function>(std::move(function));
  const rill_callback run = [](void* user) {
    try {
      (*static_cast<Function*>(user))();
    } catch (...) {
      detail::rethrow_if_thread_ends();
      detail::report_exception("a host function");
    }
  };
  detail::check(rill_stream_call(handle_, run, &detail::destroy<Function>, owned.get()));
  static_cast<void>(owned.release());
}

template <class Object>
void StreamRef::keep_alive(Object object) const {
  auto owned = std::make_unique<Object>(std::move(object));
  detail::check(rill_stream_keep_alive(handle_, &detail::destroy<Object>, owned.get()));
  static_cast<void>(owned.release());
}

template <class To>
void StreamRef::fill_blocking(const To& to, const typename To::value_type& value,
                              Wait limit) const {
  if (capture_status() != CaptureStatus::none)
    throw Error(RILL_ERROR_CAPTURE,
                "fill: the stream is capturing, so a blocking fill would never land");
  fill(to, value);
  synchronize(limit);
}

inline Scratch StreamRef::scratch(size_t bytes, size_t alignment) const {
  return Scratch(detail::get<rill_scratch*>(rill_scratch_create, handle_, bytes, alignment,
                                            RILL_MEMORY_DEVICE));
}

inline Scratch StreamRef::pinned_scratch(size_t bytes, size_t alignment) const {
  return Scratch(detail::get<rill_scratch*>(rill_scratch_create, handle_, bytes, alignment,
                                            RILL_MEMORY_PINNED));
}

template <class Function>
Graph StreamRef::capture(Function&& function, CaptureMode mode) const {
  Capture scope(*this, mode);
  std::forward<Function>(function)();
  return scope.end();
}

inline Loan StreamRef::lend() const { return Loan(*this); }

inline Range StreamRef::range(const std::string& name) const { return Range(*this, name); }

}  // namespace rill
