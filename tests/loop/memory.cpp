// Memory in steps: what a step takes, releases and leaves behind.
#include "loop/rig.hpp"

using namespace test;

TEST_CASE_METHOD(LoopRig, "scratch and buffers cross a step's start and end") {
  const rill::Scratch before = stream.scratch(sizeof(int));
  rill::Scratch after;
  rill::Buffer<int> outlives;
  set(stream, before.data<int>(), 3);
  step.run([&] {
    after = stream.scratch(sizeof(int));
    outlives = rill::Buffer<int>{stream, 1};
    stream.copy(after.span<int>(), before.span<int>());
    stream.copy(outlives, after.span<int>());
  });
  step = {};
  affine(stream, after.data<int>(), 2, 0);
  CHECK(download(stream, after.span<int>())[0] == 6);
  CHECK(download(stream, outlives)[0] == 3);
}

TEST_CASE_METHOD(LoopRig, "what a step releases waits for the step's work", "[own-queues]") {
  const Gate gate;
  const rill::Stream other{device()};
  const auto kept = std::make_shared<int>();
  const int *temporary = nullptr, *dropped = nullptr;
  step.run([&] {
    gate.hold(stream);
    const rill::Buffer<int> own{stream, 1000}, anyones{device(), 1000};
    temporary = own.data(), dropped = anyones.data();
    stream.keep_alive(kept);
  });
  other.synchronize(kPatience);
  CHECK(rill::Buffer<int>{other, 1000}.data() != temporary);
  CHECK(rill::Buffer<int>{device(), 1000}.data() != dropped);
  CHECK(kept.use_count() == 2);
  gate.open();
  stream.synchronize(kPatience);
  CHECK(kept.use_count() == 1);
}

TEST_CASE_METHOD(LoopRig, "memory is flat with the host far ahead") {
  const auto run = [&](int steps) {
    for (int i = 0; i < steps; ++i)
      step.run([&] {
        const rill::Scratch scratch = stream.scratch(8 << 20);
        const rill::Buffer<int> temporary{stream, 1 << 20};
        stream.launch(loaded.affine, {1, 1}, scratch, 1, 0, i);
        stream.launch(loaded.affine, {1, 1}, temporary, 1, 0, i);
      });
  };
  run(3);
  const Gate gate;
  gate.hold(stream);
  const size_t reserved = device().memory_usage().reserved;
  run(on("host") ? 300 : 5);
  CHECK(device().memory_usage().reserved == reserved);
  gate.open();
  run(on("host") ? 300 : 0);  // on the host, a loop then keeps an event to limit its lead
  const std::string before = live_objects();
  run(on("hip") ? 100 : 5000);
  CHECK(live_objects() == before);
}

TEST_CASE_METHOD(LoopRig, "a step follows host memory that is pinned again at the same address") {
  SKIP_IF(on("hip") && driver_is("5"), "this HIP cannot pin over the software HSA layer");
  std::vector<int> values(1024);
  const rill::Buffer<int> x{stream, values.size()};
  for (int round = 0; round < 10; ++round) {
    const rill::PinScope pinned(device(), values);
    step.run(0, [&] {
      stream.fill(x, round);
      affine(stream, x.data(), 2, 1);
      stream.copy(rill::unowned(values), x);
    });
    stream.synchronize(kPatience);
    CHECK(values[0] == 2 * round + 1);
  }
}

TEST_CASE_METHOD(LoopRig, "an event that outlives its step keeps none of the step's memory") {
  std::vector<rill::Event> events;
  const auto run = [&] {
    for (int i = 0; i < 20; ++i)
      run_alone([&] {
        stream.launch(loaded.affine, {1, 1}, stream.scratch(4 << 20), 1, 0, 0);
        events.push_back(stream.record());
      });
    return device().memory_usage().reserved;
  };
  const size_t first = run();
  CHECK(run() == first);
}

TEST_CASE("scratch that is released between two launches does not cut their batch") {
  SKIP_IF_LOOPS_CANNOT_BATCH();
  CHECK_CHILD("child: released scratch", {kHeldForGood});
}

TEST_CASE_METHOD(LoopRig, "child: released scratch", "[.]") {
  const auto body = [&] {
    for (int digit = 1; digit <= 4; ++digit) {
      const rill::Scratch scratch = stream.scratch(1024);
      append(digit);
    }
    // What comes after a release, with no scratch of its own, is what would place a marker.
    append(5);
  };
  run_until_batched(12345, body);
  CHECK(step.info().instantiations == 1);
}
