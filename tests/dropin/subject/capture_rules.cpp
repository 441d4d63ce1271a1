// Captures on streams that the drop-in orders. Each rule destroys its streams, because HIP 5.2
// never lets go of a fork and HIP 6.3 never lets go of an invalidated stream.
#include <malloc.h>

#include <thread>

#include "subject.hpp"

namespace {

class Capture {
 public:
  explicit Capture(hipStream_t stream, hipStreamCaptureMode mode = hipStreamCaptureModeGlobal)
      : stream_(stream) {
    SHOW(hipStreamBeginCapture(stream, mode));
  }

  ~Capture() {
    if (stream_ != hipStreamPerThread) HIP(hipStreamDestroy(stream_));
  }

  /// Null if the capture failed.
  hipGraphExec_t end() {
    hipGraph_t graph = nullptr;
    hipGraphExec_t executable = nullptr;
    size_t nodes = 0;
    if (SHOW(hipStreamEndCapture(stream_, &graph))) return nullptr;
    HIP(hipGraphGetNodes(graph, nullptr, &nodes));
    show("nodes", static_cast<long long>(nodes));
    HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    return executable;
  }

 private:
  hipStream_t stream_;
};

hipStreamCaptureMode mode_that_allows_event_queries() {
  return runtime_version() < 700 ? hipStreamCaptureModeGlobal : hipStreamCaptureModeRelaxed;
}

void show_null_status() {
  auto status = hipStreamCaptureStatusInvalidated;
  unsigned long long id = 0;
  SHOW(hipStreamIsCapturing(nullptr, &status));
  SHOW(hipStreamIsCapturing(nullptr, nullptr));
  SHOW(hipStreamGetCaptureInfo(nullptr, &status, &id));
  SHOW(hipStreamGetCaptureInfo_v2(nullptr, &status, &id, nullptr, nullptr, nullptr));
  show("status", status);
}

void the_null_stream_stays_usable_and_outside() {
  uint32_t* cell = make_cell();
  SHOW(hipStreamBeginCapture(nullptr, hipStreamCaptureModeGlobal));
  for (hipStream_t stream :
       {make_stream(), make_stream(hipStreamNonBlocking), hipStreamPerThread}) {
    launch_mix(nullptr, assign(cell, 1, kSlowMicros));
    hipEvent_t earlier = record(nullptr);
    record(make_stream());
    Capture capture(stream);
    SHOW(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
    launch_mix(stream, assign(cell, 2));
    show_null_status();
    if (runtime_version() < 700) {  // see the next rule
      SHOW(hipEventSynchronize(earlier));
      EXPECT(*cell == 1);
    }
    if (runtime_version() < 700)  // which crashes at the end of such a capture
      SHOW(hipStreamWaitEvent(nullptr, record(stream), 0));
    launch_mix(nullptr, assign(cell, 3));
    SHOW(hipStreamSynchronize(nullptr));
    SHOW(hipStreamQuery(nullptr));
    EXPECT(capture.end());
    EXPECT(*cell == 3);
    show_null_status();
  }
}

void a_null_stream_event_meets_the_same_refusals() {
  for (const auto ask : {hipEventSynchronize, hipEventQuery}) {
    hipEvent_t earlier = record(nullptr);
    HIP(hipEventSynchronize(earlier));
    Capture capture(make_stream());
    SHOW(ask(earlier));
    capture.end();
  }
}

// These calls fail without touching the last error, so an earlier one has to survive them.
void blocking_copies_are_refused() {
  uint32_t* cell = make_cell();
  uint32_t value = 0;
  for (const auto mode : {hipStreamCaptureModeGlobal, hipStreamCaptureModeRelaxed}) {
    hipStream_t used = make_stream();
    hipStream_t stream = make_stream();
    Capture capture(stream, mode);
    launch_mix(stream, assign(cell, 1));
    record(used);
    SHOW(hipSetDevice(99));
    SHOW(hipMemcpyDtoH(&value, cell, 4));
    SHOW(hipMemcpy(&value, cell, 4, hipMemcpyDeviceToHost));
    capture.end();
    SHOW(hipMemcpy(&value, cell, 4, hipMemcpyDeviceToHost));
  }
}

void work_before_a_capture_stays_ordered() {
  hipStream_t stream = make_stream();
  hipStream_t other = make_stream();
  record(nullptr);
  Gate gate(stream);
  Capture capture(stream, hipStreamCaptureModeRelaxed);
  EXPECT(completes(record(other)));
  EXPECT(stays_pending(record(nullptr)));
  gate.open();
  capture.end();
  EXPECT(waits_for(stream, nullptr));
  EXPECT(waits_for(nullptr, stream));
}

void a_fork_is_captured_and_then_ordered_again() {
  uint32_t* cell = make_cell();
  hipStream_t origin = make_stream(hipStreamNonBlocking);
  hipStream_t fork = make_stream();
  Gate gate(fork);
  Capture capture(origin, mode_that_allows_event_queries());
  launch_mix(origin, assign(cell, 1));
  SHOW(hipStreamWaitEvent(fork, record(origin), 0));
  launch_mix(fork, {cell, nullptr, 10, 2, 0});
  show_null_status();
  EXPECT(stays_pending(record(nullptr)));
  gate.open();
  SHOW(hipStreamWaitEvent(origin, record(fork), 0));
  hipGraphExec_t executable = capture.end();
  HIP(hipGraphLaunch(executable, nullptr));
  HIP(hipStreamSynchronize(nullptr));
  EXPECT(*cell == 12);
  if (runtime_version() >= 600) EXPECT(waits_for(fork, nullptr) && waits_for(nullptr, fork));
  HIP(hipStreamDestroy(fork));
}

// A capture on one thread begins and ends at any moment of another's null-stream calls.
void other_threads_do_not_break_a_capture() {
  std::atomic<bool> done{false};
  uint32_t* cell = make_cell();
  hipStream_t stream = make_stream();
  hipStream_t worker_stream = make_stream();
  hipEvent_t event = make_event();
  std::thread worker([&] {
    for (uint32_t round = 1; !done; ++round) {
      launch_mix(worker_stream, assign(cell, round));
      HIP(hipEventRecord(event, nullptr));
      HIP(round % 2 ? hipEventSynchronize(event) : hipStreamSynchronize(nullptr));
      EXPECT(*cell == round);
    }
  });
  for (int round = 0; round < 300; ++round) {
    hipGraph_t graph = nullptr;
    HIP(hipStreamBeginCapture(stream, mode_that_allows_event_queries()));
    HIP(hipMemsetAsync(cell, 0, 4, stream));
    std::this_thread::yield();
    HIP(hipStreamEndCapture(stream, &graph));
    HIP(hipGraphDestroy(graph));
    HIP(hipStreamSynchronize(stream));
    launch_mix(stream, assign(cell + 1, 0));
    HIP(hipStreamSynchronize(stream));
  }
  done = true;
  worker.join();
}

// HIP 6.3 frees a launched graph at a later wait, and a null-stream wait covers every stream.
void a_null_stream_wait_frees_graphs() {
  if (runtime_version() != 603) return;
  static std::atomic<bool> freed;
  hipStream_t stream = make_stream();
  hipGraph_t graph = nullptr;
  hipGraphExec_t executable = nullptr;
  void* object = nullptr;
  HIP(hipStreamBeginCapture(stream, hipStreamCaptureModeRelaxed));
  launch_mix(stream, assign(make_cell(), 1));
  HIP(hipStreamEndCapture(stream, &graph));
  HIP((optional<void**, void*, void (*)(void*), int, int>("hipUserObjectCreate")(
      &object, &freed, [](void*) { freed = true; }, 1, 1)));
  HIP((optional<hipGraph_t, void*, int, int>("hipGraphRetainUserObject")(graph, object, 1, 1)));
  HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  HIP(hipGraphLaunch(executable, stream));
  HIP(hipGraphDestroy(graph));
  HIP(hipGraphExecDestroy(executable));
  record(nullptr);
  HIP(hipStreamSynchronize(nullptr));
  EXPECT(freed);
}

void status_queries_leak_nothing() {
  constexpr size_t kQueries = 4000;
  const hipStream_t stream = make_stream();
  uint32_t* const cell = make_cell();
  Capture capture(stream);
  auto status = hipStreamCaptureStatusNone;
  const size_t before = mallinfo2().uordblks;
  for (size_t i = 0; i < kQueries; ++i) HIP(hipStreamIsCapturing(stream, &status));
  EXPECT(status == hipStreamCaptureStatusActive && mallinfo2().uordblks < before + 100 * kQueries);
  launch_mix(stream, assign(cell, 1));
  capture.end();
}

}  // namespace

void capture_rules() {
  for (const auto rule :
       {the_null_stream_stays_usable_and_outside, a_null_stream_event_meets_the_same_refusals,
        blocking_copies_are_refused, work_before_a_capture_stays_ordered,
        a_fork_is_captured_and_then_ordered_again, other_threads_do_not_break_a_capture,
        a_null_stream_wait_frees_graphs, status_queries_leak_nothing}) {
    rule();
    HIP(hipDeviceSynchronize());
  }
}
