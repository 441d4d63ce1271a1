// What may happen in a step.
#include <rill/kernel.hpp>
#include <thread>

#include "loop/rig.hpp"

using namespace test;

TEST_CASE_METHOD(LoopRig, "each step runs with its own arguments, sizes and operations") {
  const rill::Buffer<int> measured{stream, 3};
  int calls = 0;
  for (int i = 0; i < 60; ++i) {
    const int digit = 1 + i % 3;
    const unsigned blocks = 1 + i % 2;
    const int got = run_alone([&] {
      ++calls;
      append(digit);
      if (i % 2) append(0);
      stream.launch(loaded.measure, {blocks, 2}, measured);
    });
    REQUIRE(got == (i % 2 ? 10 * digit : digit));
    REQUIRE(download(stream, measured)[0] == 2 * static_cast<int>(blocks));
  }
  CHECK(calls == 60);
  CHECK((step.info().graph_steps > 0) == loops_can_batch());
}

ISOLATED_WITH("each call that can observe a held launch has it sent", kHeldForGood) {
  LoopRig rig;
  const rill::Stream& stream = rig.stream;
  const rill::CompletionQueue queue;
  const rill::Stream other{device()};
  const auto nothing = [](const rill::Status&) {};
  const auto arrives = [&] { CHECK(eventually([&] { return rig.cell.get() == 1; })); };
  int seen = 0;
  const std::function<void()> ways[] = {
      [&] { stream.synchronize(kPatience); },
      [&] { CHECK(eventually([&] { return stream.ready(); })); },
      [&] { stream.record().synchronize(kPatience); },
      [&] {
        const rill::Event event = stream.record();
        CHECK(eventually([&] { return event.ready(); }));
      },
      [&] {
        const rill::Event event = stream.record();
        rill::wait_any({std::cref(event)}, kPatience);
      },
      [&] { device().synchronize(kPatience); },
      [&] { device().trim(kPatience); },
      [&] { stream.copy_blocking(seen, rig.cell.span()); },
      [&] {
        stream.fill_blocking(rill::Buffer<int>{stream, 1}, 0);
      },
      [&] {
        queue.after(stream, nothing);
        queue.synchronize(kPatience);
      },
      [&] {
        other.wait(stream);
        other.synchronize(kPatience);
      },
      [&] {
        device().null_stream().wait(stream);
        device().null_stream().synchronize(kPatience);
      },
      [&] { on_fresh_thread([&] { stream.synchronize(kPatience); }); },
      [&] { Raw().synchronize(stream.lend().native()); },
      [&] {
        rill::flush_step();
        arrives();
      },
      [&] { Raw().synchronize(stream.native()); }};
  if (loops_can_batch()) {
    rig.run_until_batched(1, [&] { rig.append(1); });
    rig.run_alone([&] {  // the control
      rig.append(1);
      std::this_thread::sleep_for(20ms);
      CHECK(rig.cell.get() == 0);
    });
  }
  for (size_t way = 0; way < std::size(ways); ++way) {
    CAPTURE(way);
    CHECK(rig.run_alone([&] {
      rig.append(1);
      ways[way]();
      CHECK(rig.cell.get() == 1);
      rig.append(2);
    }) == 12);
  }
}

TEST_CASE_METHOD(LoopRig, "a body can spin on memory that its own kernel writes") {
  run_until_batched(12, [&] {
    append(1);
    REQUIRE(eventually([&] { return cell.get() == 1; }));
    append(2);
  });
}

TEST_CASE_METHOD(LoopRig, "what follows a wait in the middle of a step is batched again") {
  int seen = 0;
  run_until_batched(1234, [&] {
    append(1);
    append(2);
    stream.copy_blocking(seen, cell.span());
    REQUIRE(seen == 12);
    append(3);
    append(4);
  });
}

TEST_CASE("rill's own markers do not divide a step") {
  SKIP_IF_LOOPS_CANNOT_BATCH();
  CHECK_CHILD("child: markers", {kHeldForGood});
}

TEST_CASE("child: markers", "[.]") {
  LoopRig rig;
  const auto body = [&] {
    for (int i = 0; i < 5; ++i) affine(rig.stream, rig.cell.address(), 1, 1);
  };
  rig.run_until_batched(5, body);
  const rill::LoopInfo before = rig.step.info();
  // A marker after any of the first four launches would make a sequence that has no graph yet.
  for (int i = 0; i < 1000; ++i) REQUIRE(rig.run_alone(body) == 5);
  CHECK(rig.step.info().graph_launches == before.graph_launches + 5000);
  CHECK(rig.step.info().instantiations == before.instantiations);
}

TEST_CASE("the closures of the host's for_each do not divide a step, and are all destroyed") {
  SKIP_IF(!on("host"), "a GPU's for_each keeps no closure");
  CHECK_CHILD("child: closures", {kHeldForGood});
}

TEST_CASE("child: closures", "[.]") {
  LoopRig rig;
  const auto kept = std::make_shared<int>();
  const auto launch = [&] {
    rill::for_each(rig.stream, 1, [kept, cell = rig.cell.span()](size_t) { ++cell[0]; });
  };
  rig.run_until_batched(5, [&] {
    for (int i = 0; i < 5; ++i) launch();
  });
  // Were each launch a batch of its own, this shorter step would find its graph already made.
  const uint64_t before = rig.step.info().instantiations;
  rig.run_until_batched(3, [&] {
    for (int i = 0; i < 3; ++i) launch();
  });
  CHECK(rig.step.info().instantiations == before + 1);
  CHECK(kept.use_count() == 1);
}

TEST_CASE_METHOD(LoopRig, "a step waits for outside events and for its forks' earlier work",
                 "[own-queues]") {
  const rill::Stream other{device()};
  const int way = GENERATE(0, 1, 2);
  for (int round = 0; round < 3; ++round) {
    const Gate gate;
    gate.hold(other);
    set(other, cell.address(), 1);
    step.run([&] {
      if (way == 1) set(stream, Cell().address(), 0);
      if (way == 2) other.wait(stream);
      stream.wait(other);
      append(2);
    });
    CHECK(stays_pending(stream.record()));
    gate.open();
    CHECK(result() == 12);
  }
}

TEST_CASE_METHOD(LoopRig, "an event and an unjoined fork can be used after the step") {
  const rill::Stream fork{device()};
  const Gate gate;
  rill::Event event;
  step.run([&] {
    gate.hold(stream);
    append(1);
    fork.wait(stream);
    test::append(fork, cell, 2);
    event = fork.record();
  });
  test::append(fork, cell, 3);
  CHECK(stays_pending(event));
  CHECK(!fork.ready());
  gate.open();
  event.synchronize(kPatience);
  CHECK(cell.get() >= 12);
  fork.synchronize(kPatience);
  CHECK(cell.get() == 123);
}

TEST_CASE_METHOD(LoopRig, "an event does not wait for the rest of its step", "[own-queues]") {
  for (int round = 0; round < 2; ++round) {
    const Gate gate;
    rill::Event event;
    step.run([&] {
      set(stream, cell.address(), 1);
      event = stream.record();
      gate.hold(stream);
      append(2);
    });
    event.synchronize(5s);
    CHECK(cell.get() == 1);
    gate.open();
    CHECK(result() == 12);
  }
}

TEST_CASE_METHOD(LoopRig, "a fork that is not joined does not hold up later steps",
                 "[own-queues]") {
  const rill::Stream fork{device()};
  const Gate gate;
  step.run([&] {
    append(1);
    fork.wait(stream);
    gate.hold(fork);
  });
  step.run([&] { append(2); });
  CHECK(result() == 12);
  CHECK(!gate.timed_out());
}

TEST_CASE_METHOD(LoopRig, "after an exception, what the body had submitted runs") {
  run_until_batched(1, [&] { append(1); });
  const auto throws = [&] {
    append(2);
    void* graph = nullptr;
    CHECK(Raw().attempt<&rill_backend::capture_end>(stream.lend().native(), &graph) != 0);
    throw std::domain_error("on purpose");
  };
  CHECK_THROWS_AS(step.run(throws), std::domain_error);
  CHECK_THROWS_AS(step.run(0, throws), std::domain_error);
  CHECK(result() == 122);
  CHECK(rill_loop_run(
            step.handle(), [](void*) { return 7; }, nullptr) == RILL_ERROR_CALLBACK);
}

TEST_CASE_METHOD(LoopRig, "a bad launch fails in its own call, though its like was batched") {
  const rill::Buffer<int> sizes{stream, 3};
  const auto measure = [&](rill::LaunchConfig shape) {
    stream.launch(loaded.measure, shape, sizes);
  };
  run_until_batched(1, [&] {
    measure({1, 1});
    append(1);
  });
  CHECK(run_alone([&] {
          append(2);
          CHECK_FAILS(INVALID_ARGUMENT, measure({1, 4096}));
          if (on("cuda")) CHECK_FAILS(INVALID_ARGUMENT, measure({{1, 70'000}, 1}));
          append(3);
        }) == 23);
}

TEST_CASE_METHOD(LoopRig, "raw work on a lent or exported handle keeps its place in the step") {
  const Raw raw;
  const auto body = [&](void* native) {
    affine(stream, cell.address(), 1, 9);
    void* memory = raw.make<&rill_backend::allocate>(RILL_MEMORY_DEVICE, 256);
    raw.set(native ? native : stream.lend().native(), cell.address(), 4);
    append(1);
    return memory;
  };
  std::vector<void*> allocated;
  for (int round = 0; round < 10; ++round)
    CHECK(run_alone([&] { allocated.push_back(body(nullptr)); }) == 41);
  CHECK((step.info().graph_steps > 0) == loops_can_batch());
  void* const exported = stream.native();
  for (int round = 0; round < 10; ++round)
    CHECK(run_alone([&] { allocated.push_back(body(exported)); }) == 41);
  for (void* memory : allocated) raw.call<&rill_backend::deallocate>(RILL_MEMORY_DEVICE, memory);
}

TEST_CASE_METHOD(LoopRig, "loops, captures and graphs can be used in each other") {
  rill::Loop inner{stream, rill::LoopMode::graph};
  const rill::Graph graph = stream.capture([&] { inner.run(0, [&] { append(5); }); });
  for (int round = 0; round < 10; ++round)
    CHECK(run_alone([&] {
            inner.run([&] { append(1); });
            inner.run(0, [&] { append(2); });
            step.run([&] { append(3); });
            append(4);
            graph.launch(stream);
            append(6);
            const rill::Graph made = stream.capture([&] { append(8); });
            append(7);
            made.launch(stream);
          }) == 12345678);
}

TEST_CASE_METHOD(LoopRig, "a step can use an event that other code recorded on its stream") {
  const int way = GENERATE(0, 1, 2);
  const rill::Stream other{device()};
  const Gate gate;
  gate.hold(stream);
  append(1);
  rill::Event event{device()};
  Raw().record(event.native(), stream.native());
  step.run([&] {
    append(2);
    if (way == 0) CHECK(!event.ready());
    if (way == 1) other.wait(event);
    if (way == 2) stream.wait(event);
    append(3);
  });
  gate.open();
  CHECK(result() == 123);
}

TEST_CASE("a loop may go before its work, and after its stream") {
  const std::string before = live_objects();
  {
    const Gate gate;
    const Cell cell;
    rill::Stream stream{device()};
    rill::Loop late{stream, rill::LoopMode::graph};
    gate.hold(stream);
    rill::Loop{stream, rill::LoopMode::graph}.run([&] { append(stream, cell, 1); });
    late.run(0, [&] { append(stream, cell, 2); });
    late.run([&] {
      append(stream, cell, 3);
      stream = {};
    });
    CHECK_FAILS(INVALID_STATE, late.run([] {}));
    gate.open();
    device().synchronize(kPatience);
    CHECK(cell.get() == 123);
  }
  CHECK(live_objects() == before);
}

TEST_CASE_METHOD(LoopRig, "a body may replace its own loop") {
  const rill::LoopMode mode = GENERATE(rill::LoopMode::automatic, rill::LoopMode::graph);
  for (int digit = 1; digit <= 3; ++digit)
    step.run([&] {
      append(digit);
      step = rill::Loop(stream, mode);
      append(digit);
    });
  CHECK(result() == 112233);
  CHECK(step.info().steps == 0);
}

TEST_CASE_METHOD(LoopRig, "the limit on the host's lead hangs no loop whose stream waits for it") {
  SKIP_IF(!on("host"), "elsewhere the driver's queue is the limit");
  const Gate gate;
  gate.hold(stream);
  const bool has_work = GENERATE(false, true);
  for (int i = 0; i < 1100; ++i)
    step.run([&] {
      if (has_work) set(stream, cell.address(), i);
    });
  gate.open();
  CHECK(result() == (has_work ? 1099 : 0));
  CHECK_FALSE(gate.timed_out());
}

TEST_CASE_METHOD(LoopRig, "a loop of the null stream's runs its steps during a capture") {
  rill::Loop other{device().null_stream(), rill::LoopMode::eager};
  int calls = 0;
  const rill::Graph graph = stream.capture([&] {
    append(1);
    for (int i = 0; i < 1100; ++i) other.run([&] { ++calls; });
  });
  graph.launch(stream);
  CHECK(calls == 1100);
  CHECK(result() == 1);
}
