/// @file
/// Tells the checker, RILL_CHECK=1, what rill cannot see. With checking off, each call is one
/// branch.
///
///     rill::declare_host_access(rill::reads(message));
///     MPI_Send(message.data(), ...);
#pragma once

#include <atomic>
#include <rill/stream.hpp>

namespace rill {
namespace detail {

/// Hidden, because a symbol that plugins share would keep them from being unloaded.
__attribute__((visibility("hidden"))) inline std::atomic<bool> may_be_checking{true};

template <class T>
rill_region region_of(const T* data, const Box& box) {
  return {data,       RILL_ACCESS_READ,          bytes_in<T>(box.width),         box.rows,
          box.layers, bytes_in<T>(box.to_pitch), bytes_in<T>(box.to_layer_pitch)};
}

inline rill_region written(rill_region region) {
  region.access = RILL_ACCESS_WRITE;
  return region;
}

}  // namespace detail

/// Whether declarations count: RILL_CHECK is on, or the program has ThreadSanitizer.
/// @blocks No. @threads Any. @capture Legal.
inline bool is_checking() noexcept {
  if (!detail::may_be_checking.load(std::memory_order_relaxed)) return false;
  if (rill_is_checking()) return true;
  detail::may_be_checking.store(false, std::memory_order_relaxed);
  return false;
}

/// Some bytes, and whether they are read or written. `reads` and `writes` make one.
using Region = rill_region;

/// All of a Buffer, a Span or a container is read. @local
template <class Memory>
auto reads(const Memory& memory) -> decltype(memory.data(), memory.size(), Region()) {
  return detail::region_of(memory.data(), Box{memory.size(), 1, 1});
}
/// So many elements are read. @local
template <class T>
Region reads(const T* data, size_t count) {
  return detail::region_of(data, Box{count, 1, 1});
}
/// A rectangle is read: `{width, rows, pitch}`, in elements. @local
template <class T>
Region reads_2d(const T* data, const Rectangle& rectangle) {
  return detail::region_of(data, detail::box_of(rectangle));
}
/// A box is read. Its pitches are `to_pitch` and `to_layer_pitch`. @local
template <class T>
Region reads_3d(const T* data, const Box& box) {
  return detail::region_of(data, box);
}

/// All of a Buffer, a Span or a container is written, and perhaps read. @local
template <class Memory>
auto writes(const Memory& memory) -> decltype(reads(memory)) {
  return detail::written(reads(memory));
}
/// So many elements are written. @local
template <class T>
Region writes(T* data, size_t count) {
  return detail::written(reads(data, count));
}
/// Like `reads_2d`, for a write. @local
template <class T>
Region writes_2d(T* data, const Rectangle& rectangle) {
  return detail::written(reads_2d(data, rectangle));
}
/// Like `reads_3d`, for a write. @local
template <class T>
Region writes_3d(T* data, const Box& box) {
  return detail::written(reads_3d(data, box));
}

/// The same bytes, which are accessed only by atomic operations. Two such accesses do not race.
/// @local
inline Region atomically(Region region) {
  region.access = RILL_ACCESS_ATOMIC;
  return region;
}

/// Work at this place in the stream makes these accesses: a raw launch, a library's call or a host
/// function, just before or after this call. It neither orders anything nor declares a use.
/// @blocks No. @threads Any. @capture It is checked at each launch of the graph.
template <class... Regions>
void declare_access(StreamRef stream, const Region& first, const Regions&... others) {
  if (!is_checking()) return;
  const Region regions[] = {first, others...};
  detail::check(rill_declare_access(stream.handle(), regions, std::size(regions)));
}

/// This thread's next launch or `for_each`, which is on `stream`, makes exactly these accesses.
/// They take the place of those that rill would infer from its arguments.
/// @blocks No. @threads Any. @capture It is checked at each launch of the graph.
template <class... Regions>
void declare_launch(StreamRef stream, const Region& first, const Regions&... others) {
  if (!is_checking()) return;
  const Region regions[] = {first, others...};
  detail::check(rill_declare_launch(stream.handle(), regions, std::size(regions)));
}

/// The host makes these accesses now. In a host function it does nothing: declare those on its
/// stream.
/// @blocks No. @threads Any. @capture Legal.
template <class... Regions>
void declare_host_access(const Region& first, const Regions&... others) {
  if (!is_checking()) return;
  const Region regions[] = {first, others...};
  detail::check(rill_declare_host_access(regions, std::size(regions)));
}

/// Raw calls have made the later work of `later` follow the work so far of `earlier`.
/// @blocks No. @threads Any. @capture It is an edge of the graph.
inline void declare_order(StreamRef later, StreamRef earlier) {
  if (is_checking()) detail::check(rill_declare_order(later.handle(), earlier.handle()));
}

/// The host knows, from a raw call, that the stream's work so far has finished.
/// @blocks No. @threads Any. @capture Legal.
inline void declare_synchronized(StreamRef stream) {
  if (is_checking()) detail::check(rill_declare_stream_synchronized(stream.handle()));
}
/// The same for all of a context's streams.
/// @blocks No. @threads Any. @capture Legal.
inline void declare_synchronized(Context context) {
  if (is_checking()) detail::check(rill_declare_context_synchronized(context.handle()));
}

/// For a test that races on purpose. Returns how many reports there have been, and forgets them:
/// the same places are reported again, and the exit status is the program's own.
/// @blocks No. @threads Any. @capture Legal.
inline size_t clear_reports() noexcept { return rill_clear_reports(); }

}  // namespace rill
