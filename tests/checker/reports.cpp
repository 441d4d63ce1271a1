// What a person sees: the report, the summary and the exit status. This file has debug information.
#include <csignal>
#include <regex>

#include "base/stack_frames.hpp"
#include "checker/rig.hpp"
#include "support/child.hpp"
#include "support/heap.hpp"

using namespace test;

constexpr int kFirstLine = __LINE__ + 3;
static void race() {
  const rill::Stream upload{device(), "upload"}, solve{device(), "solve"};
  const rill::Buffer<int> x{device(), 100};
  for (int i = 0; i < 3; ++i) {
    upload.fill(x.subspan(10, 20), 1), finish_unseen(upload);
    solve.fill(x, 2), finish_unseen(solve);
  }
}

static Outcome run_race(const char* setting) {
  return run_case("child: races", {std::string("RILL_CHECK=") + setting});
}

TEST_CASE("child: races", "[.]") {
  std::signal(SIGABRT, SIG_DFL);  // Catch2's handler allocates
  race();
}

TEST_CASE("a report names both operations once, and the process then fails with a summary") {
  const Outcome outcome = run_race(" On\r");
  const auto at = [](int line) {
    return "reports.cpp:" + std::to_string(kFirstLine + line) + " (race)\n";
  };
  // The folders depend on how the compiler was called.
  CHECK(std::regex_replace(outcome.err, std::regex("( at )[^:]*/(reports.cpp:)"), "$1$2") ==
        "rill: race: nothing orders two accesses to bytes 40 to 119 of the buffer of 400 bytes "
        "that was made at " +
            at(0) + "  first: a fill writes them on stream 'upload'\n      at " + at(2) +
            "  then:  a fill writes them on stream 'solve'\n      at " + at(3) +
            "  fix:   make stream 'solve' wait for stream 'upload' between the two. If a vendor's "
            "call orders them, say so with rill::declare_order or rill::declare_synchronized\n"
            "rill: RILL_CHECK saw 0 kernels and 6 copies and fills, and could not see 6 "
            "operations. It found 1 race and 0 possible races, so the exit status is 66\n");
  CHECK(contains(outcome.out, "test case"));  // which was still in a buffer
  CHECK(outcome.status == 66);
}

TEST_CASE("child: launches no kernel", "[.]") {
  rill::Stream(device()).call([] {});
}

TEST_CASE("a run in which the checker saw no kernel is not called clean") {
  const Outcome outcome = run_case("child: launches no kernel", {"RILL_CHECK=1"});
  CHECK(outcome.status == 0);
  CHECK(
      contains(outcome.err, "could not see 1 operation. It found nothing, but it saw no kernel's"));
}

TEST_CASE("RILL_CHECK can stop at the first report, be off, or be mistyped") {
  const Outcome stopped = run_race("ABORT");
  CHECK(stopped.status == 128 + SIGABRT);
  CHECK(contains(stopped.err, "race: nothing orders"));
  for (const char* off : {"", "0", "off"}) CHECK(run_race(off).status == 0);
  CHECK(contains(run_race("all").out, "RILL_CHECK is 'all'"));
}

TEST_CASE("child: has no memory for the checker", "[.]") {
  rill::Stream stream{device()};
  const rill::Buffer<int> x{device(), 100};
  std::signal(SIGABRT, SIG_DFL);
  heap::set_interceptor([] { return true; });
  rill::declare_access(stream, rill::writes(x));
}

TEST_CASE("a checker that is out of memory says so and ends the process") {
  const Outcome outcome = run_case("child: has no memory for the checker", {"RILL_CHECK=1"});
  CHECK(contains(outcome.err, "rill: RILL_CHECK is out of host memory"));
  CHECK(outcome.status == 128 + SIGABRT);
}

// The frames are those that addr2line gives for a template's launch that nvcc has inlined.
TEST_CASE("nvcc's functions around a launch are not taken for the program's") {
  using rill::base::Frame;
  const std::string kernel = "_Z12force_kernelILi128EEvPd";
  const Frame wrapper{"__wrapper__device_stub_force_kernel<128>", "a.cudafe1.stub.c:2"},
      launcher{"force_kernel<128>", "a.cu:10"}, caller{"force", "a.cu:20"};
  CHECK_FALSE(wrapper.is_programs_own());
  CHECK(launcher.is_launcher_of(kernel, true));
  CHECK_FALSE(caller.is_launcher_of(kernel, true));
  CHECK(caller.is_programs_own());
}
