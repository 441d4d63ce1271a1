// Whichever call learns that a stream has passed a point retires all that waited for it.
#include <future>

#include "support/catch.hpp"
#include "support/raw.hpp"

using namespace test;

namespace {

/// The state of one loop. Each copy of `token` is an object or a closure that rill still holds.
struct Loop {
  rill::Stream stream{device()}, other{device()};
  rill::Buffer<int> buffer{device(), 16};
  rill::CompletionQueue queue, background{rill::Background::on};
  rill::Graph graph = stream.capture([&] { stream.fill(buffer, 1); });
  Cell progress;
  std::shared_ptr<int> token = std::make_shared<int>();
  int step = 0;

  long held() const { return token.use_count() - 1; }
  rill::Graph capture_closure() {
    return stream.capture([&] {
      stream.fill(stream.scratch(1 << 20).span<int>().subspan(0, 1), 1);
      stream.call([token = token] {});
    });
  }
  /// Lets the device catch up, which rill does not learn.
  void watch_progress() const {
    if (!eventually([&] { return progress.get() == step; })) throw std::runtime_error("stuck");
  }
};

struct Thing {
  const char* name;
  void (*submit)(Loop&);
};

const Thing kThings[] = {
    {"markers", [](Loop& loop) { loop.graph.launch(loop.stream); }},
    {"blocks",
     [](Loop& loop) {
       const size_t bytes = (256 << 10) + loop.step % 7 * (64 << 10);
       loop.stream.fill(loop.stream.scratch(bytes).span<int>().subspan(0, 1), 1);
     }},
    {"blocks of two streams",
     [](Loop& loop) {
       const rill::Scratch scratch = loop.stream.scratch(512 << 10);
       scratch.use_on(loop.other);
       loop.other.fill(scratch.span<int>().subspan(0, 1), 1);
       loop.stream.wait(loop.other);
     }},
    {"kept objects", [](Loop& loop) { loop.stream.keep_alive(loop.token); }},
    {"closures", [](Loop& loop) { loop.stream.call([token = loop.token] {}); }},
    {"destroyed graphs", [](Loop& loop) { loop.capture_closure().launch(loop.stream); }},
    {"replaced graphs",
     [](Loop& loop) {
       loop.graph.update(loop.capture_closure());
       loop.graph.launch(loop.stream);
       loop.graph.update(loop.stream.capture([&] { loop.stream.fill(loop.buffer, 1); }));
     }},
    {"kept objects of destroyed streams",
     [](Loop& loop) {
       const rill::Stream passing{device()};
       passing.keep_alive(loop.token);
       loop.stream.wait(passing);
     }},
};

struct Way {
  const char* name;
  void (*learn)(Loop&);
  bool covers = true;  // so nothing of the program's may be held once it returns
  bool asks = covers;  // the stream itself, so its markers and blocks are retired at once too
};

void nothing(const rill::Status&) {}

const Way kWays[] = {
    {"a stream's wait", [](Loop& loop) { loop.stream.synchronize(kPatience); }},
    {"an event's wait", [](Loop& loop) { loop.stream.record().synchronize(kPatience); }},
    {"an exported event's wait",
     [](Loop& loop) {
       rill::Event event{device()};
       event.native();
       event.record(loop.stream);
       event.synchronize(kPatience);
     }},
    {"a wait for any",
     [](Loop& loop) {
       const rill::Event event = loop.stream.record();
       rill::wait_any({event}, kPatience);
     }},
    {"the context's wait", [](Loop&) { device().synchronize(kPatience); }},
    {"a blocking copy", [](Loop& loop) { download(loop.stream, loop.buffer); }},
    {"polling the stream", [](Loop& loop) { eventually([&] { return loop.stream.ready(); }); }},
    {"polling an event",
     [](Loop& loop) {
       const rill::Event event = loop.stream.record();
       eventually([&] { return event.ready(); });
     }},
    {"polling a queue",
     [](Loop& loop) {
       loop.queue.after(loop.stream, nothing);
       eventually([&] { return !loop.queue.poll(); });
     }},
    {"a queue's wait",
     [](Loop& loop) {
       loop.queue.after(loop.stream.record(), nothing);
       loop.queue.synchronize(kPatience);
     }},
    {"a background queue",
     [](Loop& loop) {
       loop.background.after(loop.stream, nothing);
       eventually([&] { return loop.background.pending() == 0; });
     }},
    {"another stream's wait",
     [](Loop& loop) {
       loop.other.wait(loop.stream);
       loop.other.synchronize(kPatience);
     },
     true, false},
    {"never asking", [](Loop& loop) { loop.watch_progress(); }, false},
};

/// A kept object whose destructor runs `action`.
std::shared_ptr<void> on_release(const std::function<void()>& action) {
  return {nullptr, [action](void*) { action(); }};
}

}  // namespace

TEST_CASE("all that rill holds stays flat, however the program learns of its work") {
  // A leak of one thing a step is well beyond these.
  constexpr int kSteps = 250, kLingering = 70;
  for (const Thing& thing : kThings) {
    for (const Way& way : kWays) {
      CAPTURE(thing.name, way.name);
      device().trim(kPatience);
      device().synchronize(kPatience);  // which takes events for streams that other tests left
      const rill::Statistics before = device().statistics();
      Loop loop;
      long most_held = 0;
      // The simulated HIP device is slow, and where the stream is asked, one step shows a leak.
      const int steps = on("hip") && way.asks ? 20 : kSteps;
      for (loop.step = 1; loop.step <= steps; ++loop.step) {
        thing.submit(loop);
        set(loop.stream, loop.progress.address(), loop.step);
        way.learn(loop);
        most_held = std::max(most_held, loop.held());
      }
      const rill::Statistics after = device().statistics();  // which counts pooled events too
      CHECK(most_held <= (way.covers ? 0 : kLingering));
      CHECK(after.events - before.events <=
            (way.asks ? 12U : 2U * kLingering) + 2 * before.streams);
      CHECK(after.scratch.reserved - before.scratch.reserved <=
            (16U + (way.asks ? 0 : kLingering)) << 20);  // a slab, and 1 MiB for each thing
      CHECK(after.streams - before.streams <= 8);
    }
  }
}

TEST_CASE("large kept objects do not linger, even on streams that get no more work") {
  std::vector<rill::Stream> streams;
  while (streams.size() < 40) streams.emplace_back(device());
  const auto token = std::make_shared<int>();
  const bool in_turn = GENERATE(false, true);
  long most_held = 0;
  for (int step = 1; step <= 40; ++step) {
    const rill::StreamRef stream = streams[in_turn ? step - 1 : 0];
    const Cell progress;
    stream.keep_alive(std::pair(token, std::vector<char>(32 << 20, 1)));  // takes over 1 ms
    set(stream, progress.address(), step);
    REQUIRE(eventually([&] { return progress.get() == step; }));
    most_held = std::max(most_held, token.use_count() - 1);
  }
  CHECK(most_held <= 6);
}

TEST_CASE("a closure is gone with its graph, whether the wait came before or after") {
  const auto ordering = GENERATE(rill::Ordering::legacy_except_raw_calls, rill::Ordering::vendor);
  const rill::Stream first{device(), ordering}, second{device()}, third{device()};
  const auto token = std::make_shared<int>();
  const auto capture = [&] { return second.capture([&] { second.call([token] {}); }); };
  const Gate gate;
  SECTION("before") {
    const rill::Graph graph = capture();
    graph.launch(second);
    second.synchronize(kPatience);
    CHECK(token.use_count() == 2);
  }
  SECTION("after, with a clone that ran on a stream two waits away") {
    gate.hold(first);
    {
      const rill::Graph graph = capture();
      graph.clone().launch(first);
      second.wait(first);
      third.wait(second);
      graph.launch(third);
    }
    gate.open();
    third.synchronize(kPatience);
  }
  SECTION("after, through the null stream's order") {
    capture().launch(first);
    device().null_stream().synchronize(kPatience);
    CHECK(token.use_count() == 1);
    capture().launch(device().null_stream());
    set(first, Cell().address(), 1);
    first.synchronize(kPatience);
  }
  CHECK(token.use_count() == 1);
}

TEST_CASE("a wait for an exported event covers the streams that its stream waited for") {
  const rill::Stream stream{device()}, other{device()};
  const auto token = std::make_shared<int>();
  rill::Event event{device()};
  event.native();
  // rill places a marker unasked only once a millisecond, so most of these rounds get none.
  for (int round = 0; round < 20; ++round) {
    other.keep_alive(token);
    stream.wait(other);
    event.record(stream);
    event.synchronize(kPatience);
    REQUIRE(token.use_count() == 1);
  }
}

TEST_CASE("the end of a destroyed stream does not wait for other streams") {
  const bool adopted = GENERATE(false, true);
  device().trim(kPatience);
  // One of these shares the destroyed stream's hardware queue.
  std::vector<rill::Stream> others;
  rill::Stream ending =
      adopted ? rill::Stream::adopt(device(), Raw().stream()) : rill::Stream(device());
  while (others.size() < (on("hip") ? 16U : 1U)) others.emplace_back(device());
  const Gate own, theirs;
  own.hold(ending);
  rill::Event last = ending.record();
  ending = {};
  const size_t streams = device().statistics().streams;
  for (const rill::Stream& other : others) theirs.hold(other);
  own.open();
  last.synchronize(kPatience);
  last = {};
  CHECK(eventually([&] { return device().statistics().streams < streams; }));

  // A new stream may be the old native one, and works like any other.
  const rill::Stream next{device()};
  const Cell cell;
  set(next, cell.address(), 3);
  CHECK(!theirs.timed_out());
  theirs.open();
  next.synchronize(kPatience);
  CHECK(cell.get() == 3);
}

TEST_CASE("a wait outlasts a release that another thread has begun") {
  const rill::Stream stream{device()};
  std::atomic<bool> begun = false, may_end = false, ended = false;
  stream.keep_alive(on_release([&] {
    begun = true;
    eventually([&] { return may_end.load(); });
    ended = true;
  }));
  const auto other = std::async(std::launch::async, [&] { stream.synchronize(kPatience); });
  REQUIRE(eventually([&] { return begun.load(); }));
  const bool whole_context = GENERATE(false, true);
  const auto wait = [&](rill::Wait limit) {
    whole_context ? device().synchronize(limit) : stream.synchronize(limit);
  };
  CHECK_FAILS(TIMEOUT, wait(5ms));
  const rill::ProgressHook hook(device(), [&] { may_end = true; });
  wait(kPatience);
  CHECK(ended);
}

TEST_CASE("a release that waits for a lock of the program's holds up nothing of rill's") {
  const rill::Stream stream{device()}, other{device()};
  const rill::Buffer<int> buffer{device(), 16};
  std::mutex programs;
  std::atomic<bool> begun = false;
  const auto release = [&] {
    begun = true;
    const std::lock_guard lock(programs);
  };
  ReportedErrors errors;
  std::future<void> waiter;
  const std::lock_guard lock(programs);
  stream.keep_alive(on_release(release));
  waiter = std::async(std::launch::async, [] { device().synchronize(kPatience); });
  REQUIRE(eventually([&] { return begun.load(); }));

  other.fill(other.scratch(4096).span<int>(), 1);
  other.capture([&] { other.fill(buffer, 2); }).launch(rill::Stream(device()));
  stream.keep_alive(rill::Buffer<int>(device(), 16));
  other.synchronize(kPatience);
  device().statistics();
  CHECK(errors.messages().empty());

  // A wait that covers the release cannot have it, and says so instead of hanging.
  stream.synchronize(kPatience);
  REQUIRE(errors.messages().size() == 1);
  CHECK(contains(errors.messages()[0], "do not wait while holding a lock that it needs"));
}

TEST_CASE("a release may call rill, and destroy the stream and the event that are waited for") {
  auto stream = std::make_unique<rill::Stream>(device());
  auto event = std::make_unique<rill::Event>(device());
  const rill::Stream other{device()};
  const Cell cell;
  stream->keep_alive(on_release([&] {
    set(other, cell.address(), 7);
    device().synchronize(kPatience);
    event.reset();
    stream.reset();
  }));
  event->record(*stream);
  const rill_wait_options limit = rill::Wait(kPatience).options();
  CHECK((GENERATE(false, true) ? rill_event_synchronize(event->handle(), &limit)
                               : rill_stream_synchronize(stream->handle(), &limit)) == RILL_OK);
  CHECK(cell.get() == 7);
}

TEST_CASE("the work of a borrowed stream whose handle goes in a capture is not forgotten",
          "[own-queues]") {
  const Raw raw;
  void* native = raw.stream();
  const rill::Stream stream{device()};
  const Gate gate;
  const Cell done;
  device().trim(kPatience);
  rill::Buffer<int> old{device(), 1024};
  int* const address = old.data();
  {
    rill::Stream borrowed = rill::Stream::borrow(device(), native);
    gate.hold(borrowed);
    const rill::Scratch scratch = borrowed.scratch(256);
    borrowed.fill(old, -1);
    set(borrowed, done.address(), 1);
    raw.begin_capture(native, RILL_CAPTURE_RELAXED);
    borrowed = {};
    raw.destroy_graph(raw.end_capture(native));
  }
  old = {};
  CHECK(rill::Buffer<int>(device(), 1024).data() != address);
  CHECK_FAILS(TIMEOUT, device().synchronize(20ms));
  gate.open();
  device().synchronize(kPatience);
  CHECK(done.get() == 1);
  device().release_capture(RILL_ALL_CAPTURES);
  device().trim(kPatience);
  CHECK(device().statistics().scratch.reserved == 0);
  raw.destroy_stream(native);
}
