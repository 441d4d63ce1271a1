#include "src/stream/ordering.hpp"

#include "src/stream/event_queries.hpp"
#include "src/timeline/retirement.hpp"

namespace rill::core {
namespace {

using State = Event::State;

/// Names the event's latest record. Never 0.
uint64_t record_id(const Event& event) { return stream_of(event)->id << 32 ^ event.sequence; }

/// `record` is `other`'s record number `sequence`: either the event, or that number.
template <class EventOrNumber>
void order_after(const Submission& submission, Stream& other, uint64_t sequence,
                 EventOrNumber& record) {
  if (sequence <= other.timeline.completed()) return;
  Stream& stream = submission.stream;
  auto dependency = Dependency::on(other, sequence);
  submission.submit_uncounted([&] {
    other.timeline.order(stream.context, submission.native, record,
                         !other.has(Stream::kClosed | Stream::kCapturing));
  });
  if (dependency) Dependency::add(std::move(dependency), stream, stream.position());
}

/// Other code may have recorded the event in a capture, which the stream then joins.
void wait_for_shared(Stream& stream, Event& event) {
  bool was_capturing = false;
  Submission::run(stream, Submission::kWork, nullptr, [&](Submission& submission) {
    was_capturing = submission.capture != nullptr;
    if (was_capturing)
      return stream.context.call<&rill_backend::wait>(submission.native, event.native);
    submission.submit_uncounted([&] {
      if (stream.proxies && !stream.has(Stream::kNull | Stream::kProxied))
        stream.proxies->proxy_pending_records();
      stream.context.call<&rill_backend::wait>(submission.native, event.native);
      if (!stream.has(Stream::kNull)) stream.set(Stream::kSeenCapture);
    });
  });
  if (!was_capturing) current_capture(stream);
}

}  // namespace

void record_anywhere(Event& event, Stream& stream) {
  if (&event.context != &stream.context)
    fail(RILL_ERROR_WRONG_DEVICE,
         "the event belongs to {} but the stream belongs to {}; create the event from the "
         "stream's context",
         event.context.id(), stream.context.id());
  // Other code may record a shared event again, so its completion proves nothing to rill. What
  // waits to be released before the event needs a marker of its own.
  const bool is_shared = event.load() == State::shared;
  if (Stream& own = resolve(stream); is_shared && !own.releases.idle())
    own.timeline.request_marker(own.releases.newest());
  const auto kind = is_shared ? Submission::kWork : Submission::kRecord;
  Submission::run(stream, kind, "record", [&](Submission& submission) {
    if (submission.capture) return capture_calls(stream.context).record(event, submission);
    record_natively(submission.stream, event, submission.native);
    submission.record_made = record_id(event);
  });
}

void wait(Stream& stream, Event& event) {
  Context& context = stream.context;
  const State state = event.load();
  if (&event.context.backend != &context.backend)
    fail(RILL_ERROR_WRONG_DEVICE,
         "the event belongs to {}, which {} cannot wait for; synchronize it on the host",
         event.context.id(), context.id());
  if (state >= State::captured && is_captured(event))
    return capture_calls(context).wait(resolve(stream), event);
  if (state == State::shared) return wait_for_shared(resolve(stream), event);

  Submission::run(stream, Submission::kWork, "wait", [&](Submission& submission) {
    if (submission.capture && !has_finished(event))
      context.fail(RILL_ERROR_CAPTURE,
                   "a graph cannot wait for unfinished work from outside its capture; wait before "
                   "the capture begins, or before each launch");
    if (state == State::done) return;
    event.context.check_alive();
    order_after(submission, *stream_of(event), event.sequence, event);
    submission.record_awaited = record_id(event);
  });
}

void wait(Stream& stream, Stream& other) {
  if (&resolve(stream) != &resolve(other)) wait(stream, *record_new(other));
}

void wait(const Submission& submission, const Position& position) {
  Stream* other = position.stream.get();
  if (!other || other == &submission.stream) return;
  if (!ensure_marker(*other, position.sequence)) other->fail_capturing();
  order_after(submission, *other, position.sequence, position.sequence);
}

StreamHandle follow(Event& event) {
  StreamHandle helper = create_helper_stream(event.context);
  wait(*helper, event);
  return helper;
}

[[gnu::hot]] uint64_t checkpoint(Stream& stream) {
  if (stream.has(Stream::kNull)) gather_emulated(stream);
  if (stream.has(Stream::kOwnCapture) ||
      (stream.has(Stream::kSeenCapture) && stream.probe_capture()))
    stream.fail_capturing();
  const std::optional<uint64_t> sequence = mark(stream);
  if (!sequence) stream.fail_capturing();
  return *sequence;
}

}  // namespace rill::core
