// A track for each stream. A thread of rill's writes out the spans that have finished, so that the
// file keeps up with a program that hangs or never asks.
#include "src/trace/trace.hpp"

#include <deque>
#include <map>

#include "base/immortal.hpp"
#include "src/memory/pool.hpp"
#include "src/stream/event_queries.hpp"
#include "src/stream/recording.hpp"
#include "src/stream/submission.hpp"
#include "src/support/process.hpp"
#include "src/support/threads.hpp"
#include "src/timeline/retirement.hpp"
#include "src/trace/profiler.hpp"
#include "src/trace/trace_file.hpp"

namespace rill::core::trace {
namespace {

using namespace std::chrono_literals;

/// Bounds the trace's memory. Spans beyond this many unfinished ones are counted and left out.
constexpr size_t kMostPendingSpans = 32768;
/// A program that submits quickly collects for itself, after this many or one for each busy track.
constexpr size_t kSpansBetweenCollections = 256;
constexpr auto kBetweenFlushes = 100ms;

struct Span {
  EventPtr start, stop;
  std::string name;
  uint64_t arrow_from = 0, arrow_to = 0;
  int64_t submitted = now();
};

struct Backlog {
  std::deque<Span> spans;
  int64_t last_end = 0;
};

struct Device {
  /// A finished timed event, and its time on the trace's clock.
  EventPtr anchor;
  int64_t anchor_time = 0;
  size_t pool_changes = 0;
  std::array<std::string, std::size(kPooledKinds)> pool_counters;
};

std::optional<std::chrono::microseconds> flush_in_background();

struct Tracer {
  base::Mutex mutex{base::Rank::trace};
  std::map<Context*, Device> devices RILL_GUARDED_BY(mutex);
  std::map<uint64_t, Backlog> backlogs RILL_GUARDED_BY(mutex);  // of the tracks that have any
  size_t spans_since_collection RILL_GUARDED_BY(mutex) = 0;
  bool is_closed RILL_GUARDED_BY(mutex) = false;
  std::atomic<size_t> pending{0};
  std::atomic<uint64_t> dropped{0};
  Service writer{"rill-trace", flush_in_background};
};

Tracer& tracer() { return base::immortal<Tracer>(); }

int64_t between(const Event& start, const Event& stop) {
  int64_t nanoseconds = 0;
  start.context.call<&rill_backend::elapsed>(start.native, stop.native, &nanoseconds);
  return nanoseconds;
}

EventPtr stamp(Stream& stream, void* native) {
  EventPtr event = stream.context.events->take(true);
  record_natively(stream, *event, native);
  return event;
}

/// A timed event, and its time on the trace's clock. The host sees each event late, and very late
/// if the thread was preempted. So this keeps the event that it saw soonest.
std::pair<EventPtr, int64_t> tie_clocks(Stream& helper) {
  constexpr int kAttempts = 16;
  const Clock::time_point patience = Clock::now() + 2s;
  std::pair<EventPtr, int64_t> best;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    EventPtr event = stamp(helper, helper.native);
    bool is_ready = false;
    while (!(is_ready = ready(*event)) && Clock::now() < patience) {
    }
    const int64_t time = now();
    const Relaxed relaxed(helper.context);
    if (!best.first || (is_ready && time < best.second + between(*best.first, *event)))
      best = {std::move(event), time};
    if (!is_ready) break;
  }
  return best;
}

/// A traced stream's part in the file.
struct Track final : StreamObserver {
  struct Range {
    std::string name;
    EventPtr start;  // null if it began in a capture
  };

  EventPtr before(const Submission& submission) noexcept override;
  void after(const Submission& submission, EventPtr start) noexcept override;

  std::atomic<bool> named{false};
  base::Mutex mutex;
  std::vector<Range> ranges RILL_GUARDED_BY(mutex);  // open, innermost last
};

Track* track_of(const Stream& stream) { return static_cast<Track*>(stream.observer.get()); }

// ---- Writing

/// Returns its end.
int64_t write(uint64_t track, Span& span) RILL_REQUIRES(tracer().mutex) {
  Context& context = span.stop->context;
  Device& device = tracer().devices[&context];
  if (!device.anchor) return 0;
  const Relaxed relaxed(context);
  const int64_t offset = between(*device.anchor, *span.start);
  const int64_t start = device.anchor_time + offset, length = between(*span.start, *span.stop);
  file().write({track, span.name, start, length, span.arrow_from});
  // Perfetto drops an arrow to a span that began before the record did, as an idle stream's wait
  // has.
  if (span.arrow_to != 0) file().write({track, "resume", start + length, 0, 0, span.arrow_to});
  // Drivers give times as floats, which are exact to 0.1 us for only about a second.
  if (offset > 1'000'000'000) {
    std::swap(device.anchor, span.start);
    device.anchor_time = start;
  }
  return start + length;
}

void write_pool_counters() RILL_REQUIRES(tracer().mutex) {
  for (auto& [context, device] : tracer().devices)
    for (size_t i = 0; i < std::size(kPooledKinds); ++i) {
      const size_t reserved = context->pool->account(kPooledKinds[i]).reserved;
      if (reserved == 0 && device.pool_counters[i].empty()) continue;
      const Census census = context->pool->census(kPooledKinds[i]);
      std::string values = fmt::format(R"("reserved":{},"live":{},"pending":{},"in graphs":{})",
                                       reserved, census.held, census.pending, census.in_graphs);
      if (values == device.pool_counters[i]) continue;
      file().write_counter(fmt::format("{} bytes ({})", kind_name(kPooledKinds[i]), context->id()),
                           values);
      device.pool_counters[i] = std::move(values);
    }
}

/// Writes the spans that have finished, and moves them to `written`, which the caller drops after
/// the lock. Those of a context that has died stay unfinished.
void write_finished(std::vector<Span>& written) RILL_REQUIRES(tracer().mutex) {
  tracer().spans_since_collection = 0;
  if (tracer().is_closed) return;
  for (auto& [track, backlog] : tracer().backlogs) {
    std::deque<Span>& spans = backlog.spans;
    if (spans.empty() || spans.back().stop->context.dead()) continue;
    has_finished(*spans.back().stop);  // a finished event is slow to ask, and this answers for all
    while (!spans.empty() && has_finished(*spans.front().stop)) {
      Span& span = written.emplace_back(std::move(spans.front()));
      spans.pop_front();
      --tracer().pending;
      backlog.last_end = write(track, span);
    }
  }
  std::erase_if(tracer().backlogs, [](const auto& entry) { return entry.second.spans.empty(); });
}

void collect() {
  std::vector<Span> written;
  const base::Lock lock(tracer().mutex);
  write_finished(written);
}

/// Each stream's oldest operation that has not finished.
std::string unfinished_on_devices() RILL_REQUIRES(tracer().mutex) {
  std::string text;
  for (const auto& [track, backlog] : tracer().backlogs) {
    if (backlog.spans.empty()) continue;
    const Span& span = backlog.spans.front();
    const int64_t start = std::max(span.submitted, backlog.last_end);
    text += file().format({track, span.name + " (unfinished)", start, now() - start, 0, 0,
                           fmt::format(R"("queued behind it":{})", backlog.spans.size() - 1)});
  }
  return text;
}

/// The devices are asked after the host's waits are listed, and under the lock that lists the
/// unfinished spans. So beside a wait, no span shows as unfinished that ended before the wait
/// began.
void flush(bool closing) {
  std::vector<Span> written;
  const base::Lock lock(tracer().mutex);
  if (std::exchange(tracer().is_closed, tracer().is_closed || closing)) return;
  const std::string on_host = unfinished_on_host();
  write_finished(written);  // asks nothing at the close, when the driver may have failed
  write_pool_counters();
  file().flush(unfinished_on_devices() + on_host,
               tracer().dropped + (closing ? tracer().pending.load() : 0), closing);
}

std::optional<std::chrono::microseconds> flush_in_background() {
  if (abandoned()) return std::nullopt;
  or_report("trace", [] { flush(false); });
  return kBetweenFlushes;
}

/// At exit: writes what has finished, after a short wait.
void finish() {
  const Clock::time_point patience = Clock::now() + 200ms;
  while (or_report("trace", collect) && tracer().pending > 0 && Clock::now() < patience)
    std::this_thread::sleep_for(100us);
  or_report("trace", [] { flush(true); });
}

// ---- Submitting

/// Null if too many spans are waiting for the device already.
EventPtr begin_span(Stream& stream, void* native) noexcept {
  EventPtr start;
  if (tracer().pending < kMostPendingSpans)
    or_report("trace", [&] { start = stamp(stream, native); });
  else
    ++tracer().dropped;
  return start;
}

/// The arrows, if not 0, leave from the span and arrive at its end.
void end_span(Stream& stream, void* native, EventPtr start, const char* name, uint64_t arrow_from,
              uint64_t arrow_to) noexcept {
  or_report("trace", [&] {
    if (!track_of(stream)->named.exchange(true))
      file().name_track(stream.id, stream.name + " (" + stream.context.id() + ")");
    Span span{std::move(start), stamp(stream, native), name, arrow_from, arrow_to};
    const Pool::Account& account = stream.context.pool->account(RILL_MEMORY_DEVICE);
    const size_t pool_changes = account.allocations + account.frees;

    base::Lock lock(tracer().mutex);
    tracer().backlogs[stream.id].spans.push_back(std::move(span));
    ++tracer().pending;
    if (std::exchange(tracer().devices[&stream.context].pool_changes, pool_changes) != pool_changes)
      write_pool_counters();
    const bool is_due =
        ++tracer().spans_since_collection >=
        std::clamp(tracer().backlogs.size(), kSpansBetweenCollections, kMostPendingSpans / 2);
    lock.unlock();
    if (is_due) collect();
  });
}

EventPtr Track::before(const Submission& submission) noexcept {
  return begin_span(submission.stream, submission.native);
}

void Track::after(const Submission& submission, EventPtr start) noexcept {
  end_span(submission.stream, submission.native, std::move(start), submission.label,
           submission.record_made, submission.record_awaited);
}

}  // namespace

void start(Context& context) noexcept {
  or_report("trace", [&] {
    file().check_opened();
    if (!file().enabled()) return;
    if (const base::Lock lock(tracer().mutex); tracer().devices.contains(&context)) return;
    const StreamHandle helper = create_helper_stream(context);
    auto [event, time] = tie_clocks(*helper);
    base::Lock lock(tracer().mutex);
    if (tracer().devices.empty()) before_exit(finish);
    if (Device& device = tracer().devices[&context]; !device.anchor) {
      device.anchor = std::move(event);
      device.anchor_time = time;
    }
    lock.unlock();
    observe_waits();
    if (!threads_stopped()) tracer().writer.start();
  });
}

std::unique_ptr<StreamObserver> observe() {
  return file().enabled() ? std::make_unique<Track>() : nullptr;
}

void begin_range(Stream& handle, const char* name) {
  Stream& stream = resolve(handle);
  if (Track* track = track_of(stream)) {
    Track::Range range{name};
    Submission::run(stream, Submission::kRecord, nullptr, [&](Submission& submission) {
      if (!submission.capture) range.start = begin_span(stream, submission.native);
    });
    const base::Lock lock(track->mutex);
    track->ranges.push_back(std::move(range));
  }
  start_profiler_range(&stream, name);
}

void end_range(Stream& handle) {
  Stream& stream = resolve(handle);
  stop_profiler_range(&stream);
  Track* track = track_of(stream);
  if (!track) return;
  base::Lock lock(track->mutex);
  if (track->ranges.empty())
    stream.context.fail(RILL_ERROR_INVALID_STATE, "stream '{}' has no open range",
                        stream.name.c_str());
  Track::Range range = std::move(track->ranges.back());
  track->ranges.pop_back();
  lock.unlock();
  if (!range.start) return;
  Submission::run(stream, Submission::kRecord, nullptr, [&](Submission& submission) {
    if (!submission.capture)
      end_span(stream, submission.native, std::move(range.start), range.name.c_str(), 0, 0);
  });
}

}  // namespace rill::core::trace
