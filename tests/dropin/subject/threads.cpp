// Many submitters, and calls that block while another thread submits.
#include <barrier>
#include <random>
#include <thread>
#include <vector>

#include "subject.hpp"

namespace {

// Each thread passes one value between its streams and the null stream. Every step needs the order.
void submitters_keep_their_order() {
  constexpr int kThreads = 4;
  std::barrier together(kThreads);
  const auto submit = [&](unsigned seed) {
    uint32_t* cell = make_cell();
    const hipStream_t streams[] = {make_stream(), make_stream(), hipStreamPerThread};
    HIP(hipStreamSynchronize(hipStreamPerThread));
    // HIP 6.0 walks its set of streams without a lock, so none may come or go during the work.
    together.arrive_and_wait();
    std::mt19937 random(seed);
    uint32_t expected = 0;
    for (uint32_t step = 1; step <= 200; ++step) {
      Mix work{cell, nullptr, 31, step, random() % 8 ? 0U : 200U};
      launch_mix(step % 2 ? streams[random() % 3] : nullptr, work);
      work.to = &expected;
      work.apply();
      if (step % 25 != 0) continue;
      uint32_t seen = 0;
      HIP(hipMemcpy(&seen, cell, 4, hipMemcpyDeviceToHost));
      EXPECT(seen == expected);
    }
    together.arrive_and_wait();
  };
  std::vector<std::jthread> threads;
  for (unsigned seed = 0; seed < kThreads; ++seed) threads.emplace_back(submit, seed);
}

bool is_promoted(hipStream_t stream) {
  unsigned flags = 0;
  HIP((bare<hipStream_t, unsigned*>("hipStreamGetFlags")(stream, &flags)));
  return flags == hipStreamNonBlocking;
}

// The gate opens only after the submissions, so a lock held across `block` would hang them.
void submit_while_blocked(const std::function<hipError_t(hipStream_t held)>& block) {
  hipStream_t held = make_stream();
  hipStream_t other = make_stream();
  hipStream_t free = make_stream(hipStreamNonBlocking);
  uint32_t* cell = make_cell();
  Gate gate(held);
  record(other);
  std::atomic<bool> entered{false};
  std::atomic<bool> returned{false};
  const std::jthread blocked([&] {
    entered = true;
    HIP(block(held));
    returned = true;
  });
  EXPECT(eventually([&] { return entered.load(); }));
  for (uint32_t round = 1; round <= 3; ++round) {
    launch_mix(free, assign(cell, round, kSlowMicros));
    HIP(hipStreamSynchronize(free));
    // The runtime locks the null stream during such a call, which stops a real blocking stream.
    if (is_promoted(other)) record(other);
    HIP(hipSetDevice(1));
    hipStream_t passing = make_stream();
    record(passing);
    EXPECT(completes(record(nullptr)));
    HIP(hipStreamDestroy(passing));
    HIP(hipSetDevice(0));
    HIP(hipStreamDestroy(make_stream()));
  }
  EXPECT(!returned);
  gate.open();
}

}  // namespace

void threads() {
  submitters_keep_their_order();
  uint32_t* cell = make_cell();
  uint32_t value = 0;
  constexpr auto kDown = hipMemcpyDeviceToHost;
  submit_while_blocked([&](hipStream_t) { return hipMemcpy(&value, cell, 4, kDown); });
  submit_while_blocked([&](hipStream_t) { return hipMemcpy2D(&value, 4, cell, 4, 4, 1, kDown); });
  submit_while_blocked(
      [&](hipStream_t held) { return hipMemcpyWithStream(&value, cell, 4, kDown, held); });
  submit_while_blocked([](hipStream_t held) { return hipStreamSynchronize(held); });
  submit_while_blocked([](hipStream_t) { return hipStreamSynchronize(nullptr); });
  submit_while_blocked([](hipStream_t) { return hipDeviceSynchronize(); });
  submit_while_blocked([&](hipStream_t) { return hipFree(cell); });
}
