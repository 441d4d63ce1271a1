// Starts the programs of subject/ and programs/, on the simulated driver or, if RILL_DEVICE names
// one, on a GPU.
#pragma once

#include "support/catch.hpp"
#include "support/child.hpp"

namespace batching {

using Words = std::vector<std::string>;

inline Words operator+(Words a, const Words& b) {
  a.insert(a.end(), b.begin(), b.end());
  return a;
}

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

/// Everything that can be held is, and only a call sends it: the helper thread waits ten minutes.
inline const Words kHeldForGood = {"RILL_BATCH=always", "RILL_BATCH_HOLD_US=600000000"};
inline const Words kAlways = {"RILL_BATCH=always"};

bool is_simulated();
/// The path of something that tests/batching/CMakeLists.txt builds.
std::string part(const std::string& name);
std::string rill_run();
std::string dropin();

test::Outcome run(const Words& command, const Words& environment = {}, int seconds = 60);
test::Outcome run_bare(const std::string& subject, const Words& environment = {});
/// With a report on standard error.
test::Outcome run_batched(const std::string& subject, const Words& environment = {},
                          int seconds = 60);

/// The number that stands before `label` in a report, or -1.
long figure(const test::Outcome& outcome, const std::string& label);
inline long in_graphs(const test::Outcome& outcome) { return figure(outcome, " of them"); }

/// Checks that a subject prints the same and ends the same, bare and batched, and that it never
/// gave up waiting. Returns the batched run.
test::Outcome check_as_bare(const std::string& subject, const Words& environment, int status = 0);

}  // namespace batching
