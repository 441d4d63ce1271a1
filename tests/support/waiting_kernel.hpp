// A program whose raw kernel waits for the host, on a stream that rill does not know. Meanwhile the
// program does something that makes rill want to free memory, and then launches and allocates.
#pragma once

#include "support/raw.hpp"

namespace test {

enum class Meanwhile {
  kStreamOutgrowsItsBuffer,
  kContextBufferIsReplaced,
  kPinnedBufferIsOutgrown,
  kStreamWaitFindsMuchDropped,
  kContextWaitTimesOut,
};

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
      case Meanwhile::kContextWaitTimesOut:
        if (round > 0) break;  // the spare module went with the first wait
        status_of([&] { context.synchronize(20ms); });
    }
  };
  for (size_t round = 0; round < std::size(gates); ++round) {
    raw.hold(unknown, gates[round]);
    act(round);
    append(stream, cell, 1);
    const Buffer<char> fresh{stream, kLarge / 2};
    gates[round].open();
    raw.synchronize(unknown);
  }
  context.trim(kPatience);
  raw.destroy_stream(unknown);
  return !gates[0].timed_out() && !gates[1].timed_out();
}

}  // namespace test
