// Kernels that get bare pointers, and declare nothing.
#include <thread>

#include "checker/rig.hpp"

using namespace test;

namespace {

struct Kernels : Checked {
  Kernels() {
    for (const auto& buffer : {x.span(), y.span()}) a.fill_blocking(buffer, 0);
  }

  /// Each element gets `offset` added. With 0 the kernel changes nothing.
  static void add(rill::StreamRef stream, int* values, int count, int offset) {
    affine(stream, values, 1, offset, count);
  }
  bool is_possible() const { return latest.starts_with("possible "); }
};

}  // namespace

TEST_CASE_METHOD(Kernels, "two kernels that change the same byte race, unless they are ordered") {
  const bool waits = GENERATE(true, false);
  add(a, x.data(), 50, 1);
  if (waits) b.wait(a);
  add(b, x.data() + 49, 51, 1);
  REQUIRE(reports_and_wait() == (waits ? 0 : 1));
  CHECK((waits || latest.starts_with("race: nothing orders two accesses to bytes 196 to 196 ")));
}

TEST_CASE_METHOD(Kernels, "kernels, copies and fills that write different parts do not race") {
  const rill::Stream c{gpu};
  add(a, x.data(), 30, 1);
  c.fill(x.subspan(60, 40), 7);
  add(b, x.data() + 30, 30, 1);
  c.copy(y.subspan(0, 40), x.subspan(60, 40));
  CHECK(reports_and_wait() == 0);
}

TEST_CASE_METHOD(Kernels,
                 "a kernel is presumed to read what it does not change, until it is declared") {
  const bool declares = GENERATE(true, false);
  a.fill(x.subspan(50, 50), 1);
  finish_unseen(a);
  if (declares) rill::declare_launch(b, rill::reads(x.data(), 50));
  add(b, x.data(), 50, 0);
  REQUIRE(reports_and_wait() == (declares ? 0 : 1));
  CHECK((declares || (is_possible() && contains(latest, "kernel 'affine' may read them") &&
                      contains(latest, "rill::declare_launch(stream"))));
}

TEST_CASE_METHOD(Kernels, "atomic accesses race with plain ones, and not with each other") {
  for (const auto stream : {rill::StreamRef(a), rill::StreamRef(b)}) {
    rill::declare_launch(stream, rill::atomically(rill::writes(x)));
    add(stream, x.data(), 1, 1);
    finish_unseen(stream);
  }
  CHECK(reports() == 0);
  a.copy(y, x);
  CHECK(reports_and_wait() == 1);
  CHECK(contains(latest, "atomically updates them"));
}

TEST_CASE_METHOD(Kernels, "a graph's kernels are seen at each launch, also after a patch") {
  rill::LaunchHandle second;
  rill::Graph graph = a.capture([&] {
    add(a, x.data(), 10, 1);
    add(a, x.data() + 10, 10, 1);
    second = a.last_launch();
  });
  const auto reports_beside_copy_of = [&](rill::Span<int> part) {
    graph.launch(a);
    std::vector<int> copy(part.size());
    b.copy_blocking(copy, part);
    return reports_and_wait();
  };
  CHECK(reports_beside_copy_of(x.subspan(20, 80)) == 0);
  CHECK(reports_beside_copy_of(x.subspan(15, 1)) > 0);
  CHECK(!is_possible());
  CHECK(reports_beside_copy_of(y.span()) == 0);
  graph.set_argument(second, 0, y.data());
  CHECK(reports_beside_copy_of(y.span()) == 1);
}

TEST_CASE_METHOD(Kernels,
                 "a kernel behind a gate is not waited for, and its conflicts are possible races") {
  const Gate gate;
  gate.hold(a);
  add(a, x.data(), 1, 1);
  add(b, y.data(), 1, 1);
  CHECK(reports() == 0);
  b.wait(a);
  const rill::Stream c{gpu};
  rill::declare_access(c, rill::reads(x));
  CHECK(reports() == 1);
  CHECK(is_possible());
  CHECK(!gate.timed_out());
}

TEST_CASE_METHOD(Kernels, "launches leave no markers on an exported stream that is held",
                 "[own-queues]") {
  const Gate gate;
  a.native();
  gate.hold(a);
  const uint64_t before = gpu.statistics().events;
  for (int i = 0; i < 100; ++i) add(b, y.data(), 1, 1);
  CHECK(gpu.statistics().events < before + 20);
  CHECK(!gate.timed_out());
}

TEST_CASE("kernels that two threads launch at once are told apart") {
  Checked rig;
  rig.a.fill_blocking(rig.x, 0);
  const auto launch_many = [](rill::StreamRef stream, int* values) {
    for (int i = 0; i < 50; ++i) affine(stream, values, 1, 1, 50);
  };
  std::thread other(launch_many, rill::StreamRef(rig.b), rig.x.data() + 50);
  launch_many(rig.a, rig.x.data());
  other.join();
  const size_t reports = rig.reports_and_wait();
  INFO(rig.latest);
  CHECK(reports == 0);
}
