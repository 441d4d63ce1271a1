// Steps with keys.
#include "loop/rig.hpp"

using namespace test;

TEST_CASE_METHOD(LoopRig, "a key never changes a result") {
  const rill::Buffer<int> x{stream, 1};
  // Graphs are made while the device is idle, and a shared GPU is not idle behind the copy below.
  for (int i = 0; i < 40; ++i) run_alone([&] { affine(stream, x.data(), 2, i % 3); });
  const uint64_t earlier_graph_steps = step.info().graph_steps;
  int calls = 0;
  for (int i = 0; i < 40; ++i) {
    const auto body = [&] {
      ++calls;
      stream.copy(x, std::vector{i});
      affine(stream, x.data(), 2, i % 3);
    };
    i % 4 ? step.run(7, body) : step.run(std::string("name"), body);
    REQUIRE(download(stream, x)[0] == 2 * i + i % 3);
  }
  CHECK(calls == 40);
  CHECK((step.info().graph_steps > earlier_graph_steps) == loops_can_batch());
}

TEST_CASE_METHOD(LoopRig, "steps that alternate keep an executable for each key") {
  SKIP_IF_LOOPS_CANNOT_BATCH();
  const auto run = [&](int steps) {
    for (int i = 0; i < steps; ++i) {
      step.run(i % 3, [&] { set(stream, cell.address(), i % 3); });
      REQUIRE(result() == i % 3);
    }
    return step.info();
  };
  const rill::LoopInfo warm = run(90), later = run(30);
  CHECK(warm.instantiations >= 3);
  CHECK(later.instantiations == warm.instantiations);
  CHECK(later.graph_steps == warm.graph_steps + 30);
}

TEST_CASE_METHOD(LoopRig, "keys that never come back keep no memory") {
  const auto run = [&](int first) {
    for (int i = 0; i < 200; ++i) {
      step.run(first + i / 2, [&] {
        stream.launch(loaded.affine, {1, 1}, stream.scratch(kMiB), 1, 0, first + i / 2);
      });
      stream.synchronize(kPatience);
    }
    return device().memory_usage();
  };
  const auto first = run(0), second = run(100);
  CHECK(second.in_graphs == 0);
  CHECK(second.reserved == first.reserved);
}
