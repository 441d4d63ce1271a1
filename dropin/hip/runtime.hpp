// Finding the HIP runtime behind the drop-in, and what each version of it does.
#pragma once

#include <atomic>
#include <optional>
#include <string_view>

#include "dropin/hip/abi.hpp"

namespace rill::dropin {

enum class Entry {
#define RILL_ENTRY(handler, name, ...) name,
#include "dropin/hip/entry_points.inc"
#undef RILL_ENTRY
};

constexpr const char* kEntryNames[] = {
#define RILL_ENTRY(handler, name, ...) #name,
#include "dropin/hip/entry_points.inc"
#undef RILL_ENTRY
};

constexpr const char* name_of(Entry entry) { return kEntryNames[static_cast<size_t>(entry)]; }

std::optional<Entry> find_entry(std::string_view name);

/// Looks `name` up without leaving a message for dlerror.
void* quiet_dlsym(void* handle, const char* name);

/// The handle of the runtime that the wrappers call.
inline void* runtime_library = nullptr;

/// The runtime's definition of each entry. Null where it has none.
inline std::atomic<void*> originals[std::size(kEntryNames)];

inline void* original(Entry entry) {
  return originals[static_cast<size_t>(entry)].load(std::memory_order_acquire);
}

/// The calls that the drop-in makes of its own accord.
struct Hip {
  int (*peek_at_last_error)();
  int (*get_last_error)();
  int (*get_last_result)();  // from 6.4
  int (*set_primary_context_flags)(int device, int flags);
  int (*get_version)(int* version);
  int (*get_device_count)(int* count);
  int (*get_device)(int* device);
  int (*set_device)(int device);
  int (*device_of_stream)(void* stream);  // -1 if invalid; leaves the last error alone
  int (*create_stream)(void** stream, int flags, int priority);
  int (*create_masked_stream)(void** stream, uint32_t words, const uint32_t* mask);
  int (*destroy_stream)(void* stream);
  int (*query_stream)(void* stream);
  int (*wait_event)(void* stream, void* event, int flags);
  int (*create_event)(void** event, int flags);
  int (*destroy_event)(void* event);
  int (*record_event)(void* event, void* stream);
  int (*query_event)(void* event);
  int (*synchronize_event)(void* event);
  int (*is_capturing)(void* stream, int* status);
  int (*update_capture)(void* stream, void* nodes, size_t count, int flags);
  int (*exchange_capture_mode)(int* mode);
  int (*pointer_attribute)(void* value, int attribute, void* pointer);
  int (*copy_async)(void* to, const void* from, size_t bytes, int kind, void* stream);
  int (*fill_async)(void* to, int value, size_t bytes, void* stream);
  int (*copy_with_stream)(To to, From from, Size bytes, Int kind, Stream stream);

  /// False if the bound runtime lacks one.
  bool resolve();
};

inline Hip hip{};

/// A runtime's version, and the differences that follow from it.
struct Version {
  int major = 0;
  int minor = 0;

  constexpr bool from(int first_major, int first_minor) const {
    return major > first_major || (major == first_major && minor >= first_minor);
  }

  /// Every export of these versions is classified. A later one may submit work in unseen ways.
  constexpr bool known() const { return from(5, 2) && !from(7, 3); }
  /// Work on a blocking stream searches every stream for the null stream.
  constexpr bool blocking_streams_scan() const { return !from(6, 1); }
  /// Query and synchronize of a blocking stream cover pending null-stream work.
  constexpr bool query_covers_null() const { return !from(6, 0); }
  /// Frees and device synchronization wait through the null stream. They miss non-blocking streams,
  /// or wait for them under a lock that stops every other thread.
  constexpr bool waits_through_null() const { return !from(6, 0); }
  /// A query ignores that the stream's last marker did not write the device's cache back.
  constexpr bool query_skips_fence() const { return from(5, 3) && !from(6, 3); }
  /// Which markers do write it back.
  constexpr bool records_fence_by_default() const { return !from(5, 3) || from(5, 6); }
  constexpr bool waits_fence() const { return !from(6, 1); }
  /// Asking for the null stream's capture status fails while a blocking stream captures.
  constexpr bool null_status_checks_captures() const { return from(5, 5); }
  /// A capture elsewhere makes query and synchronize fail, except on the null stream.
  constexpr bool capture_refuses_waits() const { return from(5, 5); }
  /// From then on an event of the null stream is refused like any other.
  constexpr bool refusal_covers_null_events() const { return from(7, 0); }
  /// That refusal also invalidates the capture.
  constexpr bool refusal_invalidates() const { return from(6, 2); }
  /// Only a wait frees an executable graph that was destroyed after its launch.
  constexpr bool waits_release_graphs() const { return from(6, 2) && !from(6, 4); }
  /// hipMemcpyPeer also puts a marker on the null stream of the destination's device.
  constexpr bool peer_copy_marks_destination() const { return from(5, 6); }
  /// For a copy, pinned memory belongs to the device that allocated it, not to device 0.
  constexpr bool pinned_memory_has_owner() const { return from(6, 2); }
  /// While a blocking stream ends in a wait, a query of the null stream adds a marker, and reports
  /// on that.
  constexpr bool takes_last_wait_for_busy() const { return from(6, 3); }
  /// hipStreamLegacy names the null stream.
  constexpr bool has_legacy_handle() const { return from(6, 3); }
  /// A wait for an event does not put its stream in the null stream's order.
  constexpr bool waits_skip_null_order() const { return from(6, 4) && !from(7, 2); }
  /// A failed end of a capture frees the graph, which its streams go on pointing at.
  constexpr bool failed_end_frees_graph() const { return from(6, 4); }
  /// hipExtGetLastError has a variable of its own, for the latest call's result.
  constexpr bool keeps_last_result() const { return from(6, 4); }
  /// Only an error replaces the last error, and "not ready" is none.
  constexpr bool errors_stick() const { return from(7, 0); }
  /// Asking for a capture's status searches every stream, and no stream outstays its capture.
  constexpr bool capture_queries_can_be_answered() const { return from(6, 0); }
  /// The value of hipMemoryTypeHost.
  constexpr int host_memory_type() const { return from(6, 0) ? 1 : 0; }
};

inline Version version;

}  // namespace rill::dropin
