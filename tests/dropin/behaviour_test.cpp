// A program behaves the same with and without the drop-in. Run once for each HIP runtime.
#include <algorithm>
#include <map>

#include "harness.hpp"
#include "support/catch.hpp"

using namespace dropin_test;

namespace {

using Names = std::vector<std::string>;

bool promotes_by_default() { return hip_version() < "6.1"; }

Names active_modes() { return promotes_by_default() ? Names{"streams", "all"} : Names{"all"}; }

Outcome run_subject(Names suites, const Setup& setup) {
  suites.insert(suites.begin(), part("subject-" + hip_version()));
  return run(suites, setup);
}

// Starting HIP is slow, so each setup runs the suites once and the tests share the result.
const Outcome& transcript(const std::string& setup) {
  static std::map<std::string, Outcome> outcomes;
  if (!outcomes.contains(setup)) {
    if (setup == "plain promotion")
      outcomes[setup] = run_subject({"entry-points", "random"}, {{part("libplain_promotion.so")}});
    else if (setup == "stepped down")
      outcomes[setup] = run_subject({"bypass-late", "entry-points", "random"}, with_dropin("all"));
    else
      outcomes[setup] = run_subject({"entry-points", "random", "streams", "devices", "captures",
                                     "threads", "bare-waits", "unread-errors", "underlying-flags"},
                                    setup == "bare" ? Setup{} : with_dropin(setup));
  }
  return outcomes[setup];
}

// What one suite printed. Fails if the subject stopped in it, or before it.
std::string section(const std::string& setup, const std::string& suite) {
  const Outcome& outcome = transcript(setup);
  INFO(setup << ": " << outcome.err);
  const size_t start = outcome.out.find("[" + suite + "]\n");
  REQUIRE(start != std::string::npos);
  const size_t end = outcome.out.find("\n[", start);
  if (end == std::string::npos) REQUIRE(outcome.status == 0);
  return outcome.out.substr(start, end == std::string::npos ? end : end + 1 - start);
}

void check_same_as_bare(const std::string& suite, const Names& setups = active_modes()) {
  const Names expected = lines_of(section("bare", suite));
  for (const std::string& setup : setups) {
    const Names seen = lines_of(section(setup, suite));
    const auto [left, right] = std::ranges::mismatch(expected, seen);
    INFO(setup << ", line " << left - expected.begin() + 1 << " of " << suite);
    CHECK((left == expected.end() ? "" : *left) == (right == seen.end() ? "" : *right));
  }
}

}  // namespace

TEST_CASE("random programs give the same data and return codes", "[behaviour]") {
  CHECK(count_of(section("bare", "random"), "seed") > 0);
  CHECK(count_of(section("bare", "random"), "STALE") == 0);
  check_same_as_bare("random");
  CHECK(count_of(section("plain promotion", "random"), "STALE") > 0);
}

TEST_CASE("launches, copies, fills and waits keep their order in every form", "[behaviour]") {
  const std::string bare = section("bare", "entry-points");
  CHECK(count_of(bare, "waited") > 70);
  CHECK(count_of(bare, "OVERTOOK") == 0);
  check_same_as_bare("entry-points");
  // A stall of the machine can save the odd call.
  CHECK(count_of(section("plain promotion", "entry-points"), "OVERTOOK") > 40);
}

TEST_CASE("flags, errors, the last error and queries are the runtime's", "[behaviour]") {
  check_same_as_bare("streams");
  check_same_as_bare("unread-errors", {"streams", "all"});
}

TEST_CASE("each device has its own order, also for copies that move", "[behaviour]") {
  check_same_as_bare("devices");
}

TEST_CASE("capture rules are the runtime's", "[behaviour]") {
  check_same_as_bare("captures", {"streams", "all"});
}

TEST_CASE("it takes none of the hardware queues that the program's streams share", "[behaviour]") {
  for (const std::string mode : {"off", "streams", "all"}) {
    Setup setup = with_dropin(mode);
    setup.environment.emplace_back("GPU_MAX_HW_QUEUES=4");
    const Outcome outcome = run_subject({"default-queues", "random"}, setup);
    CAPTURE(mode, outcome.err);
    CHECK((outcome.status == 0 && count_of(outcome.out, "STALE") == 0));
  }
}

TEST_CASE("threads may make the process's first calls at once", "[behaviour]") {
  for (int run = 0; run < 5; ++run)
    CHECK(run_subject({"first-calls"}, with_dropin("all")).status == 0);
}

TEST_CASE("threads keep their order, and submit while another is blocked", "[behaviour]") {
  check_same_as_bare("threads");
}

// In processes of their own: after a reset, HIP 5.2 itself reads the streams that it has freed.
TEST_CASE("order holds after a device reset", "[behaviour]") {
  const Outcome bare = run_subject({"reset"}, {});
  CHECK(bare.status == 0);
  for (const std::string& mode : active_modes()) {
    const Outcome outcome = run_subject({"reset"}, with_dropin(mode));
    CAPTURE(mode, outcome.err);
    CHECK(outcome.status == 0);
    CHECK(outcome.out == bare.out);
  }
}

TEST_CASE("it goes on promoting after a reset, if no per-thread stream was used", "[behaviour]") {
  const Outcome outcome = run_subject({"reset-early", "underlying-flags"}, with_dropin("all"));
  CHECK(outcome.status == 0);
  CHECK(count_of(outcome.out, "underneath: 1") == 1);
}

TEST_CASE("the comparisons ran with the drop-in at work", "[behaviour]") {
  CHECK(count_of(section("bare", "underlying-flags"), "underneath: 0") == 1);
  for (const std::string& mode : active_modes()) {
    CHECK(count_of(section(mode, "underlying-flags"), "underneath: 1") == 1);
    if (promotes_by_default())  // later, the private stream is a blocking one
      CHECK(count_of(section(mode, "underlying-flags"), "elsewhere: 1") == (mode == "all"));
    const std::string& report = transcript(mode).err;
    CAPTURE(report);
    CHECK(lines_of(report).size() == 1);
    CHECK(count_of(report, "mode " + mode + " on HIP " + hip_version()) == 1);
    CHECK(count_of(report, "stepped down") == 0);
    CHECK(count_of(report, "moved 0 ") == (mode == "streams"));
  }
}

TEST_CASE("the default mode promotes nothing from HIP 6.1", "[behaviour]") {
  SKIP_IF(promotes_by_default(), "this runtime is older");
  const Outcome outcome = run_subject({"underlying-flags"}, with_dropin(""));
  CHECK(count_of(outcome.out, "underneath: 0") == 1);
  CHECK(count_of(outcome.err, "already fast") == 1);
}

TEST_CASE("dlsym gives the wrappers, before the first call and after it", "[behaviour]") {
  for (const std::string& mode : active_modes()) {
    const Outcome outcome =
        run_subject({"look-up-by-dlsym", "look-up-late", "underlying-flags"}, with_dropin(mode));
    CAPTURE(mode, outcome.err);
    CHECK(outcome.status == 0);
    CHECK(count_of(outcome.out, "after the look-up: 101") == 1);
    CHECK(count_of(outcome.out, "underneath: 1") == 1);
    CHECK(count_of(outcome.err, "down") == 0);
  }
}

TEST_CASE("a stream that was created past it makes it step down, say so once, and stay right",
          "[behaviour]") {
  CHECK(count_of(transcript("stepped down").err,
                 "stepping down, because other code created a stream") == 1);
  check_same_as_bare("entry-points", {"stepped down"});
  check_same_as_bare("random", {"stepped down"});
  CHECK(run_subject({"create-unseen"}, with_dropin("all")).status == 0);
}

TEST_CASE("hipGetProcAddress and its like give the wrappers", "[behaviour]") {
  SKIP_IF(hip_version() < "6.2", "this runtime has no hipGetProcAddress");
  const Outcome outcome = run_subject({"look-up-by-proc-address"}, with_dropin("all"));
  CAPTURE(outcome.err);
  CHECK(outcome.status == 0);
  CHECK((count_of(outcome.err, "promoted 1 streams") == 1 && count_of(outcome.err, "down") == 0));
}

TEST_CASE("it may be preloaded after HIP", "[behaviour]") {
  Setup setup = with_dropin("all");
  setup.preload = {SOFT_HSA, hip_library(), DROPIN};
  const Outcome outcome = run_subject({"look-up-by-dlsym", "underlying-flags"}, setup);
  CAPTURE(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(count_of(outcome.out, "underneath: 1") == 1);
}

TEST_CASE("polling an idle null stream ends, and a blocking call leaves it ready", "[behaviour]") {
  const Outcome outcome = run_subject({"null-queries"}, with_dropin("all"));
  CAPTURE(outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE("polling with no pause ends, also after it has stepped down", "[behaviour]") {
  const Names suites = GENERATE(Names{"busy-polling"}, Names{"bypass-late", "busy-polling"});
  for (const std::string& mode : active_modes()) {
    const Outcome outcome = run_subject(suites, with_dropin(mode));
    CAPTURE(suites, mode, outcome.err);
    CHECK(outcome.status == 0);
  }
}

TEST_CASE("a program built by hipcc runs unmodified", "[behaviour]") {
  const std::string bodies = part("libpipeline_bodies.so");
  const std::string pipeline = part("pipeline-" + hip_version());
  const auto check = [&](const std::string& program, const std::string& mode) {
    Setup setup = with_dropin(mode);
    setup.preload.push_back(bodies);
    const Outcome outcome = run({program}, setup);
    CAPTURE(program, outcome.out, outcome.err);
    CHECK(count_of(outcome.out, "1234\n") == 5);
    CHECK(count_of(outcome.err, "promoted 2 streams") == 1);
  };
  for (const std::string& mode : active_modes()) check(pipeline, mode);
  check(part("pipeline_spt-" + hip_version()), "all");

  const Outcome control = run({pipeline}, {{part("libplain_promotion.so"), bodies}});
  CHECK(lines_of(control.out).size() == 5);
  CHECK(count_of(control.out, "1234\n") < 5);
}

TEST_CASE("with no device it passes the runtime's errors through", "[behaviour]") {
  SKIP_IF(hip_version() < "6.0", "this runtime crashes when HSA reports no GPU");
  Setup setup = with_dropin("all");
  setup.environment.emplace_back("SOFT_HSA_GPUS=0");
  const Outcome outcome = run_subject({"no-device"}, setup);
  CHECK(outcome.out == run_subject({"no-device"}, {{}, {"SOFT_HSA_GPUS=0"}}).out);
  CHECK(count_of(outcome.out, ": 100, last error 100") == 3);
}
