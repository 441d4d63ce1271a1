// What a program can see of streams: flags, errors, queries, and which streams wait for which.
#include <sched.h>

#include "subject.hpp"

namespace {

void show_flags_and_priority(hipStream_t stream) {
  unsigned flags = 99;
  int priority = 99;
  SHOW(hipStreamGetFlags(stream, &flags));
  SHOW(hipStreamGetPriority(stream, &priority));
  show("flags", flags);
  show("priority", priority);
  SHOW((optional<hipStream_t, unsigned*>("hipStreamGetFlags_spt")(stream, &flags)));
  show("flags", flags);
}

void flags_are_those_asked_for() {
  hipStream_t plain = nullptr;
  hipStream_t urgent = nullptr;
  HIP(hipStreamCreate(&plain));
  HIP(hipStreamCreateWithPriority(&urgent, hipStreamDefault, -1));
  for (hipStream_t stream :
       {plain, urgent, make_stream(), make_stream(hipStreamNonBlocking), make_masked_stream()}) {
    show_flags_and_priority(stream);
    HIP(hipStreamDestroy(stream));
  }
  show_flags_and_priority(nullptr);
  show_flags_and_priority(hipStreamPerThread);
}

void bad_calls_fail_alike() {
  hipStream_t stream = make_stream();
  hipStream_t unset = nullptr;
  unsigned flags = 0;
  SHOW(hipStreamCreate(nullptr));
  SHOW(hipStreamCreateWithFlags(&unset, 2));
  SHOW(hipStreamCreateWithPriority(nullptr, 0, 0));
  SHOW(hipExtStreamCreateWithCUMask(&unset, 0, nullptr));
  SHOW(hipStreamGetFlags(stream, nullptr));
  SHOW(hipStreamDestroy(nullptr));
  SHOW(hipStreamDestroy(hipStreamPerThread));
  SHOW(hipEventSynchronize(nullptr));
  SHOW(hipMemcpy(nullptr, &flags, 4, hipMemcpyHostToDevice));
  SHOW(hipMemcpy(&flags, &flags, 4, static_cast<hipMemcpyKind>(7)));
  SHOW(hipMemcpyDtoH(&flags, nullptr, 4));
  SHOW(hipMemcpyPeer(nullptr, 9, nullptr, 0, 4));
  SHOW(hipMemPrefetchAsync(&flags, 4, 99, nullptr));
  SHOW(hipExtLaunchMultiKernelMultiDevice(nullptr, 1, 0));
  SHOW(hipFree(&flags));
  for (hipStream_t target : {stream, hipStream_t{}, hipStreamPerThread}) {
    SHOW(hipStreamWaitEvent(target, nullptr, 0));
    SHOW(hipStreamWaitEvent(target, make_event(), 7));
    SHOW(hipStreamAddCallback(target, nullptr, nullptr, 0));
    SHOW(hipMemsetAsync(nullptr, 0, 4, target));
    SHOW(hipGraphLaunch(nullptr, target));
  }
  HIP(hipStreamDestroy(stream));
  if (runtime_version() >= 700) return;  // which no longer checks a handle
  SHOW(hipStreamQuery(stream));
  SHOW(hipStreamSynchronize(stream));
  SHOW(hipStreamGetFlags(stream, &flags));
  SHOW(hipStreamDestroy(stream));
}

void the_last_error_is_the_programs() {
  hipStream_t stream = make_stream();
  for (hipStream_t target : {stream, hipStream_t{}}) {
    Gate gate(target ? nullptr : stream);
    SHOW(hipStreamQuery(nullptr));
    SHOW(hipGetLastError());
    SHOW(hipGetLastError());
    SHOW(hipEventRecord(nullptr, target));
    SHOW(hipSetDevice(0));
    SHOW(hipStreamQuery(nullptr));
    SHOW(hipDevicePrimaryCtxSetFlags(0, 0));
    gate.open();
    HIP(hipDeviceSynchronize());
  }
  HIP(hipStreamDestroy(stream));
}

void queries_cover_the_same_work() {
  hipStream_t streams[] = {nullptr, make_stream(), make_stream(hipStreamNonBlocking),
                           make_masked_stream(), hipStreamPerThread};
  uint32_t* cell = make_cell();
  for (hipStream_t held : streams)
    for (hipStream_t asked : streams) {
      Gate gate(held);
      // On 5.7 a query can queue a marker, and then finds that one unfinished.
      if (runtime_version() == 507)
        eventually([&] { return hipStreamQuery(asked) == hipSuccess; },
                   std::chrono::milliseconds(50));
      SHOW(hipStreamQuery(asked));
      gate.open();
      HIP(hipDeviceSynchronize());
      EXPECT(hipStreamQuery(asked) == hipSuccess);
    }
  // No marker of the drop-in's may make a finished stream look busy.
  for (hipStream_t used : streams) {
    launch_mix(used, assign(cell, 1));
    HIP(hipStreamSynchronize(used));
    EXPECT(hipStreamQuery(nullptr) == hipSuccess);
    HIP(hipMemset(cell, 0, 4));
    HIP(hipStreamSynchronize(nullptr));
    for (hipStream_t asked : streams) EXPECT(hipStreamQuery(asked) == hipSuccess);
  }
}

void every_blocking_stream_is_ordered_both_ways() {
  for (hipStream_t stream : {make_stream(), make_masked_stream(), hipStreamPerThread}) {
    record(nullptr);
    EXPECT(waits_for(stream, nullptr));
    EXPECT(waits_for(nullptr, stream));
  }
}

void only_the_null_stream_joins_streams() {
  hipStream_t streams[] = {make_stream(), make_stream(), make_stream(hipStreamNonBlocking),
                           hipStreamPerThread};
  for (hipStream_t held : streams) {
    record(nullptr);
    const Gate gate(held);
    hipStream_t passing = make_stream();
    record(passing);
    HIP(hipStreamDestroy(passing));
    for (hipStream_t other : streams) EXPECT(other == held || completes(record(other)));
  }
  const Gate gate(nullptr);
  EXPECT(completes(record(streams[2])));
  EXPECT(stays_pending(record(streams[0])));
  EXPECT(stays_pending(record(make_stream())));
  EXPECT(stays_pending(record(hipStreamPerThread)));
}

void callbacks_see_the_programs_handle() {
  for (hipStream_t stream : {hipStream_t{}, make_stream()}) {
    hipStream_t seen = hipStreamPerThread;
    const auto callback = [](hipStream_t given, hipError_t, void* user) {
      *static_cast<hipStream_t*>(user) = given;
    };
    HIP(hipStreamAddCallback(stream, callback, &seen, 0));
    HIP(hipDeviceSynchronize());
    EXPECT(seen == stream);
  }
}

void releases_wait_for_blocking_streams() {
  alignas(4096) static uint32_t pages[1024];
  void* host = pages;
  hipStream_t stream = make_stream();
  uint32_t* cell = make_cell();
  // Twice, because the first call is slowed down by creating the other device's null stream.
  for (const uint32_t round : {10, 11}) {
    // HIP 5.2 cannot unregister memory that has one address on host and device, but takes this.
    HIP(runtime_version() < 600 ? hipHostMalloc(&host, 4, hipHostMallocDefault)
                                : hipHostRegister(host, sizeof pages, hipHostRegisterDefault));
    launch_mix(stream, assign(cell, round, kSlowMicros));
    HIP(hipHostUnregister(host));
    EXPECT(*cell == round);
  }
  launch_mix(stream, assign(cell, 2, kSlowMicros));
  HIP(hipFree(make_cell()));
  EXPECT(*cell == 2);
}

void pool_memory_follows_the_null_stream() {
  if (runtime_version() < 600) return;  // hipMallocAsync crashes on the null stream
  hipStream_t stream = make_stream();
  void* memory = nullptr;
  SHOW(hipMallocAsync(&memory, 64, nullptr));
  const Gate gate(stream);
  SHOW(hipFreeAsync(memory, nullptr));
  EXPECT(stays_pending(record(make_stream())));
}

void the_legacy_handle_is_the_null_stream() {
  if (runtime_version() < 603) return;  // undefined before
  auto* legacy = reinterpret_cast<hipStream_t>(1);
  hipStream_t stream = make_stream();
  Gate first(stream);
  EXPECT(stays_pending(record(legacy)));
  EXPECT(stays_pending(record(make_stream())));
}

}  // namespace

void stream_rules() {
  for (const auto rule :
       {flags_are_those_asked_for, bad_calls_fail_alike, the_last_error_is_the_programs,
        queries_cover_the_same_work, every_blocking_stream_is_ordered_both_ways,
        only_the_null_stream_joins_streams, callbacks_see_the_programs_handle,
        releases_wait_for_blocking_streams, pool_memory_follows_the_null_stream,
        the_legacy_handle_is_the_null_stream}) {
    rule();
    HIP(hipDeviceSynchronize());
  }
}

void null_queries() {
  // Otherwise the software device's thread can preempt this one, and finish a marker in no time.
  const sched_param none{};
  sched_setscheduler(0, SCHED_BATCH, &none);
  uint32_t* cell = make_cell();
  void* pinned = nullptr;
  HIP(hipHostMalloc(&pinned, 8, 0));

  hipStream_t stream = make_stream();
  launch_mix(stream, assign(cell, 1, kSlowMicros));
  HIP(hipMemset(cell, 0, sizeof *cell));
  EXPECT(eventually([] { return hipStreamQuery(nullptr) == hipSuccess; }));

  if (runtime_version() < 603) return;  // where the bare runtime may say "not ready" too
  for (int round = 0; round < 20; ++round) {
    launch_mix(nullptr, assign(cell, 1, kSlowMicros));
    HIP(round % 2 ? hipMemset(pinned, 1, 8)
                  : hipMemcpy2D(pinned, 4, cell, 4, 4, 1, hipMemcpyDeviceToHost));
    HIP(hipStreamQuery(nullptr));
  }
}

// A query that queued work of its own would keep the stream busy for a thread that never pauses.
void busy_polling() {
  const sched_param none{};
  sched_setscheduler(0, SCHED_BATCH, &none);
  uint32_t* cell = make_cell();
  const hipStream_t streams[] = {nullptr, make_stream(), make_stream()};
  uint32_t value = 0;
  for (hipStream_t polled : streams)
    for (hipStream_t busy : streams) {
      launch_mix(busy, assign(cell, ++value, kSlowMicros));
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
      while (hipStreamQuery(polled) == hipErrorNotReady)
        EXPECT(std::chrono::steady_clock::now() < deadline);
      if (!polled || polled == busy) EXPECT(*cell == value);
      HIP(hipDeviceSynchronize());
    }
}
