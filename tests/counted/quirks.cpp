// Workarounds for a runtime's faults, on a host backend that claims to have them.
#include "support/catch.hpp"
#include "support/rig.hpp"

using namespace test;

TEST_CASE("the time between two streams is known while the first one's relay lags") {
  static const rill_backend host = table_of("host");
  static std::atomic<bool> relays_may_run = false;
  rill_backend table = host;
  table.name = "lagging";
  table.load = [](void* user, rill_driver_info* info) {
    host.load(user, info);
    info->quirks = RILL_QUIRK_EVENTS_READ_STREAM;
  };
  table.stream_create = [](void* context, int blocking, int priority, void** stream) {
    const int code = host.stream_create(context, blocking, priority, stream);
    const rill_callback hold = [](void*) { eventually([] { return relays_may_run.load(); }); };
    return code || priority >= 0 ? code : host.call(context, *stream, hold, nullptr);
  };
  REQUIRE(rill_backend_register(&table) == RILL_OK);
  const rill::Context context = rill::Context::open("lagging");
  const rill::Stream exported{context}, other{context};
  exported.native();
  rill::Event start{context, rill::Timing::on}, stop{context, rill::Timing::on};

  start.record(exported);
  other.wait(start);
  stop.record(other);
  stop.synchronize(kPatience);
  CHECK(!start.ready());
  CHECK(status_of([&] { rill::elapsed(start, stop); }) == RILL_OK);
  relays_may_run = true;
  start.synchronize(kPatience);
}
