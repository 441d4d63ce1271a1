// Under the drop-in, librill waits for the device as cuCtxSynchronize does, but for captures.
#include "batching/harness.hpp"

using namespace batching;

namespace {

test::Outcome run_subject(const Words& prefix, const std::string& subject, const Words& settings) {
  test::Outcome outcome =
      run(prefix + Words{part("device_waits"), subject}, settings + Words{"SIM_LIBRILL=1"});
  INFO(subject << ": " << outcome.out << outcome.err);
  CHECK(outcome.status == 0);
  return outcome;
}

test::Outcome under_dropin(const std::string& subject, const Words& settings = {}) {
  return run_subject({rill_run(), "--report"}, subject, settings);
}

}  // namespace

TEST_CASE("waits for the device never hold up a launch that a kernel waits for", "[device]") {
  for (const Words& settings : {Words{}, kAlways})
    CHECK_FALSE(
        contains(under_dropin("kernels_wait_for_later_launches", settings).out, "timed out"));
}

TEST_CASE("waits for the device invalidate no capture that begins meanwhile", "[device]") {
  CHECK(contains(under_dropin("captures_begin").out, "fields"));
}

TEST_CASE("a wait for the device covers held launches, which still go as graphs", "[device]") {
  const test::Outcome batched = under_dropin("wait_covers_held_launches", kHeldForGood);
  CHECK(batched.out == "not covered: 0\n");
  CHECK(in_graphs(batched) > 0);
}

TEST_CASE("waits for the device load modules only while a capture may be open") {
  CHECK(under_dropin("loads_around_captures").out ==
        "loads: 0\nloads: 1\na failed begin: 1\nloads: 0\n");
  CHECK(under_dropin("loads_after_a_call_of_a_later_driver").out == "loads: 1\n");
  // The control: without the drop-in, a capture may always be open.
  CHECK(run_subject({}, "loads_around_captures", {}).out.starts_with("loads: 1\n"));
}

TEST_CASE("a wait for the device returns the error of a held launch, once") {
  CHECK(under_dropin("held_launch_is_refused", kHeldForGood).out == "first: 701\nsecond: 0\n");
}
