// A program whose raw kernel waits for the host, on a stream that rill does not know. Meanwhile the
// program does something that makes rill want to free memory or wait, and then launches and
// allocates.
#pragma once

#include <future>

#include "support/raw.hpp"

namespace test {

enum class Meanwhile {
  kStreamOutgrowsItsBuffer,
  kContextBufferIsReplaced,
  kPinnedBufferIsOutgrown,
  kStreamWaitFindsMuchDropped,
  kContextWaitTimesOut,
  kAnotherThreadWaitsForContext,
};

inline constexpr int kMeanwhiles = static_cast<int>(Meanwhile::kAnotherThreadWaitsForContext) + 1;

/// Returns whether the program got as far as ending the kernel, in each of two rounds.
inline bool gets_past_waiting_kernel(rill::Context context, Meanwhile meanwhile,
                                     std::chrono::milliseconds limit = kPatience) {
  using rill::Buffer;
  constexpr size_t kLarge = 40 << 20;
  const Raw raw(context);
  const Gate gates[] = {Gate(context, limit), Gate(context, limit)};
  const Cell cell(0, context);
  const rill::Stream stream{context};
  void* const unknown = raw.stream();
  context.trim(kPatience);
  std::future<void> other_thread;
  const auto act = [&](size_t round) {
    const size_t bytes = kLarge << (2 * round);
    switch (meanwhile) {
      case Meanwhile::kStreamOutgrowsItsBuffer:
        for (const size_t size : {bytes, 2 * bytes}) Buffer<char>(stream, size).data();
        break;
      case Meanwhile::kContextBufferIsReplaced:
        for (const size_t size : {kLarge, kLarge}) Buffer<char>(context, size).data();
        break;
      case Meanwhile::kPinnedBufferIsOutgrown:
        for (const size_t size : {bytes, 2 * bytes})
          Buffer<char>(stream, size, rill::MemoryKind::pinned).data();
        break;
      case Meanwhile::kStreamWaitFindsMuchDropped:
        Buffer<char>(context, context.info().memory / 128 + 2 * kLarge).data();
        stream.synchronize();
        break;
      case Meanwhile::kContextWaitTimesOut: status_of([&] { context.synchronize(20ms); }); break;
      case Meanwhile::kAnotherThreadWaitsForContext:
        // Nothing tells when that thread has reached the driver, so this one launches for a while.
        other_thread = std::async(std::launch::async, [&] { context.synchronize(); });
        for (int i = 0; i < 30 && other_thread.wait_for(1ms) != std::future_status::ready; ++i)
          append(stream, cell, 0);
    }
  };
  for (size_t round = 0; round < std::size(gates); ++round) {
    raw.hold(unknown, gates[round]);
    act(round);
    append(stream, cell, 1);
    const Buffer<char> fresh{stream, kLarge / 2};
    gates[round].open();
    raw.synchronize(unknown);
    if (other_thread.valid()) other_thread.get();
  }
  context.trim(kPatience);
  raw.destroy_stream(unknown);
  return !gates[0].timed_out() && !gates[1].timed_out();
}

}  // namespace test
