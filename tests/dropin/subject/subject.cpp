#include "subject.hpp"

#include <soft_hsa.h>

#include <cstdlib>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "base/immortal.hpp"

namespace {

template <class T>
T argument(const soft_hsa_launch* launch) {
  return *static_cast<const T*>(launch->args[0]);
}

void run_mix(const soft_hsa_launch* launch, void* /*user*/) {
  const auto work = argument<Mix>(launch);
  if (work.micros) std::this_thread::sleep_for(std::chrono::microseconds(work.micros));
  work.apply();
}

void run_hold(const soft_hsa_launch* launch, void* /*user*/) {
  const auto* open = argument<std::atomic<bool>*>(launch);
  EXPECT(eventually([&] { return open->load(); }));
}

}  // namespace

void fail(const char* file, int line, const std::string& what) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s:%d: %s\n", file, line, what.c_str());
  std::_Exit(1);
}

int runtime_version() {
  static const int version = [] {
    int number = 0;
    HIP(hipRuntimeGetVersion(&number));
    return number / 100'000;
  }();
  return version;
}

void* runtime_library() {
  Dl_info library{};
  EXPECT(dladdr(dlsym(RTLD_DEFAULT, "hipApiName"), &library));
  return dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

hipStream_t make_stream(unsigned flags) {
  hipStream_t stream = nullptr;
  HIP(hipStreamCreateWithFlags(&stream, flags));
  return stream;
}

hipStream_t make_masked_stream() {
  hipStream_t stream = nullptr;
  const uint32_t mask = 0xFF;
  HIP(hipExtStreamCreateWithCUMask(&stream, 1, &mask));
  return stream;
}

hipEvent_t make_event() {
  hipEvent_t event = nullptr;
  HIP(hipEventCreate(&event));
  return event;
}

hipEvent_t record(hipStream_t stream) {
  hipEvent_t event = make_event();
  HIP(hipEventRecord(event, stream));
  return event;
}

uint32_t* make_cell() {
  void* cell = nullptr;
  HIP(hipMalloc(&cell, 64));
  return static_cast<uint32_t*>(std::memset(cell, 0, 64));
}

hipFunction_t mix_function() {
  static std::map<int, hipFunction_t> functions;
  int device = 0;
  HIP(hipGetDevice(&device));
  hipFunction_t& function = functions[device];
  if (!function) {
    hipModule_t module = nullptr;
    HIP(hipModuleLoad(&module, SUBJECT_MODULE));
    HIP(hipModuleGetFunction(&function, module, "mix"));
  }
  return function;
}

void launch_from_module(hipStream_t stream, Mix work) {
  void* arguments[] = {&work};
  HIP(hipModuleLaunchKernel(mix_function(), 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
}

void synchronize_devices() {
  for (const int device : {1, 0}) {
    HIP(hipSetDevice(device));
    HIP(hipDeviceSynchronize());
  }
}

bool waits_for(hipStream_t first, hipStream_t second) {
  uint32_t* cell = make_cell();
  launch_mix(first, assign(cell, 1, kSlowMicros));
  launch_mix(second, assign(cell, 2));
  HIP(hipDeviceSynchronize());
  return *cell == 2;
}

Gate::Gate(hipStream_t stream) {
  // The kernel may read the flag after the Gate is gone.
  struct Flags {
    std::mutex mutex;
    std::deque<std::atomic<bool>> all;
  };
  auto& flags = rill::base::immortal<Flags>();
  {
    const std::lock_guard lock(flags.mutex);
    open_ = &flags.all.emplace_back(false);
  }
  launch_hold(stream, open_);
}

bool eventually(const std::function<bool()>& condition, std::chrono::milliseconds patience) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> suites = {
      {"entry-points", entry_points},
      {"random", random_programs},
      {"streams", stream_rules},
      {"captures", capture_rules},
      {"devices", device_rules},
      {"threads", threads},
      {"reset", reset},
      {"reset-early", reset_early},
      {"no-device", no_device},
      {"bypass-late", bypass_late},
      {"look-up-late", look_up_late},
      {"look-up-by-proc-address", look_up_by_proc_address},
      {"look-up-by-dlsym", look_up_by_dlsym},
      {"null-queries", null_queries},
      {"busy-polling", busy_polling},
      {"create-unseen", create_unseen},
      {"underlying-flags", underlying_flags},
      {"default-queues", default_queues},
      {"first-calls", first_calls},
      {"bare-waits", bare_waits},
      {"unread-errors", unread_errors},
  };
  soft_hsa_set_kernel("mix", run_mix, nullptr);
  soft_hsa_set_kernel("hold", run_hold, nullptr);
  for (int i = 1; i < argc; ++i) {
    const auto suite = suites.find(argv[i]);
    EXPECT(suite != suites.end());
    std::printf("[%s]\n", argv[i]);
    std::fflush(stdout);
    suite->second();
    synchronize_devices();
  }
}
