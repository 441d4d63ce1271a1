// What may happen in a step.
#include <future>

#include "loop/rig.hpp"

using namespace test;

TEST_CASE_METHOD(LoopRig, "a step is captured, and runs with its own arguments and operations") {
  int calls = 0;
  for (int i = 1; i <= 6; ++i)
    step.run([&] {
      ++calls;
      append(i);
      if (i % 2) append(0);
      if (i == 1) CHECK(is_captured());
    });
  CHECK(result() == 102304506);
  CHECK(calls == 6);
  CHECK(step.info().graph_steps == 6);
  CHECK(step.info().instantiations == (on("hip") ? 6 : 2));
}

TEST_CASE_METHOD(LoopRig, "each call that a capture refuses sees the work so far") {
  const rill::CompletionQueue queue;
  const rill::Stream other{device()};
  int seen = 0;
  const std::function<void()> ways[] = {
      [&] { stream.synchronize(kPatience); },
      [&] { CHECK(eventually([&] { return stream.ready(); })); },
      [&] { stream.record().synchronize(kPatience); },
      [&] {
        CHECK(eventually(
            [event = std::make_shared<rill::Event>(stream.record())] { return event->ready(); }));
      },
      [&] {
        rill::wait_any({std::cref(static_cast<const rill::Event&>(stream.record()))}, kPatience);
      },
      [&] { device().synchronize(kPatience); },
      [&] { device().trim(kPatience); },
      [&] { stream.copy_blocking(seen, cell.span()); },
      [&] {
        stream.fill_blocking(rill::Buffer<int>{stream, 1}, 0);
      },
      [&] { queue.after(stream, [](const rill::Status&) {}), queue.synchronize(kPatience); },
      [&] {
        queue.after(stream.record(), [](const rill::Status&) {}), queue.synchronize(kPatience);
      },
      [&] { other.wait(stream), other.synchronize(kPatience); },
      [&] { device().null_stream().wait(stream), device().null_stream().synchronize(kPatience); },
      [&] { rill::Stream::borrow(device(), stream.native()).synchronize(kPatience); },
      [&] { rill::flush_step(), Raw().synchronize(stream.native()); },
      [&] {
        CHECK(stream.capture_status() == rill::CaptureStatus::none);
        Raw().synchronize(stream.native());
      }};
  for (size_t way = 0; way < std::size(ways); ++way) {
    CAPTURE(way);
    step.run([&] {
      set(stream, cell.address(), 1);
      ways[way]();
      CHECK(cell.get() == 1);
      append(2);
    });
    CHECK(result() == 12);
  }
  CHECK(step.info().graph_steps == std::size(ways));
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
  CHECK(step.info().graph_steps == 3);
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
  CHECK(step.info().graph_steps == 1);
}

TEST_CASE_METHOD(LoopRig, "an event does not wait for the rest of its step", "[own-queues]") {
  SKIP_IF(on("hip"), "HIP's events complete with the graph");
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

TEST_CASE_METHOD(LoopRig, "an exported stream takes its first block in a step") {
  stream.native();
  step.run([&] { append(1), stream.fill(stream.scratch(4).span<int>(), 0); });
  CHECK(result() == 1);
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
  run(on("hip") ? 5 : 300);
  CHECK(device().memory_usage().reserved == reserved);
  gate.open();
  run(on("hip") ? 0 : 300);  // on the host, a loop then keeps an event to limit its lead
  const std::string before = live_objects();
  run(on("hip") ? 100 : 5000);
  CHECK(live_objects() == before);
}

TEST_CASE_METHOD(LoopRig, "after an exception, what the body had submitted runs") {
  CHECK_THROWS_AS(step.run([&] { append(1), throw std::domain_error("on purpose"); }),
                  std::domain_error);
  step.run([&] {
    append(2);
    CHECK_FAILS(INVALID_ARGUMENT, stream.launch(loaded.measure, {1, 4096}, cell.address()));
    append(3);
  });
  CHECK(result() == 123);
  CHECK(rill_loop_run(
            step.handle(), [](void*) { return 7; }, nullptr) == RILL_ERROR_CALLBACK);
}

TEST_CASE_METHOD(LoopRig, "a step whose body threw is not replayed for its key") {
  CHECK_THROWS_AS(step.run(0, [&] { append(1), throw std::domain_error("on purpose"); }),
                  std::domain_error);
  for (int round = 0; round < 2; ++round) step.run(0, [&] { append(2), append(3); });
  CHECK(result() == 12323);
  CHECK(step.info().replays == (rill::is_checking() ? 0 : 1));
}

TEST_CASE_METHOD(LoopRig, "raw work on a lent or exported handle is part of the step") {
  const Raw raw;
  void* const kept = stream.lend().native();
  for (int round = 0; round < 2; ++round) {
    step.run([&] {
      raw.set(round ? kept : stream.lend().native(), cell.address(), 4);
      append(round);
    });
    CHECK(result() == 40 + round);
  }
  CHECK(step.info().graph_steps == 2);
}

TEST_CASE_METHOD(
    LoopRig, "a raw call that a graph cannot hold is a named error, and none of the step runs") {
  const Raw raw;
  const rill::Buffer<int> x{stream, 1};
  const bool copies = GENERATE(false, true);
  SKIP_IF(!copies && on("hip") && !hip_from("6.2"),
          "this HIP lets the call through or refuses it harmlessly");
  const auto kept = std::make_shared<int>();
  rill::Event event;
  const rill::Error error = error_of([&] {
    step.run([&] {
      append(9);
      stream.keep_alive(kept);
      event = stream.record();
      const int on_stack = 5;
      void* memory = nullptr;
      if (copies)
        raw.copy(stream.lend().native(), x.data(), &on_stack, sizeof on_stack);
      else
        CHECK(raw.attempt<&rill_backend::allocate>(RILL_MEMORY_DEVICE, 256, &memory) != 0);
      append(9);
    });
  });
  CAPTURE(error.what());
  CHECK(error.status() == RILL_ERROR_CAPTURE);
  CHECK(contains(error.what(), copies ? "ordinary memory" : "spoiled"));
  CHECK((contains(error.what(), "'solve'") && contains(error.what(), "flush_step")));
  event.synchronize(kPatience);
  step.run([&] { append(1); });
  CHECK(result() == 1);
  CHECK(kept.use_count() == 1);
}

TEST_CASE_METHOD(LoopRig, "a loop in a step or a capture joins it, and a capture in a step works") {
  rill::Loop inner{stream, rill::LoopMode::graph};
  step.run([&] {
    inner.run([&] { append(1); });
    inner.run(0, [&] { append(2); });
    step.run([&] { append(3); });
  });
  const rill::Graph graph = stream.capture([&] { inner.run(0, [&] { append(5); }); });
  step.run([&] {
    append(4);
    graph.launch(stream);
    stream.capture([&] { append(6); }).launch(stream);
  });
  CHECK(result() == 123456);
  CHECK(inner.info().graph_steps == 0);
}

TEST_CASE_METHOD(LoopRig, "other threads use a stream while its steps are captured") {
  step.run([&] { std::async(std::launch::async, [&] { set(stream, cell.address(), 0); }).get(); });
  std::atomic<bool> stop{false};
  const auto repeat = [&](auto action) {
    return std::async(std::launch::async, [&stop, action] {
      int count = 0;
      for (; !stop || count == 0; ++count) action(), std::this_thread::sleep_for(200us);
      return count;
    });
  };
  auto submitter =
      repeat([&] { affine(stream, cell.address(), 1, 1), stream.record().synchronize(kPatience); });
  auto poller = repeat([&] { static_cast<void>(stream.ready()), stream.synchronize(kPatience); });
  auto waiter = repeat([&] { device().synchronize(kPatience), static_cast<void>(stream.lend()); });
  const int steps = on("hip") ? 100 : 1000;
  const rill::Error error = error_of([&] {
    for (int i = 0; i < steps; ++i)
      step.run([&] { affine(stream, cell.address(), 1, 1), std::this_thread::yield(); });
  });
  stop = true;
  CHECK(error.what() == std::string_view("no error"));
  CHECK(poller.get() + waiter.get() > 0);
  const int submitted = submitter.get();
  CHECK(result() == steps + submitted);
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

// While a blocking stream captures, the driver refuses any use of the null stream. A context's
// first legacy stream needs one.
TEST_CASE("a legacy stream that is made in a blocking stream's step follows the null stream",
          "[own-queues]") {
  const rill::StreamRef null = device().null_stream();
  const rill::Stream blocking = rill::Stream::adopt(device(), Raw().stream(true));
  const Gate gate;
  const Cell cell;
  gate.hold(null);
  append(null, cell, 1);
  rill::Stream made;
  rill::Loop{blocking, rill::LoopMode::graph}.run(
      [&] { made = rill::Stream(device(), rill::Ordering::legacy); });
  append(made, cell, 2);
  CHECK(stays_pending(made.record()));
  gate.open();
  made.synchronize(kPatience);
  CHECK(cell.get() == 12);
}

TEST_CASE("a stream that is ordered with the null stream stays eager, and says so") {
  const rill::Stream legacy{device(), rill::Ordering::legacy};
  for (const rill::StreamRef stream :
       {rill::StreamRef(legacy), device().null_stream(), device().per_thread_stream()}) {
    const Cell cell;
    rill::Loop step{stream, rill::LoopMode::graph};
    step.run([&] { append(stream, cell, 1); });
    stream.synchronize(kPatience);
    CHECK(cell.get() == 1);
    CHECK(contains(step.info().reason, "null stream"));
  }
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
    late.run([&] { append(stream, cell, 3), stream = {}; });
    CHECK_FAILS(INVALID_STATE, late.run([] {}));
    gate.open();
    device().synchronize(kPatience);
    CHECK(cell.get() == 123);
  }
  CHECK(live_objects() == before);
}
