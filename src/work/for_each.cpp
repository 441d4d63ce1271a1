#include "src/work/for_each.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/settings.hpp"
#include "base/thread_sanitizer.hpp"
#include "src/capture/capture.hpp"
#include "src/memory/naming.hpp"
#include "src/support/parallel_job.hpp"
#include "src/support/process.hpp"
#include "src/support/wait.hpp"
#include "src/work/host_call.hpp"

namespace rill::core {
namespace {

using namespace std::chrono_literals;

// Waking another thread costs about this much. Fewer indices than these may be done by then.
constexpr auto kWakeTime = 20us;
constexpr size_t kManyIndices = 1 << 17;
// So that a core that is late or busy holds the others up only a little.
constexpr size_t kPiecesPerThread = 16;

/// One run of a kernel. Threads take its pieces in turn.
struct Run final : ParallelJob {
  Run(rill_range_function function, void* user, size_t count, size_t pieces)
      : function(function), user(user), count(count), pieces(pieces) {}

  void work() noexcept override {
    while (do_piece()) continue;
  }

  /// False once no piece is left.
  bool do_piece() noexcept {
    const size_t index = taken.fetch_add(1, std::memory_order_relaxed);
    if (index >= pieces) return false;
    const auto start = [this](size_t at) {
      return count / pieces * at + std::min(at, count % pieces);
    };
    const HostFunctionScope scope;
    int result = 1;
    or_report("host kernel", [&] { result = function(start(index), start(index + 1), user); });
    if (result != 0) {
      failed = true;
      taken = pieces;
    }
    return true;
  }

  const rill_range_function function;
  void* const user;
  const size_t count, pieces;
  std::atomic<size_t> taken{0};
  std::atomic<bool> failed{false};
};

struct ForEach final : PendingRelease {
  static int run(const rill_launch_shape*, void* const*, void* self) {
    const auto& kernel = *static_cast<const ForEach*>(self);
    if (base::tsan::Operation* sanitized = base::tsan::running) {
      Run run{kernel.function, kernel.user, kernel.count,
              std::min(kernel.count, base::tsan::kParts)};
      sanitized->run_parts([&](size_t) { run.do_piece(); });
      return run.failed;
    }
    static const unsigned threads = base::usable_cpus(getpid());
    Run run{kernel.function, kernel.user, kernel.count,
            std::min<size_t>(kernel.count, threads * kPiecesPerThread)};
    // Alone, in steps that double, for as long as that may be the quicker way.
    const auto patience = Clock::now() + kWakeTime;
    for (size_t step = 1; run.count < kManyIndices && Clock::now() < patience; step *= 2)
      for (size_t i = 0; i < step; ++i)
        if (!run.do_piece()) return run.failed;
    run.offer(threads - 1, Run::Wake::kAll);
    run.work();
    run.withdraw();
    return run.failed;
  }

  bool is_urgent() const noexcept override { return false; }

  rill_range_function function = nullptr;
  void* user = nullptr;
  size_t count = 0;
  Owner owner;
};

}  // namespace

void for_each(Stream& stream, const char* name, size_t count, rill_range_function function,
              void* user, size_t user_bytes, rill_callback release, void* released) {
  if (!stream.context.can(RILL_CAPABILITY_HOST_KERNELS))
    stream.context.fail(RILL_ERROR_WRONG_DEVICE,
                        "'{}' was not built for this backend; build its file with that device's "
                        "compiler, or open the device with rill::open_for_kernels",
                        name);
  if (count == 0) {
    stream.context.check_alive();
    return Owner().take(release, released);
  }
  ParallelJob::prepare();
  auto kernel = std::make_unique<ForEach>();
  kernel->function = function;
  kernel->user = user;
  kernel->count = count;
  Submission::run(stream, Submission::kWork, name, [&](Submission& submission) {
    Keeper keeper(submission);
    if (submission.capture) {
      submission.capture->resources()->forget_latest_launch();
      keep_arguments(submission.stream, *submission.capture, &user, &user_bytes, 1);
    } else {
      use_arguments(submission, &user, &user_bytes, 1);
    }
    rill_host_kernel entry{ForEach::run, kernel.get()};
    const rill_launch launch{&entry, {sizeof launch.shape, {1, 1, 1}, {1, 1, 1}}};
    submission.call<&rill_backend::launch>(&launch);
    kernel->owner.take(release, released);
    keeper.keep(std::move(kernel));
  });
}

}  // namespace rill::core
