#include "harness.hpp"

#include <cstdlib>
#include <sstream>
#include <stdexcept>

namespace dropin_test {
namespace {

std::string required(const char* name) {
  const char* value = std::getenv(name);
  if (!value) throw std::runtime_error(std::string(name) + " is not set; run this through ctest");
  return value;
}

}  // namespace

std::string hip_version() { return required("RILL_TEST_HIP_VERSION"); }
std::string hip_library() { return required("RILL_TEST_HIP_LIBRARY"); }
std::string part(const std::string& name) { return BINARY_DIR "/" + name; }

Setup with_dropin(const std::string& mode) {
  return {{DROPIN}, {"RILL_DROPIN=" + mode, "RILL_DROPIN_REPORT=1"}};
}

Outcome run(const std::vector<std::string>& command, const Setup& setup) {
  std::string preload = "LD_PRELOAD=";
  for (const std::string& library : setup.preload) preload += library + ":";
  const std::string library = hip_library();
  std::vector<std::string> environment = {
      "--unset=RILL_DROPIN",
      "--unset=RILL_DROPIN_REPORT",
      preload + SOFT_HSA,
      "LD_LIBRARY_PATH=" + library.substr(0, library.rfind('/')),
      "SOFT_HSA_GPUS=2",
      "SOFT_HSA_DELAY_US=50",
      "SOFT_HSA_FINISH_HANDLERS=1",
      "GPU_MAX_HW_QUEUES=256",  // streams that share a queue would hide each other's races
      "ASAN_OPTIONS=detect_leaks=0:use_sigaltstack=0:verify_asan_link_order=0"};
  environment.insert(environment.end(), setup.environment.begin(), setup.environment.end());
  return test::run(command, environment);
}

std::vector<std::string> lines_of(const std::string& text) {
  std::vector<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

int count_of(const std::string& text, const std::string& piece) {
  int count = 0;
  for (size_t at = text.find(piece); at != std::string::npos; at = text.find(piece, at + 1))
    ++count;
  return count;
}

}  // namespace dropin_test
