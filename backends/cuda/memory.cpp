#include "backends/cuda/memory.hpp"

#include <cstring>

#include "backends/backend.hpp"
#include "base/address.hpp"

namespace rill::backends::cu {
namespace {

/// The primary context of a device that has memory, for the length of one call.
struct Peer {
  explicit Peer(int ordinal) {
    code = api.cuDeviceGet(&device, ordinal);
    if (!code) code = api.cuDevicePrimaryCtxRetain(&handle, device);
  }
  ~Peer() {
    if (!code) api.cuDevicePrimaryCtxRelease(device);
  }
  Peer(const Peer&) = delete;
  Peer& operator=(const Peer&) = delete;

  int code, device = 0;
  Handle handle = nullptr;
};

Copy3D copy_3d(const rill_copy_region& volume, int memory_type, Handle to, Handle from) {
  const auto side = [&](const void* pointer, Handle context, size_t pitch, size_t layer_pitch) {
    return Copy3D::Side{.memory_type = memory_type,
                        .device = address(pointer),
                        .context = context,
                        .pitch = pitch,
                        .height = layer_pitch / pitch};
  };
  return {side(volume.from, from, volume.from_pitch, volume.from_layer_pitch),
          side(volume.to, to, volume.to_pitch, volume.to_layer_pitch), volume.row_bytes,
          volume.rows, volume.layers};
}

// Memory of a pool or a mapping belongs to no context, and is not mapped on other devices. Only the
// calls that name both contexts find their way between two of those.
int copy_layers_or_peers(void* context, void* stream, const rill_copy_region* volume) {
  if (volume->to_ordinal == volume->from_ordinal) {
    const Copy3D copy = copy_3d(*volume, kMemoryUnified, nullptr, nullptr);
    return in_context(context, api.cuMemcpy3DAsync, &copy, stream);
  }
  const Peer to(volume->to_ordinal), from(volume->from_ordinal);
  if (to.code || from.code) return to.code ? to.code : from.code;
  if (volume->rows == 1 && volume->layers == 1)
    return in_context(context, api.cuMemcpyPeerAsync, address(volume->to), to.handle,
                      address(volume->from), from.handle, volume->row_bytes, stream);
  const Copy3D copy = copy_3d(*volume, kMemoryDevice, to.handle, from.handle);
  return in_context(context, api.cuMemcpy3DPeerAsync, &copy, stream);
}

}  // namespace

int allocate(void* context, rill_memory_kind kind, size_t bytes, void** pointer) {
  if (kind == RILL_MEMORY_PINNED)
    return in_context(context, api.cuMemHostAlloc, pointer, bytes, kHostPortable);
  Address memory = 0;
  const int code = kind == RILL_MEMORY_MANAGED
                       ? in_context(context, api.cuMemAllocManaged, &memory, bytes, kAttachGlobal)
                       : in_context(context, api.cuMemAlloc, &memory, bytes);
  *pointer = reinterpret_cast<void*>(memory);
  return code;
}

void create_stream_for_frees(void* context) {
  in_context(context, api.cuStreamCreateWithPriority, &of(context).stream_for_frees, kNonBlocking,
             0);
}

// The driver frees a plain allocation at the next wait for the stream. A device that has no memory
// pools refuses the call.
int deallocate_unused(void* context, void* pointer) {
  return in_context(context, [&] {
    const Handle stream = of(context).stream_for_frees;
    return stream && api.cuMemFreeAsync(address(pointer), stream) == 0
               ? api.cuStreamSynchronize(stream)
               : api.cuMemFree(address(pointer));
  });
}

int prefetch(void* context, void* stream, const void* pointer, size_t bytes, rill_location to) {
  return in_context(context, api.cuMemPrefetchAsync, address(pointer), bytes,
                    to == RILL_LOCATION_HOST ? kCpuDevice : of(context).device, stream);
}

int advise(void* context, const void* pointer, size_t bytes, rill_advice advice) {
  const auto give = [&](int what) {
    return in_context(context, api.cuMemAdvise, address(pointer), bytes, what,
                      advice == RILL_ADVICE_PREFER_HOST ? kCpuDevice : of(context).device);
  };
  if (advice == RILL_ADVICE_READ_MOSTLY) return give(kSetReadMostly);
  if (advice == RILL_ADVICE_ACCESSED_BY_DEVICE) return give(kSetAccessedBy);
  if (advice != RILL_ADVICE_NONE) return give(kSetPreferred);
  for (const int what : {kUnsetReadMostly, kUnsetPreferred, kUnsetAccessedBy})
    if (const int code = give(what)) return code;
  return 0;
}

// The driver has an address for the current context's kernels only if the memory is mapped there.
int has_access(void* context, void*, const void* pointer, int* has) {
  Address mapped = 0;
  const int code =
      in_context(context, api.cuPointerGetAttribute, &mapped, kPointerOnDevice, address(pointer));
  *has = code != kInvalidValue;
  return 0;
}

int describe_pointer(void* context, const void* pointer, rill_pointer_info* info) {
  unsigned type = 0, managed = 0;
  Address start = 0;
  size_t size = 0;
  int wanted[] = {kPointerMemoryType, kPointerIsManaged, kPointerOrdinal, kPointerRangeStart,
                  kPointerRangeSize};
  void* answers[] = {&type, &managed, &info->ordinal, &start, &size};
  const int code =
      in_context(context, api.cuPointerGetAttributes, 5, wanted, answers, address(pointer));
  // The driver does not know a captured allocation until its graph is launched.
  if (type == 0)
    info->kind = base::is_readable(pointer) ? RILL_MEMORY_ORDINARY : RILL_MEMORY_UNKNOWN;
  else if (managed)
    info->kind = RILL_MEMORY_MANAGED;
  else
    info->kind = type == kMemoryHost ? RILL_MEMORY_PINNED : RILL_MEMORY_DEVICE;
  if (type != 0 && address(pointer) - start < size)
    info->remaining = start + size - address(pointer);
  return code;
}

int copy(void* context, void* stream, const rill_copy_region* region) {
  if (region->layers > 1 || region->to_ordinal != region->from_ordinal)
    return copy_layers_or_peers(context, stream, region);
  if (region->rows == 1)
    return on_stream(context, stream, api.cuMemcpyAsync, address(region->to), address(region->from),
                     region->row_bytes, stream);
  const auto side = [](const void* pointer, size_t pitch) {
    return Copy2D::Side{.memory_type = kMemoryUnified, .device = address(pointer), .pitch = pitch};
  };
  const Copy2D copy{side(region->from, region->from_pitch), side(region->to, region->to_pitch),
                    region->row_bytes, region->rows};
  return in_context(context, api.cuMemcpy2DAsync, &copy, stream);
}

int fill(void* context, void* stream, const rill_fill_region* region) {
  const size_t width = region->pattern_bytes;
  if (region->rows > 1 || width > 4) return fill_by_kernel(context, stream, region);
  const auto with = [&](auto set) {
    return on_stream(context, stream, set, address(region->to), pattern_value(*region),
                     region->row_bytes / width, stream);
  };
  if (width == 1) return with(api.cuMemsetD8Async);
  return width == 2 ? with(api.cuMemsetD16Async) : with(api.cuMemsetD32Async);
}

int ipc_export(void* context, const void* pointer, uint8_t* handle, size_t* offset) {
  Address start = 0;
  size_t bytes = 0;
  IpcHandle native{};
  int code = in_context(context, api.cuMemGetAddressRange, &start, &bytes, address(pointer));
  if (!code) code = in_context(context, api.cuIpcGetMemHandle, &native, start);
  std::memcpy(handle, &native, sizeof native);
  *offset = address(pointer) - start;
  return code;
}

int ipc_open(void* context, const uint8_t* handle, void** start) {
  IpcHandle native{};
  std::memcpy(&native, handle, sizeof native);
  return in_context(context, api.cuIpcOpenMemHandle, reinterpret_cast<Address*>(start), native,
                    kLazyPeerAccess);
}

// The driver does not tell memory that it has pinned from memory that it has allocated pinned.
int may_continue(void* context, const void* pointer, int* may) {
  unsigned type = 0;
  Handle owner = nullptr, pool = nullptr;
  int wanted[] = {kPointerMemoryType, kPointerContext, kPointerPool};
  void* answers[] = {&type, &owner, &pool};
  const int code =
      in_context(context, api.cuPointerGetAttributes, 3, wanted, answers, address(pointer));
  *may = type == kMemoryHost || (!owner && !pool);
  return code;
}

}  // namespace rill::backends::cu
