#include "support/catch.hpp"
#include "support/raw.hpp"

using namespace test;

namespace {

/// Writes `value` to scratch, waits at the gate if there is one, and copies the scratch to `out`.
void through(rill::StreamRef stream, int* scratch, int value, const Gate* gate, const Cell& out) {
  set(stream, scratch, value);
  if (gate) gate->hold(stream);
  stream.copy(out.span(), rill::unowned(scratch, 1));
}

rill::Graph capture_through(rill::StreamRef stream, int value, const Gate* gate, const Cell& out) {
  return stream.capture([&] { through(stream, stream.scratch(4).data<int>(), value, gate, out); });
}

}  // namespace

// The shape of the cublasSdot experiment: two captured calls, replayed at once.
TEST_CASE("graphs replayed at once do not share scratch", "[own-queues]") {
  const rill::Stream stream{device()}, other{device()};
  const rill::Buffer<int> workspace{device(), 1};
  const Gate gate;
  const Cell first, second;
  const bool control = GENERATE(false, true);
  const auto capture = [&](int value, const Gate* held, const Cell& out) {
    if (!control) return capture_through(stream, value, held, out);
    return stream.capture([&] { through(stream, workspace.data(), value, held, out); });
  };
  const rill::Graph slow = capture(1, &gate, first), fast = capture(2, nullptr, second);
  fast.launch(other);  // instantiating can wait for running kernels
  other.synchronize(kPatience);

  slow.launch(stream);
  REQUIRE(eventually([&] { return gate.reached(); }));
  fast.launch(other);
  other.fill(other.scratch(4).span<int>(), 3);
  other.synchronize(kPatience);
  gate.open();
  stream.synchronize(kPatience);
  CHECK(first.get() == (control ? 2 : 1));
  CHECK(second.get() == 2);
}

TEST_CASE("launches that share scratch never overlap") {
  const rill::Stream stream{device()}, other{device()};
  const Gate gate;
  const Cell out;
  const rill::Graph graph = capture_through(stream, 1, nullptr, out);
  rill::Graph relative;
  SECTION("the same graph") {}
  SECTION("a clone") { relative = graph.clone(); }
  SECTION("a parent") {
    relative = stream.capture([&] { graph.launch(stream); });
  }
  SECTION("an updated graph") {
    relative = capture_through(stream, 1, nullptr, out);
    relative.update(graph);
  }
  SECTION("an adopted native clone") {
    relative = rill::Graph::adopt(device(), Raw().make<&rill_backend::graph_clone>(graph.native()));
  }
  const rill::Graph& second = relative ? relative : graph;
  second.launch(other);
  graph.launch(other);
  other.synchronize(kPatience);

  gate.hold(stream);
  graph.launch(stream);
  second.launch(other);
  CHECK(stays_pending(other.record()));
  gate.open();
  other.synchronize(kPatience);
  CHECK(out.get() == 1);
  device().release_capture(RILL_ALL_CAPTURES);
}

TEST_CASE("clones with no scratch may overlap", "[own-queues]") {
  const rill::Stream stream{device()}, other{device()};
  const Gate gate;
  const Cell cell;
  const rill::Graph graph = stream.capture([&] { affine(stream, cell.address(), 1, 1); }),
                    clone = graph.clone();
  clone.launch(other);
  graph.launch(other);
  other.synchronize(kPatience);
  gate.hold(stream);
  graph.launch(stream);
  clone.launch(other);
  other.synchronize(kPatience);
  CHECK(cell.get() == 3);
}

TEST_CASE("nested graphs keep their place, also on branches") {
  const rill::Stream origin{device()}, fork{device()};
  const Cell left, right;
  const auto appending = [&](const Cell& cell, int digit) {
    return origin.capture([&] { append(origin, cell, digit), append(origin, cell, digit + 1); });
  };
  rill::Graph on_left = appending(left, 2), on_right = appending(right, 2);
  const rill::Graph parent = origin.capture([&] {
    set(origin, left.address(), 1);
    set(origin, right.address(), 1);
    fork.wait(origin);
    on_left.launch(origin);
    on_right.launch(fork);
    origin.wait(fork);
    append(origin, right, 4);
    append(origin, left, 4);
  });
  on_left = {}, on_right = {};
  const rill::Graph grandparent =
      origin.capture([&] { parent.launch(origin), append(origin, right, 5); });
  for (int replay = 0; replay < 20; ++replay) {
    (replay % 2 ? parent : grandparent).launch(fork);
    fork.synchronize(kPatience);
    CHECK(left.get() == 1234);
    CHECK(right.get() == (replay % 2 ? 1234 : 12345));
  }
}

TEST_CASE("a graph with scratch that is nested on parallel branches runs one copy at a time") {
  const rill::Stream origin{device()}, fork{device()};
  const Gate gate;
  const Cell runs;
  const rill::Graph child = origin.capture([&] {
    origin.fill(origin.scratch(4).span<int>(), 1);
    affine(origin, runs.address(), 1, 1);
  });
  const rill::Graph parent = origin.capture([&] {
    fork.wait(origin);
    gate.hold(origin);
    child.launch(origin);
    child.launch(fork);
    origin.wait(fork);
  });
  parent.launch(origin);
  CHECK(stays_pending(origin.record()));
  CHECK(runs.get() == 0);
  gate.open();
  origin.synchronize(kPatience);
  CHECK(runs.get() == 2);
}

TEST_CASE("an update changes later launches only, with the same shape or another") {
  const rill::Stream stream{device()};
  const Gate gate;
  const Cell first, second, third;
  rill::Graph graph = capture_through(stream, 1, nullptr, first);
  const rill::Graph same_shape = capture_through(stream, 2, nullptr, second);
  graph.launch(stream);
  stream.synchronize(kPatience);
  *first.address() = 0;

  gate.hold(stream);
  graph.launch(stream);
  graph.update(same_shape);
  graph.launch(stream);
  gate.open();
  graph.update(stream.capture([&] { set(stream, third.address(), 3); }));
  graph.launch(stream);
  stream.synchronize(kPatience);
  CHECK(first.get() * 100 + second.get() * 10 + third.get() == 123);
  CHECK(graph.node_count() == 1);
}

TEST_CASE("a graph's memory stays while a launch is in flight, and returns after it",
          "[own-queues]") {
  const rill::Stream stream{device()}, other{device()};
  device().trim(kPatience);
  const Gate gate;
  const Cell out;
  capture_through(stream, 7, &gate, out).launch(stream);
  REQUIRE(eventually([&] { return gate.reached(); }));
  CHECK(device().statistics().scratch.in_graphs == 512);
  other.fill(other.scratch(4).span<int>(), -1);
  other.synchronize(kPatience);
  gate.open();
  stream.synchronize(kPatience);
  CHECK(out.get() == 7);
  CHECK(device().statistics().scratch.in_graphs == 0);
}

TEST_CASE("a graph launches only on its own device") {
  const auto other = second_device();
  SKIP_IF(!other, "there is one device");
  const rill::Stream here{device()}, there{*other};
  const rill::Graph graph = here.capture([&] { CHECK_FAILS(WRONG_DEVICE, there.wait(here)); });
  CHECK_FAILS(WRONG_DEVICE, graph.launch(there));
}

// PyFR's pattern, in raw calls.
TEST_CASE("a native parent keeps the scratch of a child that is destroyed", "[own-queues]") {
  const Raw raw;
  device().trim(kPatience);
  void* native = raw.stream();
  const rill::Stream churn{device()};
  const Gate gate;
  const Cell out;
  uint64_t id = 0;

  raw.begin_capture(native);
  {
    const rill::Stream stream = rill::Stream::borrow(device(), native);
    through(stream, stream.scratch(4).data<int>(), 7, &gate, out);
    id = stream.capture_id();
  }
  void* child = raw.end_capture(native);
  raw.begin_capture(native);
  raw.call<&rill_backend::capture_graph>(native, child);
  void* parent = raw.end_capture(native);
  raw.destroy_graph(child);
  void* executable = raw.instantiate(parent);
  void* second_executable = raw.instantiate(parent);  // memory nodes would forbid this
  raw.destroy_graph(parent);
  raw.destroy_executable(second_executable);
  device().trim(kPatience);

  raw.launch(executable, native);
  REQUIRE(eventually([&] { return gate.reached(); }));
  for (size_t bytes = 4; bytes < 1 << 20; bytes *= 4)
    churn.fill(churn.scratch(bytes).span<int>(), -1);
  churn.synchronize(kPatience);
  gate.open();
  raw.synchronize(native);
  CHECK(out.get() == 7);

  raw.destroy_executable(executable);
  if (!graphs_own_memory()) {
    CHECK(device().statistics().scratch.in_graphs == 512);
    device().release_capture(id);
  }
  CHECK(eventually([] { return device().statistics().scratch.in_graphs == 0; }));
  device().trim(kPatience);
  CHECK(device().statistics().scratch.reserved == 0);
  raw.destroy_stream(native);
}

TEST_CASE("a native clone keeps the scratch of a rill graph") {
  const Raw raw;
  device().trim(kPatience);
  const rill::Stream stream{device()};
  const Cell out;
  rill::Graph graph = capture_through(stream, 5, nullptr, out);
  const uint64_t id = graph.capture_id();
  void* clone = raw.make<&rill_backend::graph_clone>(graph.native());
  graph = {};
  device().trim(kPatience);
  CHECK(device().statistics().scratch.in_graphs == 512);
  rill::Graph::adopt(device(), clone).launch(stream);
  stream.synchronize(kPatience);
  CHECK(out.get() == 5);
  device().release_capture(id);
  CHECK(eventually([] { return device().statistics().scratch.in_graphs == 0; }));
}

TEST_CASE("each root of a graph follows the stream's earlier work") {
  const rill::Stream stream{device()}, fork{device()};
  const Gate gate;
  const Cell a, b;
  const rill::Graph graph = stream.capture(
      [&] { fork.wait(stream), append(fork, a, 2), append(stream, b, 2), stream.wait(fork); });
  gate.hold(stream);
  append(stream, a, 1), append(stream, b, 1);
  graph.launch(stream);
  append(stream, a, 3), append(stream, b, 3);
  CHECK(stays_pending(stream.record()));
  gate.open();
  stream.synchronize(kPatience);
  CHECK(a.get() == 123);
  CHECK(b.get() == 123);
}

// The program orders nothing, so the checker is right to report the two equal writes.
TEST_CASE("a graph and its clone do not run one host-to-host copy at once", "[own-queues][races]") {
  const rill::Stream first{device()}, second{device()};
  const std::vector<int> from = ramp(1000);
  std::vector<int> to(from.size());
  const rill::Graph graph =
      first.capture([&] { first.copy(rill::unowned(to), rill::unowned(from)); });
  const rill::Graph clone = graph.clone();
  for (const rill::Graph* each : {&graph, &clone}) each->launch(first);  // which instantiates them
  first.synchronize(kPatience);
  const Gate gate;
  gate.hold(first);
  graph.launch(first);
  clone.launch(second);
  CHECK(stays_pending(second.record()));
  gate.open();
  second.synchronize(kPatience);
  CHECK(to == from);
}
