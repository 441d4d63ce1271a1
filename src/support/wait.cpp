#include "src/support/wait.hpp"

#include <thread>
#include <utility>

#include "base/mutex.hpp"
#include "base/poll.hpp"
#include "base/settings.hpp"
#include "src/support/sized.hpp"

namespace rill::core {

using namespace std::chrono_literals;

namespace {

constexpr auto kBetweenInterrupts = 1ms;

thread_local rill_interrupt thread_interrupt{};

bool is_interrupted() {
  // Waits that the function makes itself do not call it again.
  struct Suspended {
    ~Suspended() { thread_interrupt = interrupt; }
    const rill_interrupt interrupt = std::exchange(thread_interrupt, {});
  } const suspended;
  assert_no_lock();
  return suspended.interrupt.function(suspended.interrupt.user) != 0;
}

}  // namespace

std::atomic<const WaitObserver*> wait_observer{nullptr};

rill_wait_policy default_wait_policy() {
  static const rill_wait_policy policy = base::word_setting("RILL_WAIT", RILL_WAIT_ADAPTIVE,
                                                            {{"adaptive", RILL_WAIT_ADAPTIVE},
                                                             {"spin", RILL_WAIT_SPIN},
                                                             {"yield", RILL_WAIT_YIELD},
                                                             {"sleep", RILL_WAIT_SLEEP}});
  return policy;
}

void check_wait_policy(rill_wait_policy policy) {
  if (static_cast<unsigned>(policy) > RILL_WAIT_SLEEP)
    fail(RILL_ERROR_INVALID_ARGUMENT, "{} is not a wait policy", static_cast<int>(policy));
}

void exchange_interrupt(rill_interrupt& interrupt) { std::swap(interrupt, thread_interrupt); }

Wait::Wait(const rill_wait_options* given) {
  if (!given) return;
  const rill_wait_options options = read_options(given);
  check_wait_policy(options.policy);
  policy_ = options.policy;
  if (options.timeout_ns == 0) return;
  const Clock::time_point now = Clock::now();
  timeout_ = std::chrono::nanoseconds(std::max<int64_t>(options.timeout_ns, 0));
  if (timeout_ < deadline_ - now) deadline_ = now + timeout_;
}

bool Wait::limited() const {
  return deadline_ != Clock::time_point::max() || thread_interrupt.function;
}

bool Wait::is_plain(const WaitScope& scope) const {
  return policy_ == RILL_WAIT_ADAPTIVE && !limited() && !any_hooks() &&
         scope.wait_policy.load(std::memory_order_relaxed) == RILL_WAIT_ADAPTIVE &&
         !wait_observer.load(std::memory_order_relaxed);
}

bool Wait::may_go_on(Clock::time_point now) {
  if (now >= deadline_) return false;
  if (now < next_interrupt_ || must_finish_) return true;
  const bool first =
      std::exchange(next_interrupt_, now + kBetweenInterrupts) == Clock::time_point{};
  if (!first && thread_interrupt.function && is_interrupted())
    fail(RILL_ERROR_INTERRUPTED, "the program interrupted the wait; the work goes on");
  return true;
}

bool Wait::pause(const WaitScope* scope, Clock::time_point start) {
  const Clock::time_point now = Clock::now();
  if (!may_go_on(now)) return false;
  rill_wait_policy policy = policy_;
  if (policy == RILL_WAIT_ADAPTIVE)
    policy = scope ? scope->wait_policy.load(std::memory_order_relaxed) : default_wait_policy();
  const Clock::duration waited = now - start;
  Clock::duration nap = base::nap_after(waited);
  // The adaptive policy never yields: beside a busy thread, a yield loses a whole time slice.
  if (policy == RILL_WAIT_ADAPTIVE) {
    const bool is_for_host = scope && scope->runs_on_host;
    if (waited < (is_for_host ? 50us : expects_host_work_ ? 1ms : kLongWait))
      policy = RILL_WAIT_SPIN;
    else if (!is_for_host)
      nap = base::nap_after(waited / 16);
  }
  if (policy == RILL_WAIT_SPIN)
    base::cpu_relax();
  else if (policy == RILL_WAIT_YIELD)
    std::this_thread::yield();
  else
    std::this_thread::sleep_for(std::min(nap, deadline_ - now));
  return true;
}

}  // namespace rill::core
