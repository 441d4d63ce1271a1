/// @file
/// Sharing device memory with another process on the same machine.
///
///     const rill::IpcHandle handle = rill::export_memory(gpu, x);  // send its bytes
///     rill::ImportedMemory<double> theirs{gpu, handle};            // in the other process
#pragma once

#include <rill/memory.hpp>

namespace rill {

/// Names some device memory to another process. It is plain bytes, so any channel can carry it.
using IpcHandle = rill_ipc_handle;

/// A handle for a Buffer or Span of device memory. Keep the memory until every process that has
/// opened the handle has closed it.
/// @blocks Possibly, in the driver. @threads Any. @capture Legal.
template <class Memory>
IpcHandle export_memory(Context context, const Memory& memory) {
  const Span<const typename Memory::value_type> span = memory;
  return detail::get<IpcHandle>(rill_export_memory, context.handle(), &span.handle());
}

/// Another process's device memory. rill does not order the two processes' work. The destructor
/// blocks for the work so far on every stream that rill knows, and then closes the memory.
template <class T>
class ImportedMemory {
 public:
  /// An empty one. @local
  ImportedMemory() = default;
  /// Opens the memory.
  /// @blocks Possibly, in the driver. @threads Any. @capture Legal.
  ImportedMemory(Context context, const IpcHandle& handle) {
    rill_span span{};
    handle_.reset(
        detail::get<rill_imported_memory*>(rill_import_memory, context.handle(), &handle, &span));
    span_ = Span<char>(span).template as<T>();
  }

  /// A view of all the elements. @local
  Span<T> span() const RILL_LIFETIME_BOUND {
    if (!handle_) throw Error(RILL_ERROR_INVALID_HANDLE, "the memory is empty or was moved from");
    return span_;
  }

 private:
  detail::Owned<rill_imported_memory, rill_imported_memory_destroy> handle_;
  Span<T> span_;
};

}  // namespace rill
