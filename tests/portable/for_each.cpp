// for_each, on the device that the kernels were built for and on the host.
#include <unistd.h>

#include <fstream>
#include <future>
#include <rill/kernel.hpp>
#include <set>
#include <thread>

#include "portable/kernels.hpp"
#include "portable/reductions.hpp"
#include "support/catch.hpp"
#include "support/child.hpp"
#include "support/rig.hpp"

using namespace test;

namespace {

/// How many of `count` elements and one beyond them are not as `runs` calls of `body` should leave.
size_t wrong_elements(size_t count, size_t runs,
                      const std::function<void(rill::StreamRef, rill::Span<size_t>)>& body) {
  const rill::Stream stream{device()};
  const rill::Buffer<size_t> cells{stream, count + 1};
  stream.fill(cells, 0);
  body(stream, cells);
  const std::vector<size_t> got = download(stream, cells);
  size_t wrong = got[count] != 0;
  for (size_t i = 0; i < count; ++i) wrong += got[i] != runs * (i + 1);
  return wrong;
}

}  // namespace

TEST_CASE("for_each visits each index once, in 1, 2 and 3 dimensions") {
  for (const size_t count : {0, 1, 63, 256, 257, 300'001})
    CHECK(wrong_elements(
              count, 1, [&](auto stream, auto to) { portable::count_1d(stream, to, count); }) == 0);
  using Sizes = std::array<size_t, 3>;
  for (const Sizes& sizes :
       {Sizes{0, 5, 5}, Sizes{5, 0, 5}, Sizes{1, 1, 1}, Sizes{65, 7, 3}, Sizes{3, 1000, 2},
        Sizes{1, 1, 999}, Sizes{1000, 1, 1}, Sizes{33, 4, 70'000 / 64}}) {
    const size_t width = sizes[0], rows = sizes[1], layers = sizes[2];
    CAPTURE(width, rows, layers);
    CHECK(wrong_elements(width * rows, 1, [&](auto stream, auto to) {
            portable::count_2d(stream, to.data(), static_cast<int>(width), rows);
          }) == 0);
    CHECK(wrong_elements(width * rows * layers, 1, [&](auto stream, auto to) {
            portable::count_3d(stream, to.data(), width, rows, layers);
          }) == 0);
  }
}

TEST_CASE("a buffer that a lambda captures on a second stream is not reused before it has run") {
  const Gate gate;
  const rill::Stream stream{device()}, other{device()};
  const bool as_span = GENERATE(false, true);
  gate.hold(other);
  const size_t* address = nullptr;
  {
    const rill::Buffer<size_t> cells{stream, 100};
    address = cells.data();
    as_span ? portable::count_1d(other, cells, 100)
            : portable::count_2d(other, cells.data(), 10, 10);
  }
  const rill::Buffer<size_t> next{stream, 100};
  CHECK(next.data() != address);
  gate.open();
  other.synchronize(kPatience);
}

TEST_CASE("for_each goes beyond the largest grid along each axis") {
  SKIP_IF(test::is_emulated(), "2^32 calls take too long under qemu");
  SKIP_IF(on("hip") || (on("host") && portable::built_for() != "host") || RILL_SANITIZED,
          "billions of indices take too long here");
  const rill::Stream stream{device()};
  const rill::Buffer<size_t> samples{stream, 6};
  constexpr size_t kCount = (size_t{1} << 32) + 5;
  portable::sample(stream, samples.data(), kCount);
  CHECK(download(stream, samples) ==
        std::vector<size_t>{0, 1UL << 30, 2UL << 30, 3UL << 30, 4UL << 30, kCount - 1});
  SKIP_IF(on("host"), "the host has no grid");
  CHECK(wrong_elements(17'000'000, 1, [](auto s, auto to) {
          portable::count_2d(s, to.data(), 1, 17'000'000);
        }) == 0);
  CHECK(wrong_elements(5'000'000, 1, [](auto s, auto to) {
          portable::count_3d(s, to.data(), 1, 1, 5'000'000);
        }) == 0);
}

TEST_CASE("for_each refuses a size that is negative or overflows, and an empty stream") {
  const rill::Stream stream{device()};
  CHECK_FAILS(OUT_OF_RANGE, portable::count_1d(stream, {}, -1));
  CHECK_FAILS(OUT_OF_RANGE, portable::count_2d(stream, nullptr, -3, 1));
  CHECK_FAILS(OUT_OF_RANGE, portable::count_3d(stream, nullptr, 1UL << 32, 1UL << 32, 2));
  CHECK_FAILS(INVALID_HANDLE, portable::count_1d(rill::StreamRef(), {}, 0));
}

TEST_CASE("for_each waits its turn in the stream, and replays in a graph") {
  const Gate gate;
  CHECK(wrong_elements(1000, 4, [&](rill::StreamRef stream, auto to) {
          portable::count_1d(stream, to, 1000);  // loads the kernel, which may wait for the gate
          const rill::Graph graph = stream.capture([&] { portable::count_1d(stream, to, 1000); });
          gate.hold(stream);
          portable::count_1d(stream, to, 1000);
          CHECK(stays_pending(stream.record()));
          gate.open();
          graph.launch(stream);
          graph.launch(stream);
        }) == 0);
}

TEST_CASE("a graph keeps the buffers that a lambda captured") {
  const rill::Stream stream{device()};
  rill::Buffer<size_t> cells{stream, 1000};
  const rill::Graph graph =
      stream.capture([&] { portable::count_2d(stream, cells.data(), 10, 100); });
  const size_t* address = cells.data();
  cells = {};
  stream.synchronize(kPatience);
  CHECK(rill::Buffer<size_t>{stream, 1000}.data() != address);
  CHECK(device().memory_usage().in_graphs >= 8000);
}

TEST_CASE("child: traced kernels", "[.]") {
  CHECK(wrong_elements(4, 2, [](auto stream, auto to) {
          portable::count_1d(stream, to, 4);
          portable::count_2d(stream, to.data(), 2, 2);
          portable::triangle(stream, 4).get();
        }) == 0);
}

TEST_CASE("a trace names each for_each and reduction after its own line") {
  const auto file =
      std::filesystem::temp_directory_path() / ("rill-names-" + std::to_string(getpid()));
  CHECK_CHILD("child: traced kernels", {"RILL_TRACE=" + file.native()});
  std::set<std::string> lines;
  std::ifstream trace(file);
  for (std::string text; std::getline(trace, text, '"');)
    if (text.starts_with("for_each at kernels.cpp:") ||
        text.starts_with("reduce at reductions.cpp:"))
      lines.insert(text);
  std::filesystem::remove(file);
  CHECK(lines.size() == 3);
}

TEST_CASE("threads run for_each at once, and nothing is left over") {
  const auto work = [] {
    return wrong_elements(2000, 50, [](auto stream, auto to) {
      for (int i = 0; i < 50; ++i) portable::count_1d(stream, to, 2000);
    });
  };
  CHECK(work() == 0);
  const std::string before = live_objects();
  std::vector<std::future<size_t>> threads(4);
  for (auto& thread : threads) thread = std::async(std::launch::async, work);
  for (auto& thread : threads) CHECK(thread.get() == 0);
  CHECK(live_objects() == before);
}

TEST_CASE("a file that was not built for the backend gets a named error") {
  SKIP_IF(on("host"), "every file is built for the host");
  const rill::Stream stream{device()};
  for (const int count : {0, 1}) {
    const rill::Error error = error_of([&] { rill::for_each(stream, count, [](size_t) {}); });
    CHECK(error.status() == RILL_ERROR_WRONG_DEVICE);
    CHECK(contains(error.what(), "not built for this backend"));
  }
  CHECK_FAILS(WRONG_DEVICE, rill::open_for_kernels());
  CHECK(portable::open() == device());
}

TEST_CASE("a plain C++ file opens the host whatever GPU there is, and says so if there is one") {
  const Outcome outcome = run_case("child: opens for kernels", {"RILL_DEVICE="});
  INFO(outcome.out << outcome.err);
  CHECK(outcome.status == 0);
  CHECK(contains(outcome.err, "runs on the CPU") ==
        (rill::list_devices().front().backend != std::string("host")));
}

TEST_CASE("child: opens for kernels", "[.]") {
  CHECK(std::string_view(rill::open_for_kernels().info().id) == "host:0");
  const std::string backend = portable::open().info().backend;
  CHECK((backend == "host" || backend == portable::built_for()));
}

TEST_CASE("on the host, for_each uses several cores and lets go of its function") {
  cpu_set_t cores;
  sched_getaffinity(0, sizeof cores, &cores);
  SKIP_IF(CPU_COUNT(&cores) < 2, "there is one core");
  const rill::Stream stream{rill::Context::open("host")};
  const auto threads = std::make_shared<std::pair<std::mutex, std::set<std::thread::id>>>();
  rill::for_each(stream, 1 << 20, [threads](size_t i) {
    if (i % 4096 == 0)
      static_cast<void>(eventually([&] {
        const std::lock_guard lock(threads->first);
        threads->second.insert(std::this_thread::get_id());
        return threads->second.size() > 1;
      }));
  });
  stream.synchronize(kPatience);
  CHECK(threads->second.size() > 1);
  CHECK(threads.use_count() == 1);
}

ISOLATED("an exception from for_each on the host is a device fault") {
  ReportedErrors errors;
  const rill::Stream stream{rill::Context::open("host")};
  rill::for_each(stream, 1 << 20, [](size_t i) {
    if (i == 777'777) throw std::runtime_error("on purpose");
  });
  CHECK_FAILS(DEVICE_FAULT, stream.synchronize(kPatience));
  CHECK(contains(errors.messages().at(0), "on purpose"));
}
