// Seeded random programs over every kind of stream on two devices. A model of the null stream's
// rules keeps each free of races, so it has one right result, and steers it towards memory that
// only those rules protect.
#include <algorithm>
#include <array>
#include <cstdlib>
#include <random>
#include <string_view>

#include "subject.hpp"

namespace {

enum Kind { kNull, kBlocking, kPriority, kMasked, kPerThread, kNonBlocking, kKinds };
constexpr int kDevices = 2;
constexpr int kLanes = kDevices * kKinds;
constexpr int kCellsPerDevice = 5;
constexpr int kSteps = 120;

// How many operations of each stream are known to come first.
struct Clock {
  std::array<int, kLanes> ticks{};

  void merge(const Clock& other) {
    for (int i = 0; i < kLanes; ++i) ticks[i] = std::max(ticks[i], other.ticks[i]);
  }
};

struct Lane {
  hipStream_t stream = nullptr;
  hipEvent_t event = nullptr;
  Clock clock, recorded;
};

struct Cell {
  uint32_t* memory = nullptr;
  uint32_t expected = 0;
  int last_lane = 0, last_tick = 0;

  bool settled_by(const Clock& clock) const { return clock.ticks[last_lane] >= last_tick; }
};

class Program {
 public:
  explicit Program(unsigned seed) : random_(seed) {
    for (device_ = 0; device_ < kDevices; ++device_) {
      HIP(hipSetDevice(device_));
      for (int kind = 0; kind < kKinds; ++kind) open(device_ * kKinds + kind);
      for (Cell& cell : cells_[device_]) cell.memory = make_cell();
    }
    --device_;
  }

  ~Program() {
    for (int lane = 0; lane < kLanes; ++lane) close(lane);
  }

  void run() {
    for (int step = 0; step < kSteps; ++step) {
      static constexpr Kind kMix[] = {kNull,     kNull,   kNull,      kBlocking,   kBlocking,
                                      kPriority, kMasked, kPerThread, kNonBlocking};
      act(device_ * kKinds + kMix[pick(std::size(kMix))]);
    }
    synchronize_devices();
    for (auto& cells : cells_)
      for (const Cell& cell : cells) show_value(*cell.memory, cell);
  }

 private:
  unsigned pick(size_t bound) { return random_() % bound; }
  static Kind kind_of(int lane) { return static_cast<Kind>(lane % kKinds); }
  static bool is_created(int lane) { return kind_of(lane) != kNull && kind_of(lane) != kPerThread; }

  static void show_value(uint32_t seen, const Cell& cell) {
    std::printf("%08x%s\n", seen, seen == cell.expected ? "" : " STALE");
  }

  void open(int lane) {
    hipStream_t& stream = lanes_[lane].stream;
    switch (kind_of(lane)) {
      case kBlocking: HIP(hipStreamCreate(&stream)); break;
      case kPriority: HIP(hipStreamCreateWithPriority(&stream, hipStreamDefault, -1)); break;
      case kMasked: stream = make_masked_stream(); break;
      case kNonBlocking: stream = make_stream(hipStreamNonBlocking); break;
      case kPerThread: stream = hipStreamPerThread; break;
      default: break;
    }
    lanes_[lane].event = make_event();
    lanes_[lane].recorded = {};
  }

  // The event goes too: HIP reads an event's stream even after that is destroyed.
  void close(int lane) {
    HIP(hipEventDestroy(lanes_[lane].event));
    if (is_created(lane)) HIP(hipStreamDestroy(lanes_[lane].stream));
  }

  // What comes before an operation that is submitted to `lane` now.
  Clock before(int lane) const {
    Clock clock = lanes_[lane].clock;
    clock.merge(host_);
    const int null = lane - kind_of(lane);
    if (kind_of(lane) != kNonBlocking) clock.merge(lanes_[null].clock);
    for (int other = null; lane == null && other < null + kNonBlocking; ++other)
      clock.merge(lanes_[other].clock);
    return clock;
  }

  // A cell that `lane` may touch, if there is one. One that is still in use elsewhere is best.
  Cell* choose(int lane) {
    const Clock clock = before(lane);
    Cell* chosen = nullptr;
    for (unsigned i = 0, start = pick(kCellsPerDevice); i < kCellsPerDevice; ++i) {
      Cell& cell = cells_[lane / kKinds][(start + i) % kCellsPerDevice];
      if (!cell.settled_by(clock)) continue;
      chosen = &cell;
      if (cell.last_lane != lane && !cell.settled_by(host_)) break;
    }
    return chosen;
  }

  void advance(int lane, std::initializer_list<Cell*> touched = {}) {
    Clock& clock = lanes_[lane].clock = before(lane);
    ++clock.ticks[lane];
    for (Cell* cell : touched) {
      cell->last_lane = lane;
      cell->last_tick = clock.ticks[lane];
    }
  }

  Mix plan_mix(Cell& to, Cell& from) {
    const Mix work{to.memory, from.memory, 31, pick(1000), pick(2) * 1000};
    Mix{&to.expected, &from.expected, work.scale, work.offset, 0}.apply();
    return work;
  }

  void act(int lane) {
    const unsigned choice = pick(32);
    Cell* to = choose(lane);
    Cell* from = choose(lane);
    if (choice < 21 && to)
      use_memory(choice, lane, *to, *from);
    else
      coordinate(choice, lane);
  }

  void use_memory(unsigned choice, int lane, Cell& to, Cell& from) {
    hipStream_t stream = lanes_[lane].stream;
    if (choice < 8) {
      launch_mix(stream, plan_mix(to, from));
      SHOW(hipGetLastError());
    } else if (choice < 12) {
      if (stream == hipStreamPerThread && runtime_version() < 600) return;  // it crashes
      launch_from_module(stream, plan_mix(to, from));
    } else if (choice < 15) {
      to.expected = from.expected;
      SHOW(hipMemcpyAsync(to.memory, from.memory, 4, hipMemcpyDeviceToDevice, stream));
    } else if (choice < 17) {
      to.expected = random_();
      SHOW(stream ? hipMemsetD32Async(to.memory, to.expected, 1, stream)
                  : hipMemsetD32(to.memory, to.expected, 1));
    } else if (choice < 19) {
      download(lane, to);
    } else {
      replay(lane, plan_mix(to, from));
    }
    advance(lane, {&to, &from});
    if (choice == 17 || choice == 18) host_.merge(lanes_[lane].clock);
  }

  // hipMemcpy reaches the null stream of the memory's device from either device.
  void download(int lane, const Cell& cell) {
    uint32_t value = 0;
    if (hipStream_t stream = lanes_[lane].stream) {
      SHOW(hipMemcpyWithStream(&value, cell.memory, 4, hipMemcpyDeviceToHost, stream));
    } else {
      HIP(hipSetDevice(pick(kDevices)));
      SHOW(hipMemcpy(&value, cell.memory, 4, hipMemcpyDeviceToHost));
      HIP(hipSetDevice(device_));
    }
    show_value(value, cell);
  }

  // No forks: the runtimes' faults with those are steered around in capture_rules.cpp.
  void replay(int lane, Mix work) {
    hipStream_t origin = lanes_[device_ * kKinds + kBlocking + pick(kKinds - kBlocking)].stream;
    hipGraph_t graph = nullptr;
    hipGraphExec_t executable = nullptr;
    hipStreamCaptureStatus status{};
    SHOW(hipStreamBeginCapture(origin, static_cast<hipStreamCaptureMode>(pick(3))));
    launch_mix(origin, work);
    SHOW(hipStreamIsCapturing(nullptr, &status));
    if (Cell* cell = choose(device_ * kKinds);
        cell && cell->memory != work.to && cell->memory != work.from) {
      launch_mix(nullptr, plan_mix(*cell, *cell));
      advance(device_ * kKinds, {cell});
    }
    SHOW(hipStreamEndCapture(origin, &graph));
    HIP(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
    SHOW(hipGraphLaunch(executable, lanes_[lane].stream));
  }

  void coordinate(unsigned choice, int lane) {
    Lane& self = lanes_[lane];
    Lane& other = lanes_[pick(kLanes)];
    switch (choice) {
      case 21:
      case 22:
        SHOW(hipStreamWaitEvent(self.stream, other.event, 0));
        self.clock.merge(other.recorded);
        break;
      case 23:
        SHOW(hipEventSynchronize(other.event));
        host_.merge(other.recorded);
        break;
      case 24:
        SHOW(hipStreamSynchronize(self.stream));
        finished(lane);
        break;
      case 25:
        EXPECT(eventually([&] { return is_ready(lane); }));
        finished(lane);
        break;
      case 26:
      case 27: HIP(hipSetDevice(device_ = pick(kDevices))); break;
      case 28:
        if (!is_created(lane)) break;
        close(lane);
        host_.merge(self.clock);
        open(lane);
        break;
      case 29:
        SHOW(hipEventRecord(nullptr, self.stream));
        SHOW(hipMemcpyAsync(nullptr, nullptr, 4, hipMemcpyDefault, self.stream));
        break;
      default:
        SHOW(hipEventRecord(self.event, self.stream));
        advance(lane);
        self.recorded = self.clock;
    }
  }

  // From 6.3 the bare runtime keeps calling the null stream busy while a blocking stream ends in a
  // wait and has not been asked itself. In mode `all` the drop-in has to get by without that help.
  bool is_ready(int lane) const {
    const char* mode = std::getenv("RILL_DROPIN");
    const bool is_mode_all = mode && std::string_view(mode) == "all";
    if (kind_of(lane) == kNull && runtime_version() >= 603 && !is_mode_all)
      for (int other = lane + kBlocking; other < lane + kNonBlocking; ++other)
        static_cast<void>(hipStreamQuery(lanes_[other].stream));
    return hipStreamQuery(lanes_[lane].stream) == hipSuccess;
  }

  void finished(int lane) {
    host_.merge(kind_of(lane) == kNull ? before(lane) : lanes_[lane].clock);
  }

  std::mt19937 random_;
  std::array<Lane, kLanes> lanes_;
  std::array<std::array<Cell, kCellsPerDevice>, kDevices> cells_;
  Clock host_;
  int device_ = 0;
};

}  // namespace

void random_programs() {
  const char* wanted = std::getenv("RILL_TEST_PROGRAMS");
  const unsigned programs = wanted ? std::atoi(wanted) : 12;
  for (unsigned seed = 1; seed <= programs; ++seed) {
    show("seed", seed);
    Program(seed).run();
  }
}
