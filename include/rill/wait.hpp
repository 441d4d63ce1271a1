// How long, and how, a call may block the host.
#pragma once

#include <chrono>
#include <rill/detail/handle.hpp>

namespace rill {

enum class WaitPolicy {
  adaptive = RILL_WAIT_ADAPTIVE,  ///< spins briefly, then sleeps
  spin = RILL_WAIT_SPIN,
  yield = RILL_WAIT_YIELD,
  sleep = RILL_WAIT_SLEEP,
};

/// `synchronize()`, `synchronize(5s)`, `synchronize(deadline)`, `synchronize({5s,
/// WaitPolicy::spin})`. When time runs out the call throws RILL_ERROR_TIMEOUT. A time of zero looks
/// once.
class Wait {
 public:
  Wait(WaitPolicy policy = WaitPolicy::adaptive) : policy_(policy) {}

  template <class Rep, class Period>
  Wait(std::chrono::duration<Rep, Period> timeout, WaitPolicy policy = WaitPolicy::adaptive)
      : policy_(policy), timeout_(timeout) {}

  template <class Duration>
  Wait(std::chrono::time_point<std::chrono::steady_clock, Duration> deadline,
       WaitPolicy policy = WaitPolicy::adaptive)
      : policy_(policy), timeout_(deadline.time_since_epoch()), absolute_(true) {}

  /// As of now.
  rill_wait_options options() const {
    auto options = detail::sized<rill_wait_options>();
    options.policy = static_cast<rill_wait_policy>(policy_);
    const Nanoseconds left =
        absolute_ ? timeout_ - std::chrono::steady_clock::now().time_since_epoch() : timeout_;
    if (left < kForever)
      options.timeout_ns = left.count() < 1 ? -1 : static_cast<int64_t>(left.count());
    return options;
  }

 private:
  using Nanoseconds = std::chrono::duration<double, std::nano>;  // no duration overflows it
  static constexpr Nanoseconds kForever{4e18};

  WaitPolicy policy_;
  Nanoseconds timeout_ = kForever;
  bool absolute_ = false;
};

}  // namespace rill
