// Programs for `rill-run --check`. With WAITS=0 each leaves out the wait that it needs.
#include "batching/subject/subject.hpp"

using namespace subject;

namespace {

bool has_wait() { return setting("WAITS", 1) != 0; }
CUdeviceptr address_of(const void* pinned) { return reinterpret_cast<CUdeviceptr>(pinned); }

struct TwoStreams : Rig {
  TwoStreams() { ok(cuCtxSynchronize()); }
  ~TwoStreams() { finish(); }

  void order() const {
    if (!has_wait()) return;
    ok(cuEventRecord(event, first));
    ok(cuStreamWaitEvent(second, event, 0));
  }

  CUstream first = new_stream(), second = new_stream();
  CUevent event = new_event();
};

}  // namespace

SUBJECT(two_kernels_write_one_field) {
  const TwoStreams rig;
  ok(launch(rig.mix, {}, rig.first, rig.a, rig.b, Cell{1}));
  rig.order();
  ok(launch(rig.mix, {}, rig.second, rig.a, rig.b, Cell{2}));
}

SUBJECT(a_kernel_reads_what_a_fill_writes) {
  const TwoStreams rig;
  ok(cuMemsetD8Async(rig.b, 1, kFieldBytes, rig.first));
  rig.order();
  ok(launch(rig.mix, {}, rig.second, rig.a, rig.b, Cell{2}));
}

SUBJECT(a_copy_reads_what_a_kernel_writes) {
  const TwoStreams rig;
  ok(launch(rig.mix, {}, rig.first, rig.a, rig.b, Cell{1}));
  if (has_wait()) spin_until([&] { return cuStreamQuery(rig.first) == CUDA_SUCCESS; });
  ok(cuMemcpyAsync(address_of(rig.pinned), rig.a, kFieldBytes, rig.second));
}

SUBJECT(the_default_stream_follows_only_a_blocking_one) {
  const TwoStreams rig;
  ok(launch(rig.mix, {}, has_wait() ? new_stream(0) : rig.first, rig.a, rig.b, Cell{1}));
  Cell copy[kCells];
  ok(cuMemcpyDtoH(copy, rig.a, kFieldBytes));
}

SUBJECT(the_host_reads_a_download) {
  const TwoStreams rig;
  for (const int half : {0, 1})
    ok(cuMemsetD8Async(half ? rig.a : rig.b, 1, kFieldBytes, rig.first));
  Cell* result = nullptr;
  ok(cuMemHostAlloc(reinterpret_cast<void**>(&result), kFieldBytes, 0));
  ok(cuMemcpyAsync(address_of(result), rig.a, kFieldBytes, rig.first));
  rig.pinned[0] = 1;  // which is no part of the download
  if (has_wait()) ok(cuStreamSynchronize(rig.first));
  show("cell", result[0]);
}

SUBJECT(a_host_function_tells_of_a_download) {
  const TwoStreams rig;
  ok(cuMemsetD8Async(rig.a, 1, kFieldBytes, rig.first));
  Cell* result = nullptr;
  ok(cuMemHostAlloc(reinterpret_cast<void**>(&result), kFieldBytes, 0));
  ok(cuMemcpyAsync(address_of(result), rig.a, kFieldBytes, rig.first));
  static std::atomic<bool> has_run = false;
  ok(cuLaunchHostFunc(
      has_wait() ? rig.first : rig.second, [](void*) { has_run = true; }, nullptr));
  spin_until([&] { return has_run.load(); });
  show("cell", result[0]);
}

SUBJECT(two_kernels_write_halves) {
  const TwoStreams rig;
  constexpr unsigned kHalf = kCells / 2;
  ok(launch(rig.mix, {kHalf}, rig.first, rig.a, rig.b, Cell{1}));
  ok(launch(rig.mix, {kHalf}, rig.second, rig.a + (has_wait() ? kHalf : kHalf - 1) * sizeof(Cell),
            rig.b, Cell{2}));
}

SUBJECT(kernels_wait_for_each_other_and_the_host) {
  TwoStreams rig;
  for (unsigned round = 1; round <= 20; ++round) {
    rig.await(rig.first, rig.flags[0], round);
    rig.await(rig.second, rig.flags[1], round);
    rig.post(rig.second, rig.flags[0], round);
    rig.flags[1] = round;
    ok(cuCtxSynchronize());
  }
}
