// What the drop-in does around each kind of call. entry_points.inc names one of these per entry.
// Each gets the runtime's function and the program's arguments.
#pragma once

#include <list>

#include "dropin/hip/call.hpp"
#include "dropin/hip/captures.hpp"
#include "dropin/hip/detour.hpp"
#include "dropin/hip/process.hpp"

namespace rill::dropin::handlers {

template <class... Args>
int submit(Kind kind, Call<Args...> call, Args... args) {
  const Passage passage(call.meaning(pick<Stream>(args...)), kind);
  if (passage.error()) return answer(passage.error());
  if constexpr (kHas<To, Args...> || kHas<From, Args...>) {
    const Passage moved(detour(passage, {pick<To>(args...), kHas<ToSymbol, Args...>},
                               {pick<From>(args...), kHas<FromSymbol, Args...>}));
    return moved.error() ? answer(moved.error()) : call(forwarded(passage, args)...);
  } else {
    return call(forwarded(passage, args)...);
  }
}

/// Work on the stream in its arguments. With no such argument it is on the real null stream.
template <class... Args>
int work(Call<Args...> call, Args... args) {
  return submit(kHas<Stream, Args...> ? Kind::kWork : Kind::kWorkInPlace, call, args...);
}

/// Work that means something else on the null stream than on any other.
template <class... Args>
int work_in_place(Call<Args...> call, Args... args) {
  return submit(Kind::kWorkInPlace, call, args...);
}

// Streams and devices

/// Makes a new stream known. `device` orders it, unless that is null.
int adopt(int result, Ptr stream, Device* device);
/// The Device to order a new stream with these flags, or null to leave it to the runtime.
Device* orderer(Ptr stream, Int flags);

template <class... Rest>
int create_with_flags(Call<Ptr, Int, Rest...> call, Ptr stream, Int flags, Rest... rest) {
  Device* device = orderer(stream, flags);
  const int result = call(stream, device ? kStreamNonBlocking : flags, rest...);
  if (device && result == kSuccess) count(process.promoted_streams);
  return adopt(result, stream, device);
}

int create(Call<Ptr> call, Ptr stream);
int create_masked(Call<Ptr, Int, Ptr> call, Ptr stream, Int words, Ptr mask);
int destroy(Call<Stream> call, Stream stream);
int get_flags(Call<Stream, Ptr> call, Stream stream, Ptr flags);
int query(Call<Stream> call, Stream stream);
int synchronize(Call<Stream> call, Stream stream);
int device_synchronize(Call<> call);
int device_reset(Call<> call);

// Events and host functions

int create_event(Call<Ptr, Int> call, Ptr event, Int flags);
int record_event(Call<Ptr, Stream> call, Ptr event, Stream stream);
int record_event(Call<Ptr, Stream, Int> call, Ptr event, Stream stream, Int flags);
int wait_event(Call<Stream, Ptr, Int> call, Stream stream, Ptr event, Int flags);
int synchronize_event(Call<Ptr> call, Ptr event);
int destroy_event(Call<Ptr> call, Ptr event);
int add_callback(Call<Stream, Ptr, Ptr, Int> call, Stream stream, Ptr callback, Ptr user,
                 Int flags);

// Capture

template <class... Rest>
int begin_capture(Call<Stream, Rest...> call, Stream stream, Rest... rest) {
  const MayEnterCapture capture(call.meaning(stream));
  if (capture.error()) return answer(capture.error());
  BegunCaptures::add(call.meaning(stream));
  const int result = call(stream, rest...);
  if (result != kSuccess) BegunCaptures::settle(call.meaning(stream));
  return result;
}

inline int end_capture(Call<Stream, Ptr> call, Stream stream, Ptr graph) {
  const MayEndCapture capture(call.meaning(stream));
  const int result = call(stream, graph);
  BegunCaptures::settle(call.meaning(stream));
  return result;
}

/// A stream's capture status, if that can be had without the runtime's search of all streams.
std::optional<int> quick_capture_status(Stream stream);

template <class... Rest>
int capture_status(Call<Stream, Ptr, Rest...> call, Stream stream, Ptr status, Rest... rest) {
  if (status && is_null(call.meaning(stream)) && version.null_status_checks_captures() &&
      blocking_stream_captures())
    return answer(kErrorCaptureImplicit);
  // Only the runtime knows the other facts about a capture.
  if (const auto quick = status ? quick_capture_status(call.meaning(stream)) : std::nullopt;
      quick && (*quick == kCaptureNone || sizeof...(rest) == 0)) {
    *static_cast<int*>(status) = *quick;
    return answer(kSuccess);
  }
  return call(stream, status, rest...);
}

// Launches

int launch_graph(Call<Ptr, Stream> call, Ptr graph, Stream stream);

int push_configuration(Call<Dim3, Dim3, Size, Stream> call, Dim3 grid, Dim3 block, Size shared,
                       Stream stream);
int pop_configuration(Call<Ptr, Ptr, Ptr, Ptr> call, Ptr grid, Ptr block, Ptr shared, Ptr stream);
int launch_configured(Call<Ptr> call, Ptr function);

template <class... Rest>
int launch_with_config(Call<Ptr, Rest...> call, Ptr config, Rest... rest) {
  if (!config) return call(config, rest...);
  LaunchConfig actual = *static_cast<const LaunchConfig*>(config);
  const Passage passage(actual.stream, Kind::kWork);
  actual.stream = passage.substitute(actual.stream);
  return passage.error() ? answer(passage.error()) : call(&actual, rest...);
}

/// Makes `call` once all of `passages` are in order.
template <class... Args>
int through(const std::list<Passage>& passages, Call<Args...> call, Args... args) {
  for (const Passage& passage : passages)
    if (passage.error()) return answer(passage.error());
  return call(args...);
}

/// The runtime refuses a null stream here, and more launches than devices.
template <class Item>
int launch_on_devices(Call<Ptr, Int, Int> call, Ptr launches, Int size, Int flags) {
  std::list<Passage> passages;
  for (int i = 0; launches && size <= process.device_count && i < size; ++i)
    if (Stream stream = static_cast<const Item*>(launches)[i].stream)
      passages.emplace_back(stream, Kind::kWorkInPlace);
  return through(passages, call, launches, size, flags);
}

// Copies and memory

int blocking_copy(Call<To, From, Size, Int> call, To to, From from, Size bytes, Int kind);
int peer_copy(Call<To, Int, From, Int, Size> call, To to, Int to_device, From from, Int from_device,
              Size bytes);
int prefetch(Call<Ptr, Size, Int, Stream> call, Ptr memory, Size bytes, Int device, Stream stream);
int prefetch(Call<Ptr, Size, Size, Int, Stream> call, Ptr memory, Size bytes, Size location,
             Int flags, Stream stream);
int batch_copy(Call<Ptr, Ptr, Ptr, Size, Ptr, Ptr, Size, Ptr, Stream> call, Ptr to, Ptr from,
               Ptr sizes, Size count, Ptr attributes, Ptr indices, Size attribute_count, Ptr failed,
               Stream stream);

/// A copy on the null stream that has an exact twin for other streams, hipMemcpyWithStream.
template <class OnNull>
int copy_or_twin(To to, From from, Size bytes, Int kind, OnNull on_null) {
  const Passage passage(nullptr, Kind::kWork);
  if (passage.error()) return answer(passage.error());
  const Passage moved(detour(passage, {to}, {from}));
  if (moved.error()) return answer(moved.error());
  if (!passage.redirected()) return on_null();
  const Call<To, From, Size, Int, Stream> twin{hip.copy_with_stream, false};
  return twin(to, from, bytes, kind, passage.substitute(nullptr));
}

template <Int kKind>
int blocking_copy_as(Call<To, From, Size> call, To to, From from, Size bytes) {
  return copy_or_twin(to, from, bytes, kKind, [&] { return call(to, from, bytes); });
}

/// Runs on the null stream of the allocation's device, which its arguments do not name.
template <class... Args>
int remap(Call<Args...> call, Args... args) {
  std::list<Passage> passages;
  for (int ordinal = 0; ordinal <= highest_device(); ++ordinal)
    passages.emplace_back(NullStreamOf{ordinal});
  return through(passages, call, args...);
}

int release(Call<Ptr> call, Ptr memory);

// Looking functions up

/// Replaces the runtime's function with its wrapper.
void cover(void*& function);

template <class... Rest>
int look_up(Call<Ptr, Ptr, Rest...> call, Ptr name, Ptr function, Rest... rest) {
  const int result = call(name, function, rest...);
  if (result == kSuccess) cover(*static_cast<void**>(function));
  return result;
}

constexpr bool serves_capture_queries(Entry entry) {
  const std::string_view name = name_of(entry);
  return name.find("Captur") != std::string_view::npos || entry == Entry::hipGetProcAddress ||
         name.starts_with("hipGetDriverEntryPoint");
}

// The last error. These run in every mode, and must not initialize anything.

inline int read_last_error(Call<> call) { return last_error.error.translate(call()); }

inline int read_last_result(Call<> call) {
  return (version.keeps_last_result() ? last_error.result : last_error.error).translate(call());
}

inline int raise_stand_in(Call<Int, Int> call, Int device, Int flags) {
  last_error.error.stood_for = last_error.result.stood_for = kStandIn;
  return call(device, flags);
}

constexpr bool serves_last_error(Entry entry) {
  return entry == Entry::hipGetLastError || entry == Entry::hipPeekAtLastError ||
         entry == Entry::hipExtGetLastError || entry == Entry::hipDevicePrimaryCtxSetFlags;
}

}  // namespace rill::dropin::handlers
