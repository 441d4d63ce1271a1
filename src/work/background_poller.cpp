#include "src/work/background_poller.hpp"

#include "base/immortal.hpp"
#include "base/poll.hpp"

namespace rill::core {

using namespace std::chrono_literals;

BackgroundPoller& BackgroundPoller::get() { return base::immortal<BackgroundPoller>(); }

void BackgroundPoller::add(PolledQueue& queue) noexcept {
  {
    const base::Lock lock(mutex_);
    queues_.push_back(queue);
  }
  service.wake();
}

void BackgroundPoller::orphan(PolledQueue& queue) noexcept {
  {
    const base::Lock lock(mutex_);
    queue.orphaned_ = true;
  }
  service.wake();
}

// Only this thread removes a queue, so its place in the list is safe while it is polled.
std::optional<std::chrono::microseconds> BackgroundPoller::step() {
  std::optional<Clock::duration> pace;
  bool ran = false;
  base::Lock lock(mutex_);
  for (PolledQueue* next = queues_.front(); next;) {
    PolledQueue& queue = *next;
    lock.unlock();
    or_report_unwinding("poll", [&] { ran |= queue.serve_in_background(); });
    lock.lock();
    next = decltype(queues_)::next(queue);
    if (queue.pending() > 0) {
      if (!queue.signalled_) pace = std::min(pace.value_or(queue.pace_), queue.pace_);
    } else if (queue.orphaned_) {
      queues_.erase(queue);
      auto last = std::move(queue.handle_);
      lock.unlock();  // the queue's release is the program's code
      last.reset();
      lock.lock();
    }
  }
  const Clock::time_point now = Clock::now();
  if (ran || !was_busy_) last_activity_ = now;
  was_busy_ = pace.has_value();
  if (!pace) return std::nullopt;
  const Clock::duration quiet = now - last_activity_;
  if (quiet < 50us) return 0us;
  // Like any long wait, it slows down when nothing has finished for a long time.
  return std::chrono::ceil<std::chrono::microseconds>(
      quiet < 10ms ? std::min(base::nap_after(quiet), *pace) : base::nap_after(quiet));
}

}  // namespace rill::core
