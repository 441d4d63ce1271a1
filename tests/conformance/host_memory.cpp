// Managed memory, and pinning memory that the program has.
#include <thread>

#include "support/catch.hpp"
#include "support/rig.hpp"

using namespace test;
using rill::Buffer;

TEST_CASE("the host and kernels share managed memory, whatever the hints") {
  const rill::Stream stream{device()};
  const Buffer<int> values{stream, 5000, rill::MemoryKind::managed};
  CHECK(device().memory_kind(values.data()) == rill::MemoryKind::managed);
  const auto advice = static_cast<rill::Advice>(GENERATE(range(0, 5)));
  std::fill_n(values.data(), values.size(), 3);
  rill::advise(device(), values, advice);
  rill::prefetch(stream, values);
  const rill::Graph graph = stream.capture([&] {
    rill::prefetch(stream, values);
    affine(stream, values.data(), 2, 1, 5000);
  });
  graph.launch(stream);
  rill::prefetch(stream, rill::unowned(values.data(), 100), rill::Location::host);
  stream.synchronize(kPatience);
  CHECK(std::count(values.data(), values.data() + values.size(), 7) == 5000);
}

TEST_CASE("a hint about memory that is not managed is a named error") {
  const rill::Stream stream{device()};
  const Buffer<int> on_device{device(), 1}, managed{device(), 1, rill::MemoryKind::managed};
  std::vector<int> ordinary(1);
  CHECK_FAILS(INVALID_ARGUMENT, rill::prefetch(stream, on_device));
  CHECK_FAILS(INVALID_ARGUMENT,
              rill::advise(device(), rill::unowned(ordinary), rill::Advice::none));
  CHECK_FAILS(INVALID_ARGUMENT, rill::advise(device(), managed, static_cast<rill::Advice>(9)));
}

TEST_CASE("memory is pinned for a scope, whose end waits for the work that uses it") {
  const Gate gate;
  const rill::Stream stream{device()};
  const Buffer<int> buffer{device(), 100'000};
  std::vector<int> values = ramp(buffer.size());
  if (on("hip") && driver_is("5")) {
    CHECK_FAILS(UNSUPPORTED, rill::PinScope(device(), values));
    return;
  }
  device().trim(kPatience);
  std::jthread opener;
  {
    const rill::PinScope pinned{device(), values};
    CHECK(device().memory_kind(values.data()) == rill::MemoryKind::pinned);
    CHECK(contains(error_of([&] { rill::PinScope(device(), values); }).what(), "pinned already"));
    CHECK_FAILS(INVALID_ARGUMENT, rill::PinScope(device(), buffer.data(), 1));
    gate.hold(stream);
    stream.copy(buffer, rill::unowned(values));
    CHECK(device().statistics().staging.reserved == 0);
    opener = std::jthread([&, held = stream.record()] { stays_pending(held), gate.open(); });
  }
  std::ranges::fill(values, 0);
  CHECK(device().memory_kind(values.data()) == rill::MemoryKind::ordinary);
  CHECK(download(stream, buffer) == ramp(buffer.size()));
}

TEST_CASE("neither an interrupt nor a failed hook ends the wait of a pin scope's end") {
  SKIP_IF(on("hip") && driver_is("5"), "pinning needs HIP 6");
  const Gate gate;
  const rill::Stream stream{device()};
  std::vector<int> values(1000);
  std::optional<rill::PinScope> pinned(std::in_place, device(), values);
  gate.hold(stream);
  int calls = 0;
  {
    rill::ProgressHook failing;
    if (GENERATE(false, true))
      failing = rill::ProgressHook{device(), [] { throw std::runtime_error("no progress"); }};
    const rill::ProgressHook opener{
        device(), [&] {
          std::this_thread::sleep_for(1ms);  // the interrupt is due once a millisecond
          if (++calls == 5) gate.open();
        }};
    const rill::InterruptScope interrupt{[] { return true; }};
    pinned.reset();
  }
  CHECK(calls >= 5);
  gate.open();
  stream.synchronize(kPatience);
}
