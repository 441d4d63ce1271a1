// Sharing device memory between processes.
#pragma once

#include "src/device/context.hpp"

struct rill_imported_memory {};

namespace rill::core {

/// The driver's handle names a whole allocation, which for a buffer is its slab. So this adds where
/// the span starts in that allocation.
rill_ipc_handle export_memory(Context& context, const rill_span& span);

struct Import final : rill_imported_memory {
  /// Waits for the work that may use the memory, because the exporter may free it next.
  static void destroy(Import* import);

  Import(Context& context, const rill_ipc_handle& handle);

  rill_span span;
  void* mapping = nullptr;  // null if the memory is this process's own
};

}  // namespace rill::core
