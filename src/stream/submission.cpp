#include "src/stream/submission.hpp"

#include "src/timeline/retirement.hpp"

namespace rill::core {

NullUse Submission::null_use() const {
  if (kind_ == kLoan) return NullUse::loan;
  return kind_ == kRecord ? NullUse::record : NullUse::work;
}

void Submission::prepare() {
  Context& context = stream.context;
  // Captured work does not run now, so there is nothing to order, mark or time.
  if ((traits_ & Stream::kMayCapture) && (capture = current_capture(stream))) return;
  Timeline& timeline = stream.timeline;
  // Released memory must not have to wait for this work as well. But a small block that has been
  // freed in the middle of a batch waits for the batch's end.
  const bool is_in_batch = stream.room.is_in_batch(context);
  if ((kind_ == kWork || kind_ == kLoan) && timeline.needs_marker() &&
      (!is_in_batch || timeline.is_marker_urgent()))
    ensure_marker(stream, timeline.marker_wanted_at());
  if (!is_in_batch) poll_if_due(stream);
  // These can block on a full queue, as the work itself can.
  if (traits_ & Stream::kEmulatedOrder)
    stream.exclusively(
        [&] { context.check(context.emulated_order.load()->before_work(stream.order_member)); });
  if (traits_ & Stream::kNull) stream.exclusively([&] { native = open_null(stream, null_use()); });
  if ((traits_ & Stream::kObserved) && label) span_start_ = stream.observer->before(*this);
}

void Submission::conclude() noexcept {
  if (capture) return;
  stream.timeline.mark_dirty();
  if (span_start_) stream.observer->after(*this, std::move(span_start_));
  if (traits_ & Stream::kEmulatedOrder)
    stream.context.emulated_order.load()->after_work(stream.order_member);
  or_report("submit", [this] {
    if (traits_ & Stream::kNull)
      stream.exclusively([&] { close_null(stream, native, null_use()); });
    if (traits_ & Stream::kThreadBound) mark(stream);  // no other thread can do it later
  });
}

// Waits inside rill, serving the hooks, where the driver would block.
template <class HasRoom>
void Submission::wait_until(HasRoom has_room) const {
  if (capture || has_room()) return;
  Context& context = stream.context;
  Wait unlimited;
  Wait& wait = limit ? *limit : unlimited;
  const bool room = wait.until(
      &context,
      [&] {
        {
          const Relaxed relaxed(context);
          // After a fault, host functions never run.
          if (!stream.timeline.has_markers()) context.check_device(relaxed);
          stream.timeline.advance(relaxed);
        }
        retire(stream);
        return has_room();
      },
      stream.name.c_str());
  if (!room) stream.time_out(wait);
}

void Submission::wait_for_room() const {
  wait_until([this] { return stream.room.may_have_room(stream.context, stream.timeline); });
}

void Submission::wait_for_room_for_copies(size_t pairs) const {
  wait_until([&] {
    return stream.has_room_for(pairs) ||
           (stream.room.host_calls == 0 && stream.timeline.pending_markers() == 0);
  });
}

void Submission::wait_for_room_for_call() const {
  const uint32_t depth = stream.context.call_depth;
  wait_until([&] { return depth == 0 || stream.room.host_calls < depth; });
}

}  // namespace rill::core
