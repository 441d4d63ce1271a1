// The table's functions for memory, copies and fills.
#pragma once

#include "backends/cuda/context.hpp"

namespace rill::backends::cu {

int allocate(void* context, rill_memory_kind kind, size_t bytes, void** pointer);
void create_stream_for_frees(void* context);
int deallocate_unused(void* context, void* pointer);
int prefetch(void* context, void* stream, const void* pointer, size_t bytes, rill_location to);
int advise(void* context, const void* pointer, size_t bytes, rill_advice advice);
int has_access(void* context, void* peer, const void* pointer, int* has);
int describe_pointer(void* context, const void* pointer, rill_pointer_info* info);
int ipc_export(void* context, const void* pointer, uint8_t* handle, size_t* offset);
int ipc_open(void* context, const uint8_t* handle, void** start);
int may_continue(void* context, const void* pointer, int* may);
int copy(void* context, void* stream, const rill_copy_region* region);
int fill(void* context, void* stream, const rill_fill_region* region);

// In fill_kernel.cpp.
int load_fill_kernels(void* context);
int fill_by_kernel(void* context, void* stream, const rill_fill_region* region);

}  // namespace rill::backends::cu
