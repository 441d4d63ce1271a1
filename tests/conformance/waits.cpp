#include <sys/resource.h>

#include <thread>

#include "support/catch.hpp"
#include "support/raw.hpp"

using namespace test;

TEST_CASE("every wait keeps its deadline, names the stream, and serves the hooks", "[own-queues]") {
  SKIP_IF(under_compute_sanitizer(), "the tool makes this wait for the held stream");
  const auto policy = GENERATE(rill::WaitPolicy::adaptive, rill::WaitPolicy::spin,
                               rill::WaitPolicy::yield, rill::WaitPolicy::sleep);
  const rill::Stream stream{device(), "halo"};
  const rill::Buffer<int> buffer{device(), 1};
  const rill::CompletionQueue queue;
  std::vector<int> values(1);
  const std::function<void(rill::Wait)> waits[] = {
      [&](rill::Wait wait) { stream.synchronize(wait); },
      [&](rill::Wait wait) { stream.record().synchronize(wait); },
      [&](rill::Wait wait) { device().synchronize(wait); },
      [&](rill::Wait wait) { stream.copy_blocking(values, buffer, wait); },
      [&](rill::Wait wait) { stream.copy_blocking(buffer, values, wait); },
      [&](rill::Wait wait) { stream.fill_blocking(buffer, 1, wait); },
      [&](rill::Wait wait) {
        queue.after(stream, [](const rill::Status&) {}), queue.synchronize(wait);
      },
      [&](rill::Wait wait) {
        const rill::Event event = stream.record();
        rill::wait_any({event}, wait);
      },
  };
  for (const auto& wait : waits) {
    INFO("wait " << &wait - waits);
    const Gate gate;
    gate.hold(stream);
    for (const rill::Wait limit :
         {rill::Wait(0s, policy), rill::Wait(std::chrono::steady_clock::now() + 1ms, policy)}) {
      const rill::Error error = error_of([&] { wait(limit); });
      CHECK(error.status() == RILL_ERROR_TIMEOUT);
      CHECK(contains(error.what(), "stream 'halo'"));
    }
    const rill::ProgressHook hook(device(), [&, calls = 0]() mutable {
      if (++calls == 3) gate.open();
    });
    wait({std::chrono::hours::max(), policy});
    CHECK(!gate.timed_out());
  }
}

TEST_CASE("a hook may wait in rill, is not re-entered, and is not called once destroyed",
          "[own-queues]") {
  const rill::Stream stream{device()}, other{device()};
  const Gate gate, later;
  const Cell cell;
  int depth = 0, deepest = 0;
  gate.hold(stream);
  {
    const rill::ProgressHook hook(device(), [&] {
      deepest = std::max(deepest, ++depth);
      set(other, cell.address(), 1);
      other.synchronize(kPatience);
      gate.open();
      --depth;
    });
    stream.synchronize(kPatience);
  }
  CHECK(deepest == 1);
  deepest = 0;
  later.hold(stream);
  CHECK(stays_pending(stream.record()));
  CHECK(deepest == 0);
}

TEST_CASE("a hook that throws ends every wait with its text, until it is destroyed") {
  const auto background = GENERATE(rill::Background::off, rill::Background::on);
  const ReportedErrors quiet;
  const rill::Stream stream{device()};
  const Gate gate;
  std::atomic<int> calls = 0;
  gate.hold(stream);
  rill::ProgressHook hook(
      device(), [&] { ++calls, throw std::runtime_error("a peer is lost: 100%s"); }, background);
  if (background == rill::Background::on) REQUIRE(eventually([&] { return calls > 0; }));
  for (int wait = 0; wait < 2; ++wait) {
    const rill::Error error = error_of([&] { stream.synchronize(kPatience); });
    CHECK(error.status() == RILL_ERROR_CALLBACK);
    CHECK(contains(error.what(), "a peer is lost: 100%s"));
  }
  CHECK(calls == 1);
  hook = {};
  gate.open();
  stream.synchronize(kPatience);
}

TEST_CASE("a background hook is served while a raw call blocks") {
  const Raw raw;
  const rill::Stream stream{device()};
  void* memory = raw.make<&rill_backend::allocate>(RILL_MEMORY_DEVICE, 1 << 20);
  const Gate gate;
  std::atomic<bool> blocking = false;
  const rill::ProgressHook hook(
      device(),
      [&] {
        if (blocking && gate.reached()) gate.open();
      },
      rill::Background::on);
  gate.hold(stream);
  blocking = true;
  raw.call<&rill_backend::deallocate>(RILL_MEMORY_DEVICE, memory);
  raw.synchronize(stream.native());
  CHECK(!gate.timed_out());
}

TEST_CASE(
    "a free that waits for a stream rill does not know keeps the deadline and serves the hooks",
    "[own-queues]") {
  const Raw raw;
  device().trim(kPatience);
  void* unknown = raw.stream();
  const Gate gate;
  std::atomic<bool> may_open = false;
  const rill::ProgressHook hook(device(), [&] {
    if (may_open) gate.open();
  });
  rill::Buffer<int> first{device(), 4 << 20}, second{device(), 8 << 20};  // a slab each
  raw.hold(unknown, gate);
  REQUIRE(eventually([&] { return gate.reached(); }));

  CHECK_FAILS(TIMEOUT, device().synchronize(20ms));
  first = {};
  const rill::Error error = error_of([] { device().trim(20ms); });
  CHECK(contains(error.what(), "still waiting for every kernel"));
  second = {};
  may_open = true;
  device().trim(kPatience);
  CHECK(!gate.timed_out());
  raw.synchronize(unknown);
  raw.destroy_stream(unknown);
}

// Counts wake-ups rather than time: at under 25 us each, 1,000 of them are 5% of a core.
TEST_CASE("a wait of 500 ms sleeps") {
  const rill::Stream stream{device()};
  const Gate gate;
  gate.hold(stream);
  const auto sleeps = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nvcsw;
  };
  size_t polls = 0;
  const rill::ProgressHook hook(device(), [&] { ++polls; });
  const long before = sleeps();
  CHECK_FAILS(TIMEOUT, stream.synchronize({500ms, rill::WaitPolicy::sleep}));
  CHECK(polls < 1000);
  CHECK(sleeps() - before >= static_cast<long>(polls) / 2);
}

TEST_CASE("every wait covers work through a handle that a borrower has kept") {
  const Raw raw;
  const rill::Stream own{device()}, other{device()};
  const rill::StreamRef stream =
      GENERATE(false, true) ? rill::StreamRef(own) : device().null_stream();
  const rill::CompletionQueue queue;
  const rill::Buffer<int> buffer{device(), 1};
  void* const kept = stream.lend().native();
  const std::function<void()> waits[] = {
      [&] { stream.synchronize(5ms); },
      [&] { device().synchronize(5ms); },
      [&] { queue.after(stream, [](const rill::Status&) {}), queue.synchronize(5ms); },
      [&] { stream.copy_blocking(buffer, std::vector<int>(1), 5ms); },
  };
  for (const auto& wait : waits) {
    INFO("wait " << &wait - waits);
    const Gate gate;
    device().synchronize(kPatience);
    gate.hold(other);
    rill::Event held = other.record();
    raw.wait(kept, held.native());
    raw.set(kept, buffer.data(), 1);
    CHECK(!stream.ready());
    CHECK_FAILS(TIMEOUT, wait());
  }
  queue.synchronize(kPatience);
}

TEST_CASE("an idle stream is ready, however many threads ask or wait") {
  const rill::Stream stream{device()};
  stream.native();
  stream.synchronize(kPatience);
  REQUIRE(eventually([&] { return stream.ready(); }));
  std::atomic<int> refusals = 0;
  const auto ask = [&] {
    for (int i = 0; i < 3000; ++i) refusals += !stream.ready();
  };
  {
    // On a GPU, the marker of a wait is work that takes a moment.
    const std::jthread asker(ask), waiter([&] {
      for (int i = 0; i < 3000 && on("host"); ++i) stream.synchronize(kPatience);
    });
    ask();
  }
  CHECK(refusals == 0);
}

TEST_CASE("an interrupt ends any wait of its own thread, and the work goes on", "[own-queues]") {
  SKIP_IF(under_compute_sanitizer(), "the tool makes this wait for the held stream");
  const rill::Stream stream{device()};
  const rill::Buffer<int> buffer{device(), 1};
  const rill::CompletionQueue queue;
  const Gate gate;
  const Cell cell;
  gate.hold(stream);
  set(stream, cell.address(), 1);
  queue.after(stream, [](const rill::Status&) {});
  int calls = 0;
  {
    const rill::InterruptScope outer([]() -> bool { throw std::runtime_error("pressed"); });
    {
      const rill::InterruptScope scope([&] { return !stream.ready() && ++calls % 3 == 0; });
      CHECK_FAILS(INTERRUPTED, stream.synchronize());
      CHECK_FAILS(INTERRUPTED, stream.record().synchronize(rill::WaitPolicy::spin));
      CHECK_FAILS(INTERRUPTED, device().synchronize());
      CHECK_FAILS(INTERRUPTED, queue.synchronize());
      CHECK_FAILS(INTERRUPTED, download(stream, buffer));
      on_fresh_thread([&] { CHECK_FAILS(TIMEOUT, stream.synchronize(5ms)); });
      CHECK(calls == 15);
    }
    ReportedErrors errors;
    CHECK_FAILS(INTERRUPTED, stream.synchronize());
    CHECK(errors.messages() == std::vector<std::string>{"an interrupt threw: pressed"});
  }
  CHECK_FAILS(TIMEOUT, stream.synchronize(5ms));
  gate.open();
  queue.synchronize(kPatience);
  CHECK(cell.get() == 1);
}
