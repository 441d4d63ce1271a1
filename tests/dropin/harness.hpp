// Starts a program on the HIP runtime under test and collects what it prints.
#pragma once

#include <string>
#include <vector>

#include "support/child.hpp"

namespace dropin_test {

/// The runtime under test, from the environment that ctest sets. For example "6.3".
std::string hip_version();
std::string hip_library();

/// The path of something that tests/dropin/CMakeLists.txt builds.
std::string part(const std::string& name);

struct Setup {
  std::vector<std::string> preload;
  std::vector<std::string> environment;  // NAME=value
};

/// The drop-in preloaded, with RILL_DROPIN set to `mode` and the report on.
Setup with_dropin(const std::string& mode);

using test::Outcome;

/// Runs `command` over the software HSA layer.
Outcome run(const std::vector<std::string>& command, const Setup& setup = {});

std::vector<std::string> lines_of(const std::string& text);
int count_of(const std::string& text, const std::string& piece);

}  // namespace dropin_test
