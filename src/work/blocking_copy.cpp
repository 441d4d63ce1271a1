// Copies through the host for a caller that waits anyway. It copies one chunk while the driver
// copies others, and markers tell it when a slot has changed hands.
#include "src/stream/ordering.hpp"
#include "src/stream/synchronize.hpp"
#include "src/work/staging.hpp"

namespace rill::core {
namespace {

constexpr size_t kSlots = 4;

size_t chunk_for(size_t bytes, const Transfer& transfer) {
  constexpr size_t kMiB = 1 << 20;
  if (transfer.is_parallel()) return std::clamp(bytes / 16 / kMiB * kMiB, kMiB, 8 * kMiB);
  return bytes <= 4 * kMiB ? kSmallChunk : kMiB;
}

/// The host is about to do in the stream's name what work on it would.
uint64_t await_turn(Stream& stream, Wait& wait) {
  // So it follows the null stream as that would.
  if (stream.ordering != RILL_ORDERING_NONE)
    Submission::run(stream, Submission::kStaged, nullptr,
                    [&](Submission&) { stream.timeline.mark_dirty(); });
  return await_work(stream, wait);
}

/// The driver's own staging is the fastest for a small upload, but it keeps no deadline.
bool is_for_driver(const Stream& stream, Route route, const Volume& volume, const Wait& wait) {
  return route == Route::upload && volume.rows * volume.layers == 1 &&
         volume.row_bytes <= 1 << 20 && stream.context.backend.driver().uploads_pageable_memory &&
         wait.is_plain(stream.context);
}

class BlockingCopy {
 public:
  BlockingCopy(Stream& stream, Route route, const Volume& volume, Wait& wait)
      : stream_(stream),
        wait_(wait),
        transfer_(stream.context, route, bytes_of(volume)),
        slots_(stream, bytes_of(volume), chunk_for(bytes_of(volume), transfer_), kSlots,
               route == Route::upload),
        chunks_(volume, slots_.each) {}

  /// Each returns where the copy ends in the stream.
  uint64_t upload(const Submission& submission) {
    const size_t count = chunks_.count();
    for (size_t i = 0; i < count; ++i) {
      if (i >= slots_.count) await_slot(i);
      transfer_.copy(into_dense(chunks_[i], slots_.of(i)), i + 1 == count);
      submit(submission, out_of_dense(chunks_[i], slots_.of(i)), i, i + slots_.count < count);
    }
    return stream_.position();
  }

  uint64_t download(const Submission& submission) {
    const size_t count = chunks_.count();
    for (size_t i = 0, ahead = 0; i < count; ++i) {
      for (; ahead < std::min(count, i + slots_.count); ++ahead)
        submit(submission, into_dense(chunks_[ahead], slots_.of(ahead)), ahead, true);
      await_slot(i);
      transfer_.copy(out_of_dense(chunks_[i], slots_.of(i)), i + 1 == count);
    }
    return end_of(count - 1);
  }

  /// For when the driver is done with them: they go straight back to the arena.
  void release_slots() { release_idle_scratch(std::move(slots_.memory)); }

 private:
  /// Where the driver is done with the chunk's slot.
  uint64_t& end_of(size_t chunk) { return ends_[slots_.index_of(chunk)]; }

  void submit(const Submission& submission, const Volume& volume, size_t chunk, bool will_await) {
    submission.wait_for_room_for_copies(1);
    copy_by_driver(submission, volume);
    if (!will_await) return;
    const uint64_t end = end_of(chunk) = stream_.position();
    try_ensure_marker(stream_, end);
  }

  void await_slot(size_t chunk) {
    // A slot may be free at once each time, and the deadline still holds.
    if (chunk > 0 && !wait_.may_go_on()) stream_.time_out(wait_);
    await(stream_, end_of(chunk), wait_);
  }

  Stream& stream_;
  Wait& wait_;
  Transfer transfer_;
  Slots slots_;
  const Chunks chunks_;
  uint64_t ends_[kSlots] = {};
};

}  // namespace

void copy_blocking(Stream& stream, Route route, const Volume& volume, Wait& wait) {
  uint64_t end = route == Route::download ? 0 : await_turn(stream, wait);
  if (route == Route::host_to_host) {
    Transfer(stream.context, route, bytes_of(volume)).copy(volume, true);
  } else if (is_for_driver(stream, route, volume, wait)) {
    Submission::run(stream, Submission::kWork, "copy",
                    [&](Submission& submission) { copy_by_driver(submission, volume); });
    end = await_work(stream, wait);
  } else {
    BlockingCopy copy(stream, route, volume, wait);
    Submission::run(stream, Submission::kStaged, "copy", [&](Submission& submission) {
      submission.limit = &wait;
      end = route == Route::upload ? copy.upload(submission) : copy.download(submission);
    });
    await(stream, end, wait);
    copy.release_slots();
  }
  conclude_wait(stream, end, wait);
}

}  // namespace rill::core
