// `rill-run --check` on plain CUDA programs.
#include "batching/harness.hpp"

using namespace batching;

namespace {

test::Outcome run_checked(const std::string& subject, bool waits) {
  return run({rill_run(), "--check", part("subject"), subject}, {waits ? "WAITS=1" : "WAITS=0"});
}

}  // namespace

TEST_CASE("a plain program is clean with its wait, and is reported by line without it",
          "[device][check]") {
  const auto [subject, is_certain, words] = GENERATE(table<std::string, bool, std::string>({
      {"two_kernels_write_one_field", true, "kernel 'mix' writes them"},
      {"a_kernel_reads_what_a_fill_writes", false, "kernel 'mix' may read them"},
      {"a_copy_reads_what_a_kernel_writes", true, "a copy reads them"},
      {"the_default_stream_follows_only_a_blocking_one", true, "a copy reads them"},
      {"the_host_reads_a_download", true, "host code touches them"},
      {"a_host_function_tells_of_a_download", true, "host code touches them"},
      {"two_kernels_write_halves", true, "of the allocation of 512 bytes"},
  }));
  const test::Outcome right = run_checked(subject, true), wrong = run_checked(subject, false);
  INFO(subject << ", with the wait:\n" << right.err << "and without:\n" << wrong.err);
  CHECK(right.status == 0);
  CHECK(right.out == run_bare(subject).out);
  CHECK(contains(right.err, "It found 0 races and 0 possible races"));
  CHECK(wrong.status == (is_certain ? 66 : 0));
  CHECK(contains(wrong.err, is_certain ? "1 race and 0 possible" : "0 races and 1 possible race"));
  CHECK(contains(wrong.err, words));
  CHECK(contains(wrong.err, "tests/batching/subject/"));
}

TEST_CASE("checking hangs no kernel that waits for another or for the host", "[device][check]") {
  const char* const subject = "kernels_wait_for_each_other_and_the_host";
  const test::Outcome outcome = run_checked(subject, true);
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(outcome.out == run_bare(subject).out);
  CHECK(figure(outcome, " operations") >= 40);
}

TEST_CASE("no setting for batching turns checking off, and a driver that does so is named",
          "[check]") {
  SKIP_IF(!is_simulated(), "it needs an older driver");
  const auto run_with = [](const std::string& setting) {
    return run({rill_run(), "--check", part("subject"), "two_kernels_write_one_field"},
               {"WAITS=0", setting});
  };
  CHECK(run_with("RILL_DROPIN=off").status == 66);
  CHECK(run_with("RILL_BATCH=often").status == 66);
  CHECK(
      contains(run_with("SIM_DRIVER_VERSION=12030").err, "not checking CUDA's calls: the driver"));
}
