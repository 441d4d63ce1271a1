// The wait for all of a device's work, raw work on streams that rill does not know too.
#include <thread>

#include "support/catch.hpp"
#include "support/waiting_kernel.hpp"

using namespace test;

TEST_CASE("frees and waits for the device do not hang behind a raw kernel that waits for the host",
          "[own-queues]") {
  SKIP_IF(on("hip") && driver_is("5.2"), "every wait for the device holds launches up there");
  const auto meanwhile = static_cast<Meanwhile>(GENERATE(range(0, kMeanwhiles)));
  CAPTURE(meanwhile);
  CHECK(gets_past_waiting_kernel(device(), meanwhile));
}

// On CUDA these are more waits than there are spare modules, and none finds the device idle.
TEST_CASE("each of many context waits covers raw work", "[own-queues]") {
  const Raw raw;
  void* const unknown = raw.stream();
  const bool has_deadline = GENERATE(false, true);
  for (int round = 0; round < 80; ++round) {
    const Gate gate;
    const Cell cell;
    raw.hold(unknown, gate);
    raw.append(unknown, cell.address(), 7);
    // The nap gives a wait that covers too little its chance to return.
    const std::jthread opener([&] { std::this_thread::sleep_for(2ms), gate.open(); });
    has_deadline ? device().synchronize(kPatience) : device().synchronize();
    CAPTURE(round);
    REQUIRE(cell.get() == 7);
  }
  raw.destroy_stream(unknown);
}

TEST_CASE("a context wait with no time at all succeeds on an idle device") {
  device().synchronize(kPatience);
  CHECK(eventually([] { return status_of([] { device().synchronize(0ms); }) == RILL_OK; }));
}
