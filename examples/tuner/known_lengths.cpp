// How close rill::measure comes on kernels of known length, beside a plain pair of events.
#include <rill/timing.hpp>

#include "common/common.hpp"

namespace {

/// known_lengths.cu for the host.
void spin(long long nanoseconds) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::nanoseconds(nanoseconds);
  while (std::chrono::steady_clock::now() < end) {
  }
}

void compare() {
  const rill::Context context = rill::Context::open();
  const rill::Stream stream(context);
  const rill::Kernel kernel = example::is_host(context)
                                  ? rill::Kernel::host(context, spin)
                                  : example::load_gpu_code(context, "known_lengths").kernel("spin");
  std::printf("medians in us on %s\n%10s %12s %10s %10s %10s  within 2%% or 1 us\n",
              context.info().name, "length", "plain events", "measure", "spread", "flushed");

  for (const long long length : {5, 10, 20, 50, 100, 500, 1000, 5000}) {
    const auto launch = [&] { stream.launch(kernel, {1, 1}, length * 1000); };
    const rill::Measurement warm = rill::measure(stream, launch);
    const rill::Measurement flushed =
        rill::measure(stream, launch, {.cache = rill::Cache::flushed});
    // With no hold and the overhead put back, it is a record, a launch and a record.
    const rill::Measurement plain = rill::measure(stream, launch, {.hold = {}});
    const auto close = [length](const rill::Measurement& time) {
      return std::abs(time.median.count() - length) <= std::max(0.02 * length, 1.0);
    };
    std::printf("%10lld %12.2f %10.2f %10.2f %10.2f  %s\n", length,
                (plain.median + plain.overhead).count(), warm.median.count(), warm.spread.count(),
                flushed.median.count(), close(warm) && close(flushed) ? "yes" : "no");
  }
}

}  // namespace

int main() { return example::run(compare); }
