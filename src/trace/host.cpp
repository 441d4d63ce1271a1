// A track for each thread of the host: its ranges, its waits, and its loops' choices.
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <map>

#include "base/immortal.hpp"
#include "src/loop/loop.hpp"
#include "src/trace/profiler.hpp"
#include "src/trace/trace.hpp"
#include "src/trace/trace_file.hpp"

namespace rill::core::trace {
namespace {

struct OpenSpans {
  struct Span {
    std::string name;
    int64_t start;
  };

  base::Mutex mutex;
  std::multimap<uint64_t, Span> by_track RILL_GUARDED_BY(mutex);  // the innermost last
};

uint64_t this_threads_track() {
  thread_local uint64_t track = 0;
  if (track == 0)
    file().name_track(track = new_id(), fmt::format("host thread {}", syscall(SYS_gettid)));
  return track;
}

void begin_span(std::string name) {
  const uint64_t track = this_threads_track();
  auto& open = base::immortal<OpenSpans>();
  const base::Lock lock(open.mutex);
  open.by_track.emplace(track, OpenSpans::Span{std::move(name), now()});
}

void end_span() {
  const uint64_t track = this_threads_track();
  auto& open = base::immortal<OpenSpans>();
  base::Lock lock(open.mutex);
  const auto [first, end] = open.by_track.equal_range(track);
  if (first == end) fail(RILL_ERROR_INVALID_STATE, "this thread has no open range");
  const OpenSpans::Span span = std::move(open.by_track.extract(std::prev(end)).mapped());
  lock.unlock();
  file().write({track, span.name, span.start, now() - span.start});
}

}  // namespace

void begin_host_range(const char* name) {
  if (file().enabled()) begin_span(name);
  push_profiler_range(name);
}

void end_host_range() {
  pop_profiler_range();
  if (file().enabled()) end_span();
}

void observe_waits() {
  static constexpr WaitObserver kObserver{
      [](const char* stream) noexcept {
        return or_report(
            "trace", [&] { begin_span(stream ? fmt::format("wait for '{}'", stream) : "wait"); });
      },
      []() noexcept { or_report("trace", end_span); }};
  wait_observer = &kObserver;
}

void note_choice(Loop& loop) noexcept {
  if (!loop.stream().has(Stream::kObserved)) return;
  or_report("trace", [&] {
    const rill_loop_info info = loop.describe();
    if (info.choice == RILL_LOOP_AUTO ||
        std::exchange(loop.traced_choice, info.choice) == info.choice)
      return;
    const std::string arguments =
        fmt::format(R"("stream":{},"step":{},"reason":{})", json_string(loop.stream().name),
                    info.steps, json_string(info.reason));
    file().write({.track = this_threads_track(),
                  .name = info.choice == RILL_LOOP_GRAPH ? "loop: graph" : "loop: eager",
                  .start_ns = now(),
                  .arguments = arguments});
  });
}

std::string unfinished_on_host() {
  auto& open = base::immortal<OpenSpans>();
  const int64_t end = now();
  std::string text;
  const base::Lock lock(open.mutex);
  for (const auto& [track, span] : open.by_track)
    text += file().format({track, span.name + " (unfinished)", span.start, end - span.start});
  return text;
}

}  // namespace rill::core::trace
