/// @file
/// rocBLAS through blas.hpp. Needs ROCm: link rocBLAS.
///
///     rill::rocblas::HandlePool handles;
///     auto blas = handles.bind(stream);
///     rocblas_sdot(blas, ...);
#pragma once

#include <rocblas/rocblas.h>

#include <rill/blas.hpp>

namespace rill::rocblas {

/// Describes rocBLAS to blas::HandlePool.
struct Library {
  /// The library's handle.
  using Handle = rocblas_handle;

  /// rocBLAS's own default: 128 MiB from MI300 on, else 32. It never grows one that it was given.
  /// @blocks No. @threads Any. @capture Legal.
  static size_t workspace_bytes(Context context) {
    const DeviceInfo info = context.info();
    return size_t{info.compute_major == 9 && info.compute_minor >= 4 ? 128U : 32U} << 20;
  }

  /// Makes a handle, in the current context.
  /// @blocks Possibly, in the driver. @threads Any. @capture Legal.
  static Handle create() {
    Handle handle = nullptr;
    check(rocblas_create_handle(&handle));
    return handle;
  }

  /// Destroys one.
  /// @blocks Yes, for the whole device. @threads One at a time. @capture It may break any capture.
  static void destroy(Handle handle) noexcept { rocblas_destroy_handle(handle); }

  /// Each scope starts in the default pointer and math modes, whatever the last one set. A handle's
  /// first binding frees rocBLAS's own workspace, if it has one, which waits for the device.
  /// @blocks For the whole device, in a handle's first binding.
  /// @threads One at a time.
  /// @capture Legal.
  static void bind(Handle handle, void* stream, void* workspace, size_t bytes) {
    check(rocblas_set_stream(handle, static_cast<hipStream_t>(stream)));
    set_workspace(handle, workspace, bytes);
    check(rocblas_set_pointer_mode(handle, rocblas_pointer_mode_host));
    check(rocblas_set_math_mode(handle, rocblas_default_math));
  }

  /// rocBLAS makes some copies on the null stream, into its workspace too. They block the host, so
  /// later work follows them. This makes them follow the stream's earlier work.
  /// @blocks On a full queue.
  /// @threads Any.
  /// @capture It does nothing where a capture forbids those copies.
  static void order(StreamRef stream) {
    if (stream.ordering() == Ordering::legacy || stream.capture_status() != CaptureStatus::none)
      return;
    const rill_status status =
        rill_stream_wait_stream(stream.context().null_stream().handle(), stream.handle());
    if (status != RILL_ERROR_CAPTURE) detail::check(status);
  }

  /// Gives the handle another workspace.
  /// @blocks No. @threads One at a time. @capture Legal.
  static void set_workspace(Handle handle, void* workspace, size_t bytes) {
    check(rocblas_set_workspace(handle, workspace, bytes));
  }

  /// The next rocblas_set_stream would look at this stream, which may be gone by then.
  /// @blocks No. @threads One at a time. @capture Legal.
  static void unbind(Handle handle) noexcept { rocblas_set_stream(handle, nullptr); }

 private:
  static void check(rocblas_status status) {
    if (status != rocblas_status_success)
      throw Error(
          status == rocblas_status_memory_error ? RILL_ERROR_OUT_OF_MEMORY : RILL_ERROR_DRIVER,
          std::string("rocBLAS: ") + rocblas_status_to_string(status));
  }
};

/// Handles that are bound to a stream and a workspace for one scope.
using HandlePool = blas::HandlePool<Library>;

}  // namespace rill::rocblas
