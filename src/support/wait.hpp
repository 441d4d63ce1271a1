// The one way in which rill blocks a thread: by polling, under a deadline, serving the hooks.
#pragma once

#include <rill/rill.h>

#include <algorithm>
#include <chrono>

#include "src/support/progress.hpp"

namespace rill::core {

using Clock = std::chrono::steady_clock;

/// What RILL_WAIT says. Throws for a value that is no policy.
rill_wait_policy default_wait_policy();
void check_wait_policy(rill_wait_policy policy);
/// See rill_exchange_interrupt.
void exchange_interrupt(rill_interrupt& interrupt);

/// Sees each wait that blocks. `end` follows if `begin` returns true. The stream's name may be
/// null.
struct WaitObserver {
  bool (*begin)(const char* stream) noexcept;
  void (*end)() noexcept;
};
extern std::atomic<const WaitObserver*> wait_observer;

/// How long the adaptive policy spins for a GPU. Beyond this, a nap is too short to matter.
inline constexpr std::chrono::milliseconds kLongWait{10};

/// One call's wait. Its deadline covers all the `until`s made with it.
class Wait {
 public:
  explicit Wait(const rill_wait_options* options = nullptr);
  explicit Wait(std::chrono::nanoseconds timeout)
      : timeout_(timeout), deadline_(Clock::now() + timeout) {}

  /// False if the deadline came first. Null `scope` serves every scope's hooks. Throws if the
  /// thread's interrupt says so. Hooks and the interrupt run here, so hold no lock.
  template <class Done>
  [[nodiscard]] bool until(const WaitScope* scope, Done done, const char* stream = nullptr) {
    if (done()) return true;
    const Observed observed(stream);
    const Clock::time_point start = Clock::now();
    for (;;) {
      serve_hooks(scope, !must_finish_);
      if (!pause(scope ? scope : policy_scope_, start)) return done();
      if (done()) return true;
    }
  }

  /// For a destructor, which has no caller to fail to: neither the interrupt nor a hook's failure
  /// ends the wait.
  void insist_on_finishing() { must_finish_ = true; }
  /// Gives waits that have no scope the policy of this one.
  void take_policy_from(const WaitScope& scope) { policy_scope_ = &scope; }
  /// Whether it may have to end early, by its deadline or by an interrupt.
  bool limited() const;
  /// Whether it needs nothing that only polling gives: no limit, hook, observer or chosen policy.
  bool is_plain(const WaitScope& scope) const;
  /// For when threads of the host have work to do first, and may need this thread's core.
  void expect_host_work() { expects_host_work_ = true; }
  /// For a caller that makes progress between `until`s. False once the deadline has come.
  bool may_go_on() { return may_go_on(Clock::now()); }
  /// A wait that ends after `timeout`, or at this one's deadline if that is sooner.
  Wait at_most(Clock::duration timeout) const {
    return Wait(std::min(timeout, deadline_ - Clock::now()));
  }
  double seconds() const { return std::chrono::duration<double>(timeout_).count(); }

 private:
  struct Observed {
    explicit Observed(const char* stream) {
      if (observer && !observer->begin(stream)) observer = nullptr;
    }
    ~Observed() {
      if (observer) observer->end();
    }
    const WaitObserver* observer = wait_observer.load(std::memory_order_acquire);
  };

  bool may_go_on(Clock::time_point now);
  bool pause(const WaitScope* scope, Clock::time_point start);

  rill_wait_policy policy_ = RILL_WAIT_ADAPTIVE;
  bool expects_host_work_ = false, must_finish_ = false;
  const WaitScope* policy_scope_ = nullptr;
  std::chrono::nanoseconds timeout_{0};
  Clock::time_point deadline_ = Clock::time_point::max();
  Clock::time_point next_interrupt_{};
};

}  // namespace rill::core
