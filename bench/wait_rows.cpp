// What a blocking wait costs: in time, in processor time, and on a core that it has to share.
#include <thread>

#include "bench/target.hpp"

namespace bench {
namespace {

enum class WaitFor { kStream, kDevice };

/// `sample` is given one step: a kernel of that length, and a wait for it.
template <WaitFor kWhat = WaitFor::kStream, class Measure>
void add_wait(const Target& target, Group group, uint64_t kernel_ns, Measure sample) {
  if (target.vendor)
    group.add("raw", [=, &target]() -> Sampler {
      return [=, &target, raw = std::make_shared<RawObjects>(*target.vendor, 1, 0)] {
        return sample([&] {
          target.task(raw->streams[0], kernel_ns);
          kWhat == WaitFor::kStream ? raw->synchronize()
                                    : check(target.vendor->device_synchronize());
        });
      };
    });
  group.add("rill", [=, &target]() -> Sampler {
    return [=, &target, streams = std::make_shared<Streams>(target.context, 1)] {
      return sample([&] {
        target.task(streams->front(), kernel_ns);
        kWhat == WaitFor::kStream ? streams->synchronize() : target.context.synchronize();
      });
    };
  });
  register_group(std::move(group));
}

}  // namespace

void add_wait_rows(const Target& target) {
  if (!target.has_kernels()) return;
  // The mean of many waits, since now and then one loads spare modules.
  add_wait<WaitFor::kDevice>(target, {"wait_device", "kernel_us:0", "raw", 21}, 0,
                             [](auto step) { return time_batches(1, 128, step, [] {}); });
  add_wait(target, {"wait", "kernel_us:0", "raw", 21}, 0,
           [](auto step) { return time_batches(50, 1, step, [] {}); });
  for (const int kernel_us : {7000, 30'000})
    add_wait(target, {"wait", "kernel_us:" + std::to_string(kernel_us), "raw", 9}, kernel_us * 1000,
             [](auto step) { return time_batches(1, 1, step, [] {}); });
  add_wait(target, {"wait_cpu", "kernel_ms:500", "raw", 1}, 500'000'000, [](auto step) {
    const double start = cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    step();
    return cpu_ns(CLOCK_THREAD_CPUTIME_ID) - start;
  });
  // The mean, because what is lost is a whole time slice now and then.
  for (const int kernel_us : {100, 2000})
    add_wait(target, {"wait_shared_core", "kernel_us:" + std::to_string(kernel_us), "raw", 3},
             kernel_us * 1000, [kernel_us](auto step) {
               const OneCore pinned;
               const std::jthread busy([](const std::stop_token& token) {
                 while (!token.stop_requested()) {
                 }
               });
               return time_batches(1, 30'000 / kernel_us, step, [] {});
             });
}

}  // namespace bench
