#include "src/stream/fence.hpp"

#include "src/stream/marking.hpp"
#include "src/stream/stream_set.hpp"

namespace rill::core {

bool Fence::try_mark(Position& position) {
  Timeline& timeline = position.stream->timeline;
  const Marking marking = try_ensure_marker(*position.stream, position.sequence);
  if (marking == Marking::unobservable) {
    // Otherwise another thread has just closed it or begun a capture, with a marker first.
    if (position.stream->takes_markers() || position.stream->has(Stream::kLost))
      unobservable = position.stream;
    position.sequence = timeline.marked();
  }
  return marking != Marking::busy;
}

void Fence::add(const StreamPtr& stream, bool for_wait) {
  Timeline& timeline = stream->timeline;
  // A marker on the null stream makes the blocking streams wait for each other. So it gets one only
  // if the program has used it through rill, or waits and may have used it through a loan.
  const bool unused = stream->has(Stream::kNull) && !(for_wait && stream->has(Stream::kWasLent)) &&
                      !timeline.dirty() && !timeline.needs_marker();
  const bool markable = stream->takes_markers() && !unused;
  if (markable && stream->has(Stream::kThreadBound)) timeline.mark_dirty();
  Position end{stream, markable ? stream->position() : timeline.marked()};
  if (stream->has(Stream::kLost)) lost.push_back(stream);
  if (end.sequence <= timeline.synchronized() && stream->releases.idle()) return;
  if (markable && !try_mark(end)) unmarked_.push_back(positions_.size());
  positions_.push_back(std::move(end));
}

void Fence::add(Context& context) {
  for (const StreamPtr& stream : context.streams->snapshot()) add(stream, true);
}

void Fence::add_busy(Context& context, Which which) {
  for (const StreamPtr& stream : context.streams->busy())
    if (which == kAll || stream->has(Stream::kHiddenWork)) add(stream, false);
}

bool Fence::passed() {
  std::erase_if(unmarked_, [this](size_t index) { return try_mark(positions_[index]); });
  for (; passed_ < positions_.size(); ++passed_)
    if (!next_unpassed().stream->timeline.passed(next_unpassed().sequence)) return false;
  return true;
}

void Fence::wait(Context& context, Wait& wait) {
  if (!wait.until(&context, [this] { return passed(); })) next_unpassed().stream->time_out(wait);
}

void wait_for_known_streams(Context& context) {
  Fence fence;
  for (Context* any : live_contexts(context.backend)) fence.add_busy(*any, Fence::kAll);
  Wait unlimited;
  unlimited.insist_on_finishing();
  fence.wait(context, unlimited);
}

}  // namespace rill::core
