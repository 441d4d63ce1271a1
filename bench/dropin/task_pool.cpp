// A raw HIP program in the shape of DLA-Future on LUMI: tasks go round a pool of blocking streams,
// each followed by an event that a scheduler polls. Prints the milliseconds until all are done.
#include <hip/hip_runtime_api.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

namespace {

constexpr int kTasks = 20'000;
constexpr int kTasksPerPhase = 1'000;  // then a library reads a result on the null stream

void check(hipError_t error) {
  if (error == hipSuccess) return;
  std::fprintf(stderr, "task_pool: %s\n", hipGetErrorName(error));
  std::_Exit(1);
}

struct Lane {
  int device;
  hipStream_t stream;
  hipEvent_t done;
  void* tile;

  void await() const {
    hipError_t status = hipSuccess;
    while ((status = hipEventQuery(done)) == hipErrorNotReady) std::this_thread::yield();
    check(status);
  }
};

void run(const std::vector<Lane>& lanes, int tasks) {
  for (int task = 1; task <= tasks; ++task) {
    const Lane& lane = lanes[task % lanes.size()];
    lane.await();
    check(hipMemsetD32Async(lane.tile, task, 16, lane.stream));
    check(hipEventRecord(lane.done, lane.stream));
    if (task % kTasksPerPhase != 0) continue;
    int result = 0;
    check(hipSetDevice(lane.device));
    check(hipMemcpy(&result, lane.tile, sizeof result, hipMemcpyDeviceToHost));
    check(result == task ? hipSuccess : hipErrorAssert);
  }
  for (const Lane& lane : lanes) lane.await();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    std::fprintf(stderr, "usage: task_pool <devices> <streams on each>\n");
    return 2;
  }
  std::vector<Lane> lanes;
  for (int device = 0; device < std::atoi(argv[1]); ++device) {
    check(hipSetDevice(device));
    for (int i = 0; i < std::atoi(argv[2]); ++i) {
      Lane& lane = lanes.emplace_back(Lane{device});
      check(hipStreamCreate(&lane.stream));
      check(hipEventCreateWithFlags(&lane.done, hipEventDisableTiming));
      check(hipMalloc(&lane.tile, 64));
      check(hipMemset(lane.tile, 0, 64));
    }
  }
  if (lanes.empty()) return 2;
  run(lanes, kTasksPerPhase);
  const auto start = std::chrono::steady_clock::now();
  run(lanes, kTasks);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::printf("%f\n", time.count());
}
