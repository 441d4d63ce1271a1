// Exit, fork, faults and plugins. Each hazard runs in a hidden case, in a child process.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <thread>

#include "support/catch.hpp"
#include "support/child.hpp"
#include "support/raw.hpp"

using namespace test;

namespace {

struct Everything {
  void fill() {
    stream = rill::Stream{device(), rill::Ordering::legacy_except_raw_calls};
    buffer = rill::Buffer<int>{device(), 1000};
    graph = stream.capture([&] { stream.copy(stream.scratch(4000).span<int>(), buffer); });
    scratch = stream.scratch(64);
    graph.launch(stream);
    device().per_thread_stream().fill_blocking(rill::Buffer<int>{device(), 1}, 1);
    stream.copy_blocking(buffer, ramp(1000));
    event = stream.record();
    module.emplace(device());
    queue.emplace(rill::Background::on).after(stream, [](const rill::Status&) {});
    hook = rill::ProgressHook(
        device(), [this] { static_cast<void>(stream.ready()); }, rill::Background::on);
  }

  rill::Stream stream;
  rill::Buffer<int> buffer;
  rill::Event event;
  rill::Graph graph;
  rill::Scratch scratch;
  std::optional<Kernels> module;
  std::optional<rill::CompletionQueue> queue;
  rill::ProgressHook hook;
};

Everything global;  // constructed before any driver, so destroyed after it

/// Uses rill as its thread ends, after rill's own thread-locals have gone.
struct LateUser {
  ~LateUser() {
    const rill::Loan outer = stream.lend(), inner = stream.lend();
    stream.synchronize(kPatience);
  }
  rill::Stream stream{device()};
};

/// Before 7.0 HIP aborts at a fault. So there it is the queries that start to give the code.
std::atomic<bool> hip_has_faulted = false;
bool hip_aborts_at_fault() { return on("hip") && !hip_from("7"); }
rill::Context device_that_can_fault() {
  if (!hip_aborts_at_fault()) return device();
  constexpr int kLaunchFailure = 719;
  static const rill_backend hip = table_of("hip");
  rill_backend table = hip;
  table.name = "faulting";
  table.event_query = [](void* context, void* event, int* ready) {
    const int code = hip.event_query(context, event, ready);
    return hip_has_faulted ? kLaunchFailure : code;
  };
  rill::detail::check(rill_backend_register(&table));
  return rill::Context::open("faulting");
}

/// Runs `body` in a forked child, which then exits normally with the body's result.
int exit_status_of_fork(const std::function<int()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) std::exit(body());
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

TEST_CASE("child: objects at exit", "[.]") {
  static Everything function_static;
  thread_local Everything main_threads;
  global.fill();
  function_static.fill();
  main_threads.fill();
  on_fresh_thread([] {
    thread_local const LateUser late;
    thread_local Everything other_threads;
    other_threads.fill();
    late.stream.lend().native();
  });
  CHECK(download(global.stream, global.buffer) == ramp(1000));
}

TEST_CASE("objects in globals, statics and thread-locals end quietly") {
  CHECK_CHILD("child: objects at exit");
}

TEST_CASE("child: exit right after a graph is destroyed", "[.]") {
  // This runs after the driver's own teardown, and gives a late handler the time to crash.
  std::atexit([] { std::this_thread::sleep_for(300ms); });
  static std::atomic<bool> is_called{false};
  static const rill::Stream& stream = *new rill::Stream{device()};
  static const rill::Stream& other = *new rill::Stream{device()};
  const Cell cell;
  const rill::Graph graph = stream.capture([&] { append(stream, cell, 7); });
  graph.launch(stream);
  stream.synchronize(kPatience);
  // HIP's handlers share their thread with host functions. Nothing can open a gate during the exit.
  other.call([] {
    is_called = true;
    std::this_thread::sleep_for(200ms);
  });
  REQUIRE(eventually([] { return is_called.load(); }));
  graph.launch(stream);
  stream.synchronize(kPatience);
  CHECK(cell.get() == 77);
}

TEST_CASE("a process can exit before HIP has cleaned up after a destroyed graph", "[own-queues]") {
  SKIP_IF(!on("hip"), "only HIP cleans up that late");
  CHECK_CHILD("child: exit right after a graph is destroyed");
}

TEST_CASE("child: exit right after a busy stream is destroyed", "[.]") {
  static std::atomic<bool> has_finished{false};
  // This runs after the driver's own teardown, and gives a late handler the time to crash.
  std::atexit([] {
    if (!has_finished) _exit(3);
    std::this_thread::sleep_for(300ms);
  });
  const rill::Stream stream{device()};
  REQUIRE(stream.native());
  const Cell cell;
  append(stream, cell, 7);
  stream.call([] { has_finished = true; });
}

TEST_CASE("the exit waits for a destroyed stream, as hipStreamDestroy would have") {
  SKIP_IF(!on("hip"), "only HIP crashes if rill's last marker finishes during its teardown");
  CHECK_CHILD("child: exit right after a busy stream is destroyed", {"SOFT_HSA_DELAY_US=100000"});
}

TEST_CASE("child: fork", "[.]") {
  const auto round_trip = [] {
    const rill::Stream stream{device()};
    const rill::Buffer<int> buffer{device(), 3};
    stream.copy(buffer, ramp(3));
    return download(stream, buffer) == ramp(3);
  };
  CHECK(exit_status_of_fork([&] { return !round_trip(); }) == 0);

  global.fill();
  CHECK(exit_status_of_fork([] {
          const bool refused =
              status_of([] { global.event.record(global.stream); }) == RILL_ERROR_FORKED &&
              status_of([] { rill::Context::open(); }) == RILL_ERROR_FORKED;
          global = {};
          // The vendors' own exit handlers are not made for a forked child.
          if (!on("host")) _exit(!refused);
          return static_cast<int>(!refused);
        }) == 0);
  CHECK(round_trip());
}

TEST_CASE("a fork before use works, and one after it gets a named error") {
  // A leak checker would count all that the parent's other threads hold.
  CHECK_CHILD("child: fork", {"ASAN_OPTIONS=detect_leaks=0"});
}

TEST_CASE("child: fault", "[.]") {
  ReportedErrors quiet;
  const rill::Context context = device_that_can_fault();
  const rill::Stream stream{context}, waiter{context};
  const rill::Buffer<int> buffer{context, 1};
  const rill::CompletionQueue queue;
  const Gate gate(context);
  const auto target = std::make_shared<std::vector<int>>(1);
  std::vector<rill_status> heard;
  const rill::Event finished = stream.record();
  finished.synchronize(kPatience);

  gate.hold(stream);
  if (!hip_aborts_at_fault()) stream.launch(kernels(context).fault, {1, 1});
  stream.copy(target, buffer);
  const rill::Event event = stream.record();
  waiter.wait(event);
  for (const rill::StreamRef source :
       {rill::StreamRef(stream), rill::StreamRef(waiter), rill::StreamRef(stream)})
    queue.after(source, [&](const rill::Status& status) {
      heard.push_back(status.ok() ? RILL_OK : status.error()->status());
    });
  hip_has_faulted = true;
  gate.open();

  queue.synchronize(kPatience);
  CHECK(heard == std::vector<rill_status>(3, RILL_ERROR_DEVICE_FAULT));
  CHECK(!queue.poll());
  const rill::Error error = error_of([&] { event.synchronize(kPatience); });
  CHECK(error.status() == RILL_ERROR_DEVICE_FAULT);
  CHECK(error.vendor_code() != 0);
  CHECK(std::string(error.device()) == context.info().id);
  CHECK_FAILS(DEVICE_FAULT, waiter.synchronize(kPatience));
  CHECK_FAILS(DEVICE_FAULT, waiter.ready());
  CHECK_FAILS(DEVICE_FAULT, context.synchronize(kPatience));
  CHECK_FAILS(DEVICE_FAULT, download(waiter, buffer));
  CHECK_FAILS(DEVICE_FAULT, waiter.scratch(1));
  CHECK(finished.ready());
  CHECK(eventually([&] { return context.statistics(), target.use_count() == 1; }));
}

TEST_CASE("a device fault reaches every waiter and continuation", "[own-queues]") {
  if (!hip_from("7")) {
    CHECK_CHILD("child: fault");
    return;
  }
  // A trap, bad arguments of a dispatch, a bad code object and a bad instruction set. HIP gives
  // each under another code, none of which says that it is fatal, and prints it.
  const std::string status = GENERATE("4118", "4097", "4112", "4111");
  const Outcome outcome = run_case("child: fault", {"SOFT_HSA_TRAP_STATUS=" + status});
  INFO(outcome.out << outcome.err);
  CHECK(outcome.status == 0);
}

TEST_CASE("child: raw fault", "[.]") {
  const ReportedErrors quiet;
  const Raw raw;
  raw.append(raw.stream(), nullptr, 1);
  CHECK_FAILS(DEVICE_FAULT, device().synchronize());
}

TEST_CASE("a context wait reports the fault of a kernel on a stream that rill does not know") {
  SKIP_IF(!on("cuda"),
          "elsewhere the kernel runs on the host, where a bad address ends the process");
  CHECK_CHILD("child: raw fault");
}

TEST_CASE("child: fault beside a running host kernel", "[.]") {
  const ReportedErrors quiet;
  const rill::Context context = rill::Context::open("host");
  const rill::Stream busy{context}, faulting{context};
  const Gate gate(context);
  const auto kept = std::make_shared<int>();
  gate.hold(busy);
  busy.keep_alive(std::shared_ptr(kept));
  REQUIRE(eventually([&] { return gate.reached(); }));

  faulting.launch(kernels(context).fault, {1, 1});
  CHECK_FAILS(TIMEOUT, faulting.synchronize(100ms));
  context.statistics();
  CHECK(kept.use_count() == 2);

  gate.open();
  CHECK_FAILS(DEVICE_FAULT, faulting.synchronize(kPatience));
  CHECK(eventually([&] { return context.statistics(), kept.use_count() == 1; }));
}

TEST_CASE("the host backend reports a fault only when its other kernels have returned") {
  CHECK_CHILD("child: fault beside a running host kernel");
}

TEST_CASE("two plugins that are loaded privately share one rill") {
  const auto call = [](const char* file, rill_stream* stream) {
    void* plugin = dlopen(beside_program(file).c_str(), RTLD_NOW | RTLD_LOCAL);
    REQUIRE(plugin);
    void* block = reinterpret_cast<void* (*)(rill_stream*)>(dlsym(plugin, "take_scratch"))(stream);
    dlclose(plugin);
    return block;
  };
  const rill::Stream stream{device()};
  void* block = call("first_plugin.so", stream.handle());
  CHECK(block != nullptr);
  CHECK(call("second_plugin.so", stream.handle()) == block);
}

ISOLATED("a plugin can be unloaded after a wait that covers its closure") {
  void* plugin = dlopen(beside_program("first_plugin.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  REQUIRE(plugin);
  const rill::Stream stream{device()};
  int runs = 0;
  reinterpret_cast<void (*)(rill_stream*, int*)>(dlsym(plugin, "launch_closure"))(stream.handle(),
                                                                                  &runs);
  stream.record().synchronize(kPatience);
  dlclose(plugin);
  REQUIRE(!dlopen(beside_program("first_plugin.so").c_str(), RTLD_NOW | RTLD_NOLOAD));
  device().trim(kPatience);
  CHECK(runs == 1);
}
