#include "src/work/staging.hpp"

#include "src/work/host_call.hpp"

namespace rill::core {
namespace {

// Each chunk costs a host function, 30 to 130 us, and the first or last overlaps nothing.
constexpr size_t kLargestChunk = 16 << 20;
constexpr size_t kSmallestSplit = 2 << 20;

/// Between the driver's copies, on the program's own stream, a host function finishes one chunk on
/// the host and starts the next, so the two sides overlap.
class Pipeline final : public HostCall {
 public:
  Pipeline(Context& context, Route route, const Volume& volume, const Slots& slots)
      : HostCall(context),
        route_(route),
        chunks_(volume, slots.each),
        slots_{slots.memory ? slots.of(0) : nullptr, slots.memory ? slots.of(1) : nullptr},
        transfer_(context, route, bytes_of(volume), context.host_copies) {}

  size_t steps() const { return chunks_.count(); }

  void submit(const Submission& submission, size_t step) {
    if (route_ == Route::download) copy_by_driver(submission, into_slot(step));
    enqueue(submission);
    if (route_ == Route::upload) copy_by_driver(submission, out_of_slot(step));
  }

 private:
  Volume into_slot(size_t step) const { return into_dense(chunks_[step], slots_[step % 2]); }
  Volume out_of_slot(size_t step) const { return out_of_dense(chunks_[step], slots_[step % 2]); }
  bool is_last(size_t step) const { return step + 1 == steps(); }

  // Steps run in order, and a replay starts again from the first.
  void run() override {
    const size_t step = next_++ % steps();
    switch (route_) {
      case Route::upload:
        if (step == 0) transfer_.start(into_slot(0), is_last(0));
        transfer_.finish();
        if (!is_last(step)) transfer_.start(into_slot(step + 1), is_last(step + 1));
        return;
      case Route::download:
        transfer_.finish();
        transfer_.start(out_of_slot(step), is_last(step));
        break;
      case Route::host_to_host: transfer_.start(chunks_[step], true); break;
    }
    if (is_last(step)) transfer_.finish();
  }

  void stop() noexcept override { transfer_.stop(); }

  const Route route_;
  const Chunks chunks_;
  char* const slots_[2];
  std::atomic<size_t> next_{0};  // also orders the steps, which the driver may run on any thread
  Transfer transfer_;
};

void run_pipeline(Stream& stream, Route route, const Volume& volume, rill_callback release,
                  void* user, Wait& wait) {
  Context& context = stream.context;
  const size_t bytes = bytes_of(volume);
  // One thread by itself is faster with chunks that stay in its cache.
  const size_t chunks = helpers_for(context, bytes) > 0 ? 8 : 32;
  const size_t chunk = (bytes - 1) / (chunks * kSmallestSplit) * kSmallestSplit + kSmallestSplit;
  Slots slots;  // released last, behind the work
  if (route != Route::host_to_host)
    slots = Slots(stream, bytes, std::min(chunk, kLargestChunk), 2, false);
  else if (current_capture(stream))  // a graph's clones share the pipeline, and scratch orders them
    slots.memory = take_scratch(stream, {.use = Use::staging, .bytes = 1});
  auto pipeline = std::make_unique<Pipeline>(context, route, volume, slots);
  Submission::run(stream, Submission::kStaged, "copy", [&](Submission& submission) {
    submission.limit = &wait;
    Keeper keeper(submission);
    try {
      // If it can fit as a whole, a timeout leaves nothing half done.
      if (pipeline->steps() <= context.queue_depth)
        submission.wait_for_room_for_copies(pipeline->steps());
      for (size_t step = 0; step < pipeline->steps(); ++step) {
        submission.wait_for_room_for_copies(1);
        pipeline->submit(submission, step);
      }
    } catch (...) {
      pipeline->cancel();
      keeper.keep(std::move(pipeline));
      throw;
    }
    pipeline->owner.take(release, user);
    keeper.keep(std::move(pipeline));
  });
}

/// Whether nothing that is queued can write an upload's source.
bool is_idle(const Stream& stream) {
  return !stream.has(~Stream::kObserved) && stream.ordering == RILL_ORDERING_NONE &&
         stream.timeline.is_idle();
}

/// Reads the source now, which spares the stream a host function. False, with nothing done, if the
/// staging limit or the driver's queue leaves no room.
bool try_upload_now(Stream& stream, const Volume& volume, Transfer& transfer, bool last,
                    Wait& wait) {
  Context& context = stream.context;
  std::atomic<uint32_t>& in_flight = stream.room.early_uploads;
  const bool idle = is_idle(stream);
  if (idle) in_flight = 0;
  // Where rill does not count operations, these fill the driver's queue unseen.
  const bool counted = context.operation_depth != 0 || context.queue_depth == 0;
  if (!counted && !idle && (context.has_quirk(RILL_QUIRK_RECORDS_FILL_QUEUE) || in_flight >= 64))
    return false;
  const ScratchPtr slot = take_scratch(
      stream, {.use = Use::staging, .bytes = bytes_of(volume), .idle = true, .optional = true});
  if (!slot) return false;
  const Chunks chunks(volume, transfer.is_parallel() || !counted ? SIZE_MAX : kSmallChunk);
  ++in_flight;
  Submission::run(stream, Submission::kStaged, "copy", [&](Submission& submission) {
    submission.limit = &wait;
    char* place = slot->data;
    for (size_t i = 0; i < chunks.count(); place += bytes_of(chunks[i++])) {
      transfer.copy(into_dense(chunks[i], place), last);
      copy_by_driver(submission, out_of_dense(chunks[i], place));
    }
  });
  return true;
}

}  // namespace

Slots::Slots(Stream& stream, size_t bytes, size_t chunk, size_t most_slots, bool idle) {
  for (; !memory; chunk /= 2) {
    each = std::min(std::max(chunk, kSmallChunk), bytes);
    count = std::min(chunk < kSmallChunk ? 2 : most_slots, (bytes - 1) / each + 1);
    const bool least = each <= kSmallChunk && count <= 2;
    memory = take_scratch(
        stream, {.use = Use::staging, .bytes = count * each, .idle = idle, .optional = !least});
  }
}

void copy_in_stream_order(Stream& stream, Route route, const Volume& volume,
                          const rill_copy_options& options, Wait& wait) {
  if (route == Route::upload && bytes_of(volume) <= kSmallestSplit &&
      (options.host_access == RILL_HOST_SOURCE_IS_FINAL || is_idle(stream)) &&
      !current_capture(stream)) {
    Transfer transfer(stream.context, route, bytes_of(volume));
    if (try_upload_now(stream, volume, transfer, true, wait))
      return Owner().take(options.release, options.user);  // the memory is no longer needed
  }
  run_pipeline(stream, route, volume, options.release, options.user, wait);
}

void copy_snapshot(Stream& stream, Route route, const Volume& volume, Wait& wait) {
  Transfer transfer(stream.context, route, bytes_of(volume));
  const Chunks pieces(volume, transfer.is_parallel() ? kLargestChunk / 2 : kSmallestSplit);
  for (size_t i = 0; i < pieces.count(); ++i) {
    const bool last = i + 1 == pieces.count();
    const Volume piece = pieces[i];
    if (route == Route::upload && try_upload_now(stream, piece, transfer, last, wait)) continue;
    // Waiting for staging could wait for ever, so this piece is kept in pageable memory instead.
    auto kept = std::make_unique_for_overwrite<char[]>(bytes_of(piece));
    transfer.copy(into_dense(piece, kept.get()), last);
    run_pipeline(
        stream, route, out_of_dense(piece, kept.get()),
        [](void* bytes) { delete[] static_cast<char*>(bytes); }, kept.get(), wait);
    static_cast<void>(kept.release());
  }
}

}  // namespace rill::core
