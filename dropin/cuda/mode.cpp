#include "dropin/cuda/mode.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <fstream>

#include "base/settings.hpp"
#include "dropin/common/first_use.hpp"
#include "dropin/common/settings.hpp"
#include "dropin/cuda/checking.hpp"
#include "dropin/cuda/context.hpp"
#include "dropin/cuda/report.hpp"

const char* const rill::dropin::kVendor = "CUDA";

namespace rill::dropin::cuda {
namespace {

constexpr int kOldestDriver = 12040;  // the first that gives the sizes of a kernel's parameters

bool is_traced() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);)
    if (line.starts_with("TracerPid:")) return base::trimmed(line.substr(10)) != "0";
  return false;
}

// A sanitizer that cannot see the drop-in's own synchronisation would report errors in it.
bool has_host_sanitizer() {
#ifdef RILL_SANITIZED
  return false;
#else
  const bool found = dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path");
  dlerror();
  return found;
#endif
}

/// Empty if there is none.
std::string reason_to_pass_through(bool checks) {
  int version = 0;
  if (driver.cuDriverGetVersion(&version) != 0 || version < kOldestDriver)
    return "the driver is for CUDA " + std::to_string(version / 1000) + "." +
           std::to_string(version % 1000 / 10) + ", and " + (checks ? "checking" : "batching") +
           " needs 12.4";
  if (const char* name = driver.missing()) return std::string("the driver lacks ") + name;
  if (checks) return "";  // which holds nothing
  if (const auto blocking = base::setting("CUDA_LAUNCH_BLOCKING");
      !blocking.empty() && blocking != "0")
    return "CUDA_LAUNCH_BLOCKING is set";
  if (is_traced()) return "the program runs under a debugger";
  if (!base::setting("NV_SANITIZER_INJECTION_PORT_BASE").empty() ||
      LoadedLibrary::find("libsanitizer-collection.so"))
    return "the program runs under compute-sanitizer";
  if (has_host_sanitizer()) return "the program was built with a sanitizer";
  return "";
}

// This runs before the driver's own teardown, which was registered earlier.
void at_exit() {
  if (process.mode == Process::Mode::kHandles && !is_in_engine) hold_nothing_more();
}

// The child has no helper thread, and its copies of the locks may be taken. It cannot use the
// parent's contexts either, and what was held is the parent's to send.
void in_forked_child() {
  process.mode = Process::Mode::kPassesThrough;
  process.is_reporting = false;
}

Process::Mode choose_mode() {
  try {
    process.is_reporting = report_requested();
    const bool checks = check_requested();
    if (!checks) process.batching = batch::read_settings();
    const std::string reason = reason_to_pass_through(checks);
    if (!reason.empty()) throw std::runtime_error(reason);
    if (pthread_atfork(nullptr, nullptr, in_forked_child) != 0 || std::atexit(at_exit) != 0)
      throw std::bad_alloc();
    if (!checks) return Process::Mode::kHandles;
    load_checker();
    return Process::Mode::kChecks;
  } catch (const std::exception& error) {
    step_aside(error.what());
    return Process::Mode::kPassesThrough;
  }
}

[[gnu::destructor]] void at_unload() {
  if (has_missed_library())
    step_aside(
        "the drop-in was not told when the driver was loaded, as in a program built with -pg");
  if (process.is_reporting && process.mode == Process::Mode::kHandles) keep_books(print_report);
}

}  // namespace

Process::Mode decide_mode() {
  static const Process::Mode mode = process.mode = choose_mode();
  return mode;
}

}  // namespace rill::dropin::cuda
