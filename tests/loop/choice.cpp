// How a loop chooses, on a backend whose calls take as long as the case says.
#include <thread>

#include "loop/rig.hpp"

using namespace test;

namespace {

std::chrono::microseconds eager_launch, graph_launch;

rill::Context slow_backend() {
  static const rill::Context context = [] {
    static const rill_backend host = table_of("host");
    rill_backend table = host;
    table.name = "slow";
    table.load = [](void* user, rill_driver_info* info) {
      host.load(user, info);
      info->capabilities |= RILL_CAPABILITY_FAST_GRAPHS;
    };
    table.fill = [](void* context, void* stream, void* to, uint32_t value, size_t width,
                    size_t count) {
      rill_capture_status status{};
      uint64_t id = 0;
      void* graph = nullptr;
      host.capture_info(context, stream, &status, &id, &graph);
      if (status == RILL_CAPTURE_NONE) std::this_thread::sleep_for(eager_launch);
      return host.fill(context, stream, to, value, width, count);
    };
    table.executable_launch = [](void* context, void* executable, void* stream) {
      std::this_thread::sleep_for(graph_launch);
      return host.executable_launch(context, executable, stream);
    };
    rill::detail::check(rill_backend_register(&table));
    return rill::Context::open("slow");
  }();
  return context;
}

struct Automatic {
  /// Returns how many of the steps were graphs. `fills` gives each step's shape.
  uint64_t run(
      int steps, const std::function<int(int)>& fills = [](int) { return 1; }) {
    const uint64_t before = step.info().graph_steps;
    for (int i = 0; i < steps; ++i) {
      step.run([&] {
        for (int k = fills(i); k > 0; --k) stream.fill(x, i);
      });
      stream.synchronize(kPatience);
    }
    return step.info().graph_steps - before;
  }

  const rill::Stream stream{slow_backend()};
  const rill::Buffer<int> x{stream, 1};
  rill::Loop step{stream};
};

constexpr std::chrono::microseconds kSlow = 20ms, kFast = 0ms;

}  // namespace

#define ONCE() SKIP_IF(!on("host"), "it does not depend on the device")

TEST_CASE_METHOD(Automatic, "a loop settles on the faster way, and looks again when that changes") {
  ONCE();
  eager_launch = kSlow, graph_launch = kFast;
  CHECK(step.info().choice == RILL_LOOP_AUTO);
  run(12);
  CHECK(step.info().choice == RILL_LOOP_GRAPH);
  CHECK(contains(step.info().reason, "us as a graph"));
  CHECK(step.info().eager_ns > step.info().graph_ns);
  CHECK(run(60) == 60);

  eager_launch = kFast, graph_launch = kSlow;
  run(100);
  CHECK(step.info().choice == RILL_LOOP_EAGER);
  CHECK(run(2000) < 20);

  eager_launch = 500us, graph_launch = kFast;
  // Once the trial has begun, the difference must be beyond a busy machine's noise.
  for (int i = 0; i < 10'000 && step.info().choice != RILL_LOOP_GRAPH; ++i)
    if (run(1) > 0) eager_launch = kSlow;
  CHECK(step.info().choice == RILL_LOOP_GRAPH);
}

TEST_CASE_METHOD(Automatic, "shapes that alternate keep their executables, up to a bound") {
  ONCE();
  eager_launch = kSlow, graph_launch = kFast;
  run(60, [](int i) { return 1 + i % 3; });
  CHECK(step.info().choice == RILL_LOOP_GRAPH);
  CHECK(step.info().instantiations == 3);
  eager_launch = kFast;
  CHECK(run(50, [](int i) { return 4 + i; }) < 20);
  CHECK(contains(step.info().reason, "keeps changing"));
}

TEST_CASE_METHOD(
    Automatic,
    "a body that spoils a capture meets that in its second step, and then runs eagerly") {
  ONCE();
  eager_launch = graph_launch = kFast;
  const Raw raw(slow_backend());
  const auto body = [&] {
    int ready = 0;
    raw.attempt<&rill_backend::stream_query>(stream.lend().native(), &ready);
  };
  step.run(body);
  CHECK_FAILS(CAPTURE, step.run(body));
  for (int i = 0; i < 5000; ++i) i % 2 ? step.run(body) : step.run(0, body);
  CHECK(step.info().choice == RILL_LOOP_EAGER);
}

TEST_CASE_METHOD(Automatic, "a key is captured when it comes again") {
  ONCE();
  eager_launch = graph_launch = kFast;
  int calls = 0;
  for (int i = 0; i < 10; ++i) step.run(0, [&] { ++calls, stream.fill(x, 1); });
  CHECK(calls == 2);
  CHECK(step.info().choice == RILL_LOOP_GRAPH);
}

TEST_CASE("a loop stays eager where graphs do not pay, and RILL_LOOP forces it") {
  const rill::Stream stream{device()};
  if (on("host") || (on("hip") && !hip_from("6.4")))
    CHECK(contains(rill::Loop{stream}.info().reason, "no faster"));
  setenv("RILL_LOOP", " Graph\r", 1);
  CHECK(rill::Loop{stream}.info().choice == RILL_LOOP_GRAPH);
  CHECK(rill::Loop{stream, rill::LoopMode::eager}.info().choice == RILL_LOOP_EAGER);
  setenv("RILL_LOOP", "EAGER", 1);
  CHECK(contains(rill::Loop{stream}.info().reason, "RILL_LOOP"));
  setenv("RILL_LOOP", "graphs", 1);
  CHECK(contains(error_of([&] { const rill::Loop loop{stream}; }).what(), "RILL_LOOP is 'graphs'"));
  unsetenv("RILL_LOOP");
}
