#include "src/check/watch.hpp"

#include "src/check/patience.hpp"
#include "src/stream/fence.hpp"
#include "src/stream/stream_set.hpp"

namespace rill::core::checker {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLeastPatience = 5ms;

std::atomic<bool> is_taken{false};
thread_local bool is_taken_here = false;
thread_local size_t own_other_calls = 0;
/// Calls that are submitting work with no watch, and how many have begun during one.
std::atomic<size_t> other_calls{0}, disturbances{0};
/// For anything but a kernel's own time. A program that has made the checker give up will again, so
/// that cuts the patience. It then recovers at half the pace of the clock, which bounds its cost.
std::atomic<Duration> patience_after_loss{kPatience};
std::atomic<std::chrono::steady_clock::time_point> last_loss{};

Duration patience() {
  const Duration recovered = (std::chrono::steady_clock::now() - last_loss.load()) / 2;
  return std::min(patience_after_loss.load() + recovered, kPatience);
}

void lose_patience() {
  patience_after_loss = std::max(patience_after_loss.load() / 4, kLeastPatience);
  last_loss = std::chrono::steady_clock::now();
}

template <class Done>
bool wait_until(Done done) {
  if (poll_for(patience(), done)) return true;
  lose_patience();
  return false;
}

/// The right to watch, which one thread has at a time.
class Exclusive {
 public:
  Exclusive() : is_held_(!is_taken_here && take()) {
    is_taken_here |= is_held_;
    disturbances += !is_held_;
  }
  ~Exclusive() {
    if (is_held_) is_taken = is_taken_here = false;
  }
  Exclusive(const Exclusive&) = delete;
  Exclusive& operator=(const Exclusive&) = delete;

  explicit operator bool() const { return is_held_; }

 private:
  /// The last holder lets another go first, or a thread that keeps launching would starve the rest.
  static bool take() {
    static std::atomic<size_t> waiting{0};
    static std::atomic<std::thread::id> last_holder;
    const std::thread::id self = std::this_thread::get_id();
    ++waiting;
    const bool has_taken = wait_until(
        [&] { return (waiting == 1 || last_holder.load() != self) && !is_taken.exchange(true); });
    --waiting;
    if (has_taken) last_holder = self;
    return has_taken;
  }

  const bool is_held_;
};

/// Only the thread that has the right uses it.
class Watcher {
 public:
  /// Waits for the work so far that is not stuck, and returns whether the target's has finished.
  /// `limit` is for the target's own operation, which has just been submitted.
  bool settle(const Target& target, std::optional<Duration> limit = std::nullopt);
  bool is_anything_stuck() const { return !stuck_.empty() || !stuck_raw_.empty(); }

  std::unordered_map<Context*, Snapshot> snapshots;
  std::set<std::string, std::less<>> endless_kernels;

 private:
  struct RawMarker {
    bool has_passed() const {
      int is_ready = 0;  // after an error nothing runs any more
      return context->dead() || context->ops.event_query(context->native, event, &is_ready) != 0 ||
             is_ready;
    }

    Context* context;
    void* event;
  };

  RawMarker mark_raw(const Target& target);

  std::unordered_map<uint64_t, uint64_t> stuck_;  // a sequence, by the id of rill's stream
  std::unordered_map<uintptr_t, RawMarker> stuck_raw_;
  std::unordered_multimap<Context*, void*> spare_events_;
};

Watcher::RawMarker Watcher::mark_raw(const Target& target) {
  Context& context = target.context;
  RawMarker marker{&context, nullptr};
  if (auto spare = spare_events_.extract(&context))
    marker.event = spare.mapped();
  else
    context.check(context.ops.event_create(context.native, false, &marker.event));
  context.check(context.ops.record(context.native, marker.event, target.native));
  return marker;
}

bool Watcher::settle(const Target& target, std::optional<Duration> limit) {
  Fence fence;
  bool has_own_passed = true;
  std::unordered_map<uint64_t, uint64_t> stuck;
  const auto note_if_stuck = [&](Stream& stream, uint64_t sequence) {
    if (stream.timeline.passed(sequence)) return false;
    stuck[stream.id] = sequence;
    has_own_passed &= StreamKey(stream).key != target.key;
    return true;
  };
  // A stream that is still stuck gets no further marker, or each launch would leave one there.
  for (Context* context : live_contexts(target.context.backend))
    for (const StreamPtr& stream : context->streams->busy())
      if (const auto old = stuck_.find(stream->id);
          old == stuck_.end() || !note_if_stuck(*stream, old->second))
        fence.add_busy(stream);
  std::erase_if(stuck_raw_, [this](const auto& entry) {
    const auto& [context, event] = entry.second;
    if (!entry.second.has_passed()) return false;
    spare_events_.emplace(context, event);
    return true;
  });
  // A raw stream's earlier work has been waited for, but it may follow a stream that is stuck.
  std::optional<RawMarker> raw;
  if (!target.stream && !stuck_raw_.contains(target.key) && (limit || is_anything_stuck()))
    raw = mark_raw(target);

  const auto is_done = [&] { return fence.passed() && (!raw || raw->has_passed()); };
  limit ? poll_for(*limit, is_done) : wait_until(is_done);

  for (const Position& end : fence.positions()) note_if_stuck(*end.stream, end.sequence);
  stuck_ = std::move(stuck);
  if (raw && raw->has_passed())
    spare_events_.emplace(raw->context, raw->event);
  else if (raw)
    stuck_raw_.emplace(target.key, *raw);
  return has_own_passed && !stuck_raw_.contains(target.key);
}

/// False if the driver fails. The program learns of a device fault from its own next call.
template <class Function>
bool attempt(const Context& context, Function function) noexcept {
  bool result = false;
  update([&] {
    try {
      const Relaxed relaxed(context);
      result = function();
    } catch (const Failure& failure) {
      if (!is_fatal(failure.status)) throw;
    }
  });
  return result;
}

}  // namespace

Sight watch(const Target& target, std::string_view name, std::span<Watched> memory,
            const std::function<void()>& submit) {
  const Exclusive exclusive;
  if (!exclusive) {
    submit();
    return Sight::kNone;
  }
  Watcher& watcher = base::immortal<Watcher>();
  Context& context = target.context;
  const size_t disturbances_before = disturbances;
  const bool is_endless = watcher.endless_kernels.contains(name);
  bool is_alone = false, is_free = false;
  Snapshot* snapshot = nullptr;
  const bool is_saved = attempt(context, [&] {
    is_alone = own_other_calls == 0 && wait_until([] { return other_calls == 0; });
    is_free = watcher.settle(target);
    is_alone &= !watcher.is_anything_stuck();
    snapshot = &watcher.snapshots.try_emplace(&context, context).first->second;
    return is_free && !is_endless && snapshot->save(memory, is_alone);
  });

  submit();

  const bool is_compared = attempt(context, [&] {
    const Duration limit = name.empty() ? patience() : kPatience;
    if (watcher.settle(target, is_free && !is_endless ? limit : 0s))
      return is_saved && snapshot->compare(memory);
    if (is_free && !is_endless)
      name.empty() ? lose_patience() : static_cast<void>(watcher.endless_kernels.emplace(name));
    return false;
  });
  if (!is_compared) return Sight::kNone;
  return is_alone && disturbances == disturbances_before ? Sight::kExact : Sight::kDisturbed;
}

Unwatched::Unwatched() noexcept {
  const Exclusive exclusive;
  ++other_calls;
  ++own_other_calls;
}

Unwatched::~Unwatched() {
  --other_calls;
  --own_other_calls;
}

}  // namespace rill::core::checker
