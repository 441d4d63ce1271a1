// Code that finds HIP's functions by name, as ctypes, Triton and rill do.
#include "subject.hpp"

namespace {

using Find = void* (*)(void*, const char*);
using Launch = hipError_t (*)(const void*, dim3, dim3, void**, size_t, hipStream_t);

void launch_with(void* function, hipStream_t stream, Mix work) {
  void* arguments[] = {&work};
  HIP(reinterpret_cast<Launch>(function)(mix_kernel(), {}, {}, arguments, 0, stream));
}

// `find` runs while earlier work is still held, so a look-up that waited for it would hang.
void check_order_with(const std::function<void*()>& find) {
  hipStream_t stream = make_stream();
  hipStream_t other = make_stream();
  uint32_t* cell = make_cell();
  Gate gate(stream);
  launch_mix(nullptr, assign(cell, 1, kSlowMicros));
  EXPECT(hipSetDevice(99) == hipErrorInvalidDevice);
  void* launch = find();
  show("last error after the look-up", hipGetLastError());
  launch_with(launch, other, {cell, nullptr, 10, 2, 0});
  launch_with(launch, hipStreamPerThread, copy(cell + 1, cell + 2));
  hipEvent_t per_thread_done = make_event();
  HIP((bare<hipEvent_t, hipStream_t>("hipEventRecord")(per_thread_done, hipStreamPerThread)));
  EXPECT(stays_pending(per_thread_done));
  gate.open();
  HIP(hipDeviceSynchronize());
  EXPECT(*cell == 12);

  // Either side may be the one that bypasses.
  for (const bool null_first : {true, false})
    for (const bool bypass_first : {true, false}) {
      hipStream_t first = null_first ? nullptr : stream;
      hipStream_t second = null_first ? stream : nullptr;
      const Mix slow = assign(cell, 1, kSlowMicros);
      bypass_first ? launch_with(launch, first, slow) : launch_mix(first, slow);
      bypass_first ? launch_mix(second, assign(cell, 2))
                   : launch_with(launch, second, assign(cell, 2));
      HIP(hipDeviceSynchronize());
      EXPECT(*cell == 2);
    }

  const Gate held(stream);
  EXPECT(completes(record(other)));
}

}  // namespace

void bypass_late() {
  check_order_with([] {
    hipStream_t unseen = nullptr;
    HIP(bare<hipStream_t*>("hipStreamCreate")(&unseen));
    record(unseen);
    return reinterpret_cast<void*>(
        bare<const void*, dim3, dim3, void**, size_t, hipStream_t>("hipLaunchKernel"));
  });
}

void look_up_late() {
  check_order_with([] { return dlsym(runtime_library(), "hipLaunchKernel"); });
}

void look_up_by_proc_address() {
  void* function = nullptr;
  HIP((optional<const char*, void**, int, uint64_t, void*>("hipGetProcAddress")(
      "hipLaunchKernel", &function, 600, 0, nullptr)));
  EXPECT(function == dlsym(RTLD_DEFAULT, "hipLaunchKernel"));
  for (const char* name : {"hipGetDriverEntryPoint", "hipGetDriverEntryPoint_spt"})
    if (const auto find = optional<const char*, void**, uint64_t, void*>(name)) {
      void* other = nullptr;
      HIP(find("hipLaunchKernel", &other, 0, nullptr));
      EXPECT(other == function || other == dlsym(RTLD_DEFAULT, "hipLaunchKernel_spt"));
    }
  hipStream_t stream = make_stream();
  uint32_t* cell = make_cell();
  launch_mix(stream, assign(cell, 1, kSlowMicros));
  launch_with(function, nullptr, {cell, nullptr, 10, 2, 0});
  HIP(hipDeviceSynchronize());
  EXPECT(*cell == 12);
}

void look_up_by_dlsym() {
  const Find find = dlsym;
  const auto find_bare = reinterpret_cast<Find>(dlsym(RTLD_DEFAULT, "rill_dropin_bare_symbol"));
  void* library = runtime_library();
  EXPECT(find_bare);
  EXPECT(find(library, "hipEventRecord") == dlsym(RTLD_DEFAULT, "hipEventRecord"));
  EXPECT(find(library, "hipEventRecord") != find_bare(library, "hipEventRecord"));
  EXPECT(find(library, "hipMalloc") == find_bare(library, "hipMalloc"));
  EXPECT(!find(library, "hipNoSuchCall") && !find_bare(library, "hipNoSuchCall"));
  EXPECT(!find_bare(library, nullptr));
  for (const char* newer : {"hipLaunchHostFunc", "hipStreamBeginCaptureToGraph"}) {
    const bool exists = find_bare(library, newer);
    EXPECT(exists == (find(library, newer) != nullptr));
    EXPECT(exists == (dlsym(RTLD_DEFAULT, newer) != nullptr));
  }

  void* launch = find(library, "hipLaunchKernel");
  hipStream_t stream = make_stream();
  uint32_t* cell = make_cell();
  launch_mix(stream, assign(cell, 1, kSlowMicros));
  launch_with(launch, nullptr, {cell, nullptr, 10, 2, kSlowMicros});
  launch_mix(stream, {cell, nullptr, 10, 3, 0});
  HIP(hipStreamSynchronize(stream));
  EXPECT(*cell == 123);
}

void create_unseen() {
  record(make_stream());
  hipStream_t unseen = nullptr;
  HIP(bare<hipStream_t*>("hipStreamCreate")(&unseen));
  EXPECT(waits_for(nullptr, unseen));
  EXPECT(waits_for(unseen, nullptr));
}

// Differs between modes on purpose.
void underlying_flags() {
  unsigned flags = 99;
  HIP((bare<hipStream_t, unsigned*>("hipStreamGetFlags")(make_stream(), &flags)));
  show("non-blocking underneath", flags);
  record(nullptr);
  HIP(hipDeviceSynchronize());
  const Gate gate(nullptr);
  show("null work is elsewhere", bare<hipStream_t>("hipStreamQuery")(nullptr) == hipSuccess);
}
