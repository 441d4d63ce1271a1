#include "src/timeline/retirement.hpp"

#include <functional>

#include "src/support/process.hpp"

namespace rill::core {
namespace {

/// The pending releases in the process, not counting dependencies. While there are none, no
/// dependency is made, or two timelines that wait for each other would keep making them for ever.
std::atomic<size_t> awaited_releases{0};

/// Releases what is due, and calls `then` before other threads see those releases as over.
template <class Then>
void retire_one(ReleaseScope& scope, TimelineOwner& owner, Then then) noexcept {
  ReleaseQueue::Batch batch;
  PendingReleases due;
  if (!owner.releases.take(owner.retire_markers_and_blocks(), batch, due)) return;
  for (PendingRelease& item : due)
    if (!dynamic_cast<Dependency*>(&item)) --awaited_releases;
  scope.due.splice(due);
  scope.release_due();
  then();
  owner.releases.finish(batch);
}

struct Followed : PendingReleases {
  ~Followed() {
    while (PendingRelease* dependency = pop_front()) delete dependency;
  }
};

/// Follows dependencies in a loop, since a chain of them can be longer than the stack is deep.
void retire_with_dependencies(TimelineOwner& owner, Followed& followed) noexcept {
  ReleaseScope scope;
  retire_one(scope, owner, [&] {
    while (auto* next = static_cast<Dependency*>(scope.dependencies.pop_front())) {
      next->awaited->timeline.complete(next->awaited_sequence);
      retire_one(scope, *next->awaited, [] {});
      followed.push_back(*next);
    }
  });
}

}  // namespace

void release_at(TimelineOwner& owner, uint64_t sequence,
                std::unique_ptr<PendingRelease> item) noexcept {
  ++awaited_releases;
  const bool is_urgent = item->is_urgent();
  owner.timeline.request_marker(owner.releases.add(*item.release(), sequence), is_urgent);
  owner.context.with_releases->add(owner.release_watch());
}

std::unique_ptr<Dependency> Dependency::on(TimelineOwner& awaited, uint64_t sequence) {
  if (awaited.releases.idle() || awaited_releases == 0) [[likely]]
    return nullptr;
  assert(sequence < awaited.timeline.next() && "a record has that number");
  auto dependency = std::make_unique<Dependency>();
  dependency->awaited = base::Counted(awaited);
  dependency->awaited_sequence = sequence;
  return dependency;
}

void Dependency::add(std::unique_ptr<Dependency> dependency, TimelineOwner& waiter,
                     uint64_t position) noexcept {
  if (dependency->awaited.get() == &waiter) return;
  dependency->waiter_ = &waiter;
  waiter.releases.add(*dependency.release(), position);
  waiter.context.with_releases->add(waiter.release_watch());
}

void Dependency::release() noexcept {
  if (sequence <= waiter_->timeline.completed())
    ReleaseScope::current()->dependencies.push_back(*this);
  else
    delete this;  // the waiter's context has died, which proves nothing of the other timeline
}

void retire(TimelineOwner& owner) noexcept {
  if (owner.releases.idle()) [[likely]] {
    owner.retire_markers_and_blocks();
    return;
  }
  Followed followed;
  retire_with_dependencies(owner, followed);
}

void retire_after_wait(TimelineOwner& owner, uint64_t sequence, Wait& wait) {
  if (owner.releases.idle()) return retire(owner);
  Followed followed;
  retire_with_dependencies(owner, followed);
  await_releases(owner.context, owner.releases, sequence, wait);
  for (PendingRelease& item : followed) {
    const auto& dependency = static_cast<Dependency&>(item);
    TimelineOwner& awaited = *dependency.awaited;
    await_releases(awaited.context, awaited.releases, dependency.awaited_sequence, wait);
  }
}

void poll_and_retire(TimelineOwner& owner) noexcept {
  if (!owner.context.dead()) or_report("release", [&] { owner.timeline.advance(); });
  retire(owner);
}

void retire_some(Context& context) noexcept {
  // A release that calls rill would otherwise nest deeply.
  if (ReleaseScope::current() || !may_call_driver()) return;
  context.with_releases->visit(2, Sweep{.may_mark = true});
  context.with_blocks->visit(2, Sweep{});
  release_deferred(context);
}

void retire_releases(Context& context, Sweep& sweep) noexcept {
  release_deferred(context);  // first, because that can add pending releases
  context.with_releases->visit(SIZE_MAX, std::ref(sweep));
  release_deferred(context);
}

void retire_all(Context& context, Sweep sweep) noexcept {
  if (!may_call_driver()) return;
  retire_releases(context, sweep);
  context.with_blocks->visit(SIZE_MAX, sweep);
  release_deferred(context);
}

}  // namespace rill::core
