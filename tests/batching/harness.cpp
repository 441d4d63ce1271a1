#include "batching/harness.hpp"

#include <algorithm>

namespace batching {

bool is_simulated() {
  const char* device = std::getenv("RILL_DEVICE");
  return !device || !std::string(device).starts_with("cuda");
}

std::string part(const std::string& name) { return test::this_program().parent_path() / name; }

std::string rill_run() { return std::filesystem::canonical(part("../rill-run")); }

std::string dropin() {
  return std::filesystem::path(part("../../lib/librill_cuda_dropin.so.0")).lexically_normal();
}

test::Outcome run(const Words& command, const Words& environment, int seconds) {
  const Words driver = is_simulated() ? Words{"LD_LIBRARY_PATH=" + part("simulated")} : Words{};
  const auto first_setting = std::ranges::find_if(
      environment, [](const std::string& word) { return !word.starts_with("--"); });
  Words all = environment;
  all.insert(all.begin() + (first_setting - environment.begin()), driver.begin(), driver.end());
  return test::run(command, all, seconds);
}

test::Outcome run_bare(const std::string& subject, const Words& environment) {
  return run({part("subject"), subject}, environment);
}

test::Outcome run_batched(const std::string& subject, const Words& environment, int seconds) {
  return run({rill_run(), "--report", part("subject"), subject}, environment, seconds);
}

long figure(const test::Outcome& outcome, const std::string& label) {
  const size_t end = outcome.err.find(label);
  if (end == std::string::npos) return -1;
  const size_t start = outcome.err.find_last_not_of("0123456789,", end - 1) + 1;
  std::string digits = outcome.err.substr(start, end - start);
  std::erase(digits, ',');
  return std::stol(digits);
}

test::Outcome check_as_bare(const std::string& subject, const Words& environment, int status) {
  const test::Outcome bare = run_bare(subject, environment);
  test::Outcome batched = run_batched(subject, environment);
  INFO(subject << ", bare:\n" << bare.err << "batched:\n" << batched.err);
  CHECK(bare.status == status);
  CHECK_FALSE(bare.out.empty());
  for (const char* failure : {"timed out", "still held", "returned early", "ran: 0"})
    CHECK_FALSE(contains(bare.out, failure));
  CHECK(batched.status == status);
  CHECK(batched.out == bare.out);
  return batched;
}

}  // namespace batching
