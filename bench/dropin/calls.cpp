// Host time of single HIP calls with and without the drop-in, against the number of used streams.
//
// Each contender is a process of its own, so that none scans another's streams. They take turns in
// short bursts, and each figure is the median call.
#include <dlfcn.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "median.hpp"

extern "C" void* rill_dropin_bare_symbol(void* hip_library_handle, const char* name);

namespace {

// A turn is a record on the null stream and one on a blocking stream. The runtime pauses for the
// device whenever one stream has to wait for another, so turns are also timed on an idle device.
enum class Target { kStream, kNull, kCaptureQuery, kInTurn, kInTurnWhenIdle };

bool takes_turns(Target target) { return target >= Target::kInTurn; }

struct Contender {
  const char* name;
  const char* mode;  // null for the bare runtime
  Target target;
  int flags = 0;
};

constexpr Contender kContenders[] = {
    {"record/raw_non_blocking", nullptr, Target::kStream, 1},
    {"record/raw_blocking", nullptr, Target::kStream},
    {"record/dropin", "streams", Target::kStream},
    {"record/dropin_all", "all", Target::kStream},
    {"record_null/raw", nullptr, Target::kNull},
    {"record_null/dropin", "streams", Target::kNull},
    {"record_null/dropin_all", "all", Target::kNull},
    {"is_capturing/raw", nullptr, Target::kCaptureQuery},
    {"is_capturing/dropin", "streams", Target::kCaptureQuery},
    {"alternate/raw_blocking", nullptr, Target::kInTurn},
    {"alternate/dropin", "streams", Target::kInTurn},
    {"alternate/dropin_all", "all", Target::kInTurn},
    {"alternate_idle/raw_blocking", nullptr, Target::kInTurnWhenIdle},
    {"alternate_idle/dropin", "streams", Target::kInTurnWhenIdle},
    {"alternate_idle/dropin_all", "all", Target::kInTurnWhenIdle},
};

constexpr int kStreamCounts[] = {1, 256, 4096};
constexpr int kRounds = 12;
constexpr size_t kPending = 16;  // HIP 5.2 blocks the host once 31 commands are pending
using Samples = std::array<double, 2 * kPending>;

void require(bool condition, const char* what) {
  if (condition) return;
  std::fprintf(stderr, "failed: %s\n", what);
  std::_Exit(1);
}

// A record costs up to three times more whenever the software device's threads happen to run beside
// it on another CPU. All contenders get the same single CPU, unless they wait for the device.
void keep_to_one_cpu() {
  cpu_set_t cpus;
  require(sched_getaffinity(0, sizeof cpus, &cpus) == 0, "sched_getaffinity");
  for (int cpu = 0; CPU_COUNT(&cpus) > 1; ++cpu) CPU_CLR(cpu, &cpus);
  require(sched_setaffinity(0, sizeof cpus, &cpus) == 0, "sched_setaffinity");
}

class Worker {
 public:
  Worker(const Contender& contender, int streams, const char* library) : contender_(contender) {
    if (!takes_turns(contender.target)) keep_to_one_cpu();
    if (contender.mode) setenv("RILL_DROPIN", contender.mode, 1);
    library_ = dlopen(library, RTLD_NOW);
    if (!library_) require(false, dlerror());
    const auto create_stream = find<void**, int>("hipStreamCreateWithFlags");
    const auto create_event = find<void**, int>("hipEventCreateWithFlags");
    record_ = find<void*, void*>("hipEventRecord");
    synchronize_ = find<void*>("hipEventSynchronize");
    is_capturing_ = find<void*, int*>("hipStreamIsCapturing");
    constexpr int kUntimed = 2;
    for (void*& event : events_) require(!create_event(&event, kUntimed), "create an event");
    use(nullptr);
    for (int i = 0; i < streams; ++i) {
      require(!create_stream(&stream_, contender.flags), "create a stream");
      use(stream_);
    }
    burst();
  }

  Samples burst() {
    Samples nanoseconds{};
    // The first pass only warms the caches that the other contenders have just filled.
    for (int pass = 0; pass < 2; ++pass)
      for (size_t i = 0; i < nanoseconds.size(); ++i) nanoseconds[i] = turn(i % kPending);
    return nanoseconds;
  }

 private:
  template <class... Args>
  int (*find(const char* name))(Args...) {
    void* symbol = (contender_.mode ? dlsym : rill_dropin_bare_symbol)(library_, name);
    require(symbol, name);
    return reinterpret_cast<int (*)(Args...)>(symbol);
  }

  void use(void* stream) {
    require(!record_(events_[0], stream) && !synchronize_(events_[0]), "use a stream");
  }

  template <class Call>
  static double timed(Call call) {
    const auto start = std::chrono::steady_clock::now();
    const int error = call();
    const auto end = std::chrono::steady_clock::now();
    require(!error, "the timed call");
    return std::chrono::duration<double, std::nano>(end - start).count();
  }

  double timed_record(void* event, void* stream, bool then_finish) {
    const double nanoseconds = timed([&] { return record_(event, stream); });
    require(!(then_finish && synchronize_(event)), "synchronize");
    return nanoseconds;
  }

  double turn(size_t i) {
    const Target target = contender_.target;
    if (int status = 0; target == Target::kCaptureQuery)
      return timed([&] { return is_capturing_(stream_, &status); });
    const bool idle = target == Target::kInTurnWhenIdle;
    const double first = takes_turns(target) ? timed_record(events_[kPending], nullptr, idle) : 0;
    return first + timed_record(events_[i], target == Target::kNull ? nullptr : stream_,
                                idle || i + 1 == kPending);
  }

  const Contender& contender_;
  void* library_ = nullptr;
  int (*record_)(void*, void*) = nullptr;
  int (*synchronize_)(void*) = nullptr;
  int (*is_capturing_)(void*, int*) = nullptr;
  void* stream_ = nullptr;
  std::array<void*, kPending + 1> events_{};
};

class Row {
 public:
  Row(const Contender& contender, int streams, const char* library)
      : contender_(&contender), streams_(streams) {
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) == 0, "socketpair");
    child_ = fork();
    require(child_ >= 0, "fork");
    if (child_ == 0) {
      close(ends[0]);
      Worker worker(contender, streams, library);
      for (char go = 0; read(ends[1], &go, 1) == 1;) {
        const Samples burst = worker.burst();
        require(write(ends[1], &burst, sizeof burst) == sizeof burst, "write");
      }
      std::_Exit(0);
    }
    close(ends[1]);
    socket_ = ends[0];
    measure();  // waits until it is set up
    samples_.clear();
  }

  void measure() {
    Samples burst{};
    require(write(socket_, "", 1) == 1 && read(socket_, &burst, sizeof burst) == sizeof burst,
            contender_->name);
    samples_.insert(samples_.end(), burst.begin(), burst.end());
  }

  void finish() {
    shutdown(socket_, SHUT_RDWR);
    waitpid(child_, nullptr, 0);
    const Spread spread = spread_of(samples_);
    std::printf("%s/streams:%d  %.0f ns  (quartiles %.0f to %.0f)\n", contender_->name, streams_,
                spread.median, spread.low, spread.high);
  }

 private:
  const Contender* contender_;
  int streams_;
  pid_t child_ = 0;
  int socket_ = -1;
  std::vector<double> samples_;
};

}  // namespace

int main(int argc, char** argv) {
  require(argc == 2, "usage: dropin_calls <path of libamdhip64.so>");
  // One kind of call at a time, with all its stream counts, so that those compare with each other.
  for (const bool in_turn : {false, true}) {
    std::vector<Row> rows;
    for (const Contender& contender : kContenders)
      for (const int streams : kStreamCounts)
        if (takes_turns(contender.target) == in_turn)
          rows.emplace_back(contender, streams, argv[1]);
    for (int round = 0; round < kRounds; ++round)
      for (Row& row : rows) row.measure();
    for (Row& row : rows) row.finish();
    std::fflush(stdout);
  }
}
