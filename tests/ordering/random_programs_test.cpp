// RILL_TEST_PROGRAMS says how many programs run (2,000), and RILL_TEST_SEED which is the first (1).
#include <cstdio>
#include <thread>

#include "base/settings.hpp"
#include "ordering/program.hpp"
#include "support/catch.hpp"

using namespace test::ordering;

namespace {

/// So many programs in a row share a context, its thread and one kind of driver.
constexpr uint32_t kBatch = 25;

Traits traits_for(uint32_t seed) {
  std::mt19937 random(seed / kBatch);
  const auto coin = [&] { return random() % 2 == 0; };
  return {.quirks = coin() ? 0 : static_cast<uint32_t>(random() % 16),
          .queue_depth = coin() ? 0U : 4U,
          .graphs_own_memory = coin(),
          .updates_in_place = coin(),
          .has_capture_stand_ins = coin(),
          .operation_depth = coin() ? 0U : 5U};
}

struct Outcome {
  std::string finding;
  size_t accesses;
  uint64_t history;
};

/// Stops at the first finding.
Outcome run_programs(const Traits& traits, uint32_t first, uint32_t end,
                     std::string_view sabotaged_step = {}, Sabotage fault = Sabotage::none) {
  Driver driver(traits);
  std::string finding;
  std::thread([&] {
    for (uint32_t seed = first; seed < end && finding.empty(); ++seed) {
      Program program(driver, seed);
      program.sabotage(sabotaged_step, fault);
      finding = program.run();
      if (finding.empty()) continue;
      finding.insert(0, "program " + std::to_string(seed) + " of a batch from " +
                            std::to_string(first) + ", quirks " + std::to_string(traits.quirks) +
                            ": ");
    }
  }).join();
  return {finding, driver.machine.accesses, driver.machine.history};
}

}  // namespace

TEST_CASE("random programs have no access that nothing orders") {
  const uint32_t count = rill::base::number_setting("RILL_TEST_PROGRAMS", 2000, 1, 1 << 30);
  const uint32_t first = rill::base::number_setting("RILL_TEST_SEED", 1, 0, 1 << 30);
  size_t accesses = 0;
  for (uint32_t seed = first, end = 0; seed < first + count; seed = end) {
    end = std::min(first + count, (seed / kBatch + 1) * kBatch);
    const Outcome outcome = run_programs(traits_for(seed), seed, end);
    INFO(outcome.finding);
    CHECK(outcome.finding.empty());
    accesses += outcome.accesses;
  }
  std::printf("%u programs from seed %u made %zu accesses\n", count, first, accesses);
}

TEST_CASE("the same seeds give the same accesses in the same order") {
  const auto history = [](uint32_t first) {
    return run_programs(traits_for(first), first, first + kBatch).history;
  };
  for (const uint32_t first : {kBatch, 2 * kBatch, 3 * kBatch}) {
    const uint64_t once = history(first);
    CHECK(history(first) == once);
    CHECK(history(first + 1) != once);
  }
}

TEST_CASE("random programs notice one lost wait or one false answer") {
  using enum Sabotage;
  for (const auto& [step, fault] : {std::pair{"kernel", skip_wait},
                                    {"compiled kernel", claim_finished},
                                    {"take scratch", skip_wait},
                                    {"take scratch", claim_finished},
                                    {"use scratch on", skip_wait},
                                    {"copy", claim_finished},
                                    {"replace buffer", claim_finished},
                                    {"launch graph", skip_wait},
                                    {"wait for event", skip_wait},
                                    {"poll", claim_finished}}) {
    INFO(step);
    bool raced = false;
    for (uint32_t seed = 0; seed < 2000 && !raced; seed += kBatch)
      raced = run_programs({}, seed, seed + kBatch, step, fault).finding.find("race") !=
              std::string::npos;
    CHECK(raced);
  }
}

// The simulated device sees the races that this run had, with all that rill happened to learn as
// order. The promises allow for those of any run. The checker must lie between the two.
TEST_CASE("RILL_CHECK agrees with the simulated device", "[.checker]") {
  REQUIRE(rill::is_checking());
  const uint32_t count = rill::base::number_setting("RILL_TEST_PROGRAMS", 2000, 1, 1 << 30);
  const uint32_t first = rill::base::number_setting("RILL_TEST_SEED", 1, 0, 1 << 30);
  kernels_capture_addresses = GENERATE(false, true);
  size_t by_device = 0, by_checker = 0, by_promises = 0;
  std::string disagreement;
  const auto run = [&](Driver& driver, uint32_t seed, bool forgets_a_wait) {
    Program program(driver, seed);
    if (forgets_a_wait) program.forget_a_wait();
    const std::string finding = program.run();
    const bool reported = rill::clear_reports() > 0;
    by_device += !finding.empty(), by_checker += reported, by_promises += program.may_race();
    if (!finding.empty() && !(reported && finding.starts_with("race")))
      disagreement = "missed in program " + std::to_string(seed) + ": " + finding;
    if (reported && !program.may_race())
      disagreement = "false in program " + std::to_string(seed) + ": " + program.report();
  };
  for (uint32_t seed = first; seed < first + count && disagreement.empty();) {
    Driver driver(traits_for(seed));
    const uint32_t end = std::min(first + count, (seed / kBatch + 1) * kBatch);
    std::thread([&] {
      for (; seed < end && disagreement.empty(); ++seed)
        run(driver, seed, false), run(driver, seed, true);
    }).join();
  }
  std::printf(
      "of %u programs with a wait left out, the device saw a race in %zu, the checker in %zu, "
      "and the promises allow one in %zu\n",
      count, by_device, by_checker, by_promises);
  INFO(disagreement);
  REQUIRE(disagreement.empty());
  // The checker waits for a kernel that it watches, which hides most races from the device.
  CHECK((by_device > count / 100 || kernels_capture_addresses));
  CHECK(by_checker > by_promises * 8 / 10);
}
