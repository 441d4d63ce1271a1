// Programs that wait for the device through librill, beside raw calls.
#include <rill/rill.hpp>

#include "batching/subject/subject.hpp"

using namespace subject;

namespace {

constexpr unsigned kRounds = 300;  // more waits than librill has spare modules

/// Repeats `round` while another thread keeps waiting for the device, until both have had their
/// turns.
void beside_device_waits(const std::function<void(unsigned)>& round) {
  const rill::Context gpu = rill::Context::open("cuda:0");
  std::atomic<unsigned> waits = 0;
  const std::jthread waiting([&](const std::stop_token& token) {
    for (; !token.stop_requested(); ++waits) gpu.synchronize();
  });
  for (unsigned number = 1; number <= kRounds || waits < kRounds; ++number) round(number);
}

void show_whether_waits_load_modules() {
  const rill::Context gpu = rill::Context::open("cuda:0");
  const auto loaded = simulated<size_t()>("sim_empty_modules_loaded");
  const size_t before = loaded();
  for (unsigned i = 0; i < kRounds; ++i) gpu.synchronize();
  show("loads", loaded() > before);
}

void capture(CUstream stream, const std::function<void()>& meanwhile) {
  CUgraph graph = nullptr;
  ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  meanwhile();
  ok(cuStreamEndCapture(stream, &graph));
  ok(cuGraphDestroy(graph));
}

}  // namespace

SUBJECT(kernels_wait_for_later_launches) {
  const Rig rig;
  CUstream first = new_stream(), second = new_stream();
  beside_device_waits([&](unsigned number) {
    rig.await(first, rig.flags[0], number);
    std::this_thread::yield();
    rig.post(second, rig.flags[0], number);
    ok(cuStreamSynchronize(first));
  });
  rig.finish();
}

SUBJECT(captures_begin) {
  Rig rig;
  CUstream stream = new_stream();
  beside_device_waits([&](unsigned) {
    for (int i = 0; i < 20; ++i) capture(stream, [&] { rig.step(stream); });
    std::this_thread::yield();
  });
  rig.finish();
}

SUBJECT(wait_covers_held_launches) {
  const rill::Context gpu = rill::Context::open("cuda:0");
  Rig rig;
  CUstream stream = new_stream();
  unsigned covered = 0;
  for (unsigned number = 1; number <= kRounds; ++number) {
    rig.step(stream);
    rig.post(stream, rig.flags[0], number);
    number % 2 == 0 ? gpu.synchronize() : gpu.synchronize(std::chrono::seconds(30));
    covered += rig.flags[0] == number;
  }
  show("not covered", kRounds - covered);
}

SUBJECT(loads_around_captures) {
  CUstream stream = new_stream();
  show_whether_waits_load_modules();
  capture(stream, show_whether_waits_load_modules);
  show("a failed begin", cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL) != 0);
  show_whether_waits_load_modules();
}

SUBJECT(loads_after_a_call_of_a_later_driver) {
  call_of_later_driver(new_field());
  show_whether_waits_load_modules();
}

SUBJECT(held_launch_is_refused) {
  const rill::Context gpu = rill::Context::open("cuda:0");
  Rig rig;
  gpu.synchronize();
  simulated<void(const char*)>("sim_fail_next")("cuLaunchKernelEx");
  rig.step(new_stream());
  for (const char* turn : {"first", "second"}) {
    const rill_status status = rill_context_synchronize(gpu.handle(), nullptr);
    show(turn, status == RILL_OK ? 0 : rill_last_error()->vendor_code);
  }
}
