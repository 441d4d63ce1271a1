// Cases that exit, fork, fault or need another environment run in a child process.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

namespace test {

struct Outcome {
  int status;  ///< the exit status, or 128 plus the signal
  std::string out, err;
};

std::filesystem::path this_program();

/// `environment` has entries like "NAME=value", on top of this process's. The child is killed after
/// `seconds`. A command with no directory is a tool of the system's. Any other runs on the HIP
/// runtime under test, and so through RILL_TEST_LOADER if that has its own C library.
Outcome run(const std::vector<std::string>& command,
            const std::vector<std::string>& environment = {}, int seconds = 60);

/// Runs one hidden test case of this program.
Outcome run_case(const std::string& name, const std::vector<std::string>& environment = {});

/// Under qemu, a program cannot be traced, nor be started by one of this machine's own programs.
inline bool is_emulated() { return std::getenv("QEMU_LD_PREFIX"); }

}  // namespace test

/// Checks that a hidden case passes in a child, and prints nothing on stderr.
#define CHECK_CHILD(...)                                       \
  do {                                                         \
    const test::Outcome outcome = test::run_case(__VA_ARGS__); \
    INFO(outcome.out << outcome.err);                          \
    CHECK(outcome.status == 0);                                \
    CHECK(test::contains(outcome.out, "All tests passed"));    \
    CHECK(outcome.err.empty());                                \
  } while (false)

/// A test case whose body runs in a child, with these entries in its environment.
#define ISOLATED_WITH(name, ...)                                  \
  TEST_CASE(name) { CHECK_CHILD("child: " name, {__VA_ARGS__}); } \
  TEST_CASE("child: " name, "[.]")
#define ISOLATED(name) ISOLATED_WITH(name, )
