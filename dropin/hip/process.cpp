#include "dropin/hip/process.hpp"

#include <unistd.h>

#include <mutex>

#include "base/immortal.hpp"
#include "dropin/hip/own_calls.hpp"

namespace rill::dropin {
namespace {

struct Decision {
  std::once_flag once;
  pid_t pid = 0;  // a forked child has nothing of its own to report
  std::string summary;
};

Mode choose(std::string& summary) {
  const auto pass = [&](const std::string& reason) {
    summary = "passed calls through (" + reason + ")";
    return Mode::kPassThrough;
  };
  const auto pass_aloud = [&](const std::string& reason) {
    say(reason + "; passing calls through");
    return pass(reason);
  };

  const Request request = read_request();
  if (request == Request::kOff) return pass("switched off");
  const Mode requested = request == Request::kAll ? Mode::kAll : Mode::kStreams;
  if (const char* reason = process.bypass) return pass(reason);

  const bool complete = hip.resolve();
  // Before 6.4 both read one variable, which the first clears.
  const int result = complete && hip.get_last_result ? hip.get_last_result() : kSuccess;
  if (complete) keep_last_error();
  int number = 0;
  if (hip.get_version) hip.get_version(&number);
  version = {number / 10'000'000, number / 100'000 % 100};
  if (version.keeps_last_result())
    last_error.result.owed = result;
  else if (result != kSuccess)
    last_error.error.owed = result;
  const std::string runtime =
      "HIP " + std::to_string(version.major) + "." + std::to_string(version.minor);
  if (!complete || !version.known() || (version.keeps_last_result() && !hip.get_last_result)) {
    last_error.disturbed = false;  // the stand-in may mean something else there
    return pass_aloud(runtime + " is not a runtime that it knows (5.2 to 7.2)");
  }

  if (own_call(hip.get_device_count, &process.device_count)) return pass("no device");
  if (requested == Mode::kStreams && !version.blocking_streams_scan()) {
    summary = "only capture queries (blocking streams are already fast on " + runtime + ")";
    return Mode::kCaptureQueries;
  }
  if (!version.records_fence_by_default()) expect_unfenced_markers();
  summary = (requested == Mode::kAll ? "mode all on " : "mode streams on ") + runtime;
  return requested;
}

[[gnu::destructor]] void report() {
  if (!process.reporting) return;
  const Decision& decision = base::immortal<Decision>();
  if (decision.pid != getpid()) return;
  std::string line = decision.summary + ": promoted " + std::to_string(process.promoted_streams) +
                     " streams, handled " + std::to_string(process.handled_calls) +
                     " calls, moved " + std::to_string(process.redirected_calls) +
                     " off the null stream";
  if (process.mode != Mode::kPassThrough && process.bypass)
    line += std::string("; stepped down (") + process.bypass.load() + ")";
  say(line);
}

}  // namespace

const char* const kVendor = "HIP";

Mode decide_mode() {
  Decision& decision = base::immortal<Decision>();
  std::call_once(decision.once, [&] {
    this_thread.in_wrapper = true;
    decision.pid = getpid();
    process.reporting = report_requested();
    process.mode = choose(decision.summary);
    restore_last_error();
    this_thread.in_wrapper = false;
  });
  return process.mode;
}

void expect_unfenced_markers() {
  if (version.query_skips_fence() && !process.unfenced_markers) process.unfenced_markers = true;
}

}  // namespace rill::dropin
