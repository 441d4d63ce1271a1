// Frozen: never edit. A C++ program that uses every class of rill 0.1.0 that needs no vendor SDK,
// on two host devices. Its argument is a file that it may write.
#include "client.h"

#include <rill/backend.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <rill/blas.hpp>
#include <rill/cuda.hpp>
#include <rill/hip.hpp>
#include <rill/rank.hpp>
#include <rill/rill.hpp>
#include <rill/timing.hpp>
#include <thread>
#include <vector>
#if __cplusplus >= 202002L
#include <rill/coroutine.hpp>
#endif

#define CHECK(...) check(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __LINE__)
#define FAILS(status, ...) CHECK(status_of([&] { __VA_ARGS__; }) == (status))

namespace {

using namespace std::chrono_literals;
using Numbers = std::vector<int>;

int checks = 0;

void check(bool holds, const char* text, int line) {
  ++checks;
  if (holds) return;
  std::fprintf(stderr, "client.cpp:%d: %s\n", line, text);
  std::abort();
}

template <class Function>
rill_status status_of(Function function) {
  try {
    function();
    return RILL_OK;
  } catch (const rill::Error& error) {
    return error.status();
  }
}

void add_to_all(const rill::LaunchShape& shape, int* to, int amount) {
  for (uint32_t i = 0; i < shape.grid.x * shape.block.x; ++i) to[i] += amount;
}

/// Four numbers on the device, all 0 at first.
struct Fixture {
  rill::Context host = rill::Context::open("host");
  rill::Stream stream{host};
  rill::Buffer<int> values{host, 4};
  rill::Kernel kernel = rill::Kernel::host(host, add_to_all);
  std::atomic<bool> gate{false};

  Fixture() { stream.fill_blocking(values, 0); }
  void add(rill::StreamRef on, int amount) const { on.launch(kernel, {2, 2}, values, amount); }
  void hold() {
    stream.call([this] {
      while (!gate) std::this_thread::yield();
    });
  }
  bool all_are(int expected) const {
    Numbers result(4);
    stream.copy_blocking(result, values);
    return result == Numbers(4, expected);
  }
};

void devices() {
  const auto is_host = [](const auto& info) { return std::string(info.backend) == "host"; };
  const std::vector<rill::DeviceInfo> listed = rill::list_devices();
  const std::vector<rill::BackendInfo> backends = rill::list_backends();
  CHECK(std::count_if(listed.begin(), listed.end(), is_host) == 2 && backends.size() >= 3);

  const rill::Context host = rill::Context::open("host:0"), peer = rill::Context::open("host:1");
  CHECK(host != peer && host == rill::Context(host.handle()) && !rill::Context());
  CHECK(peer.info().ordinal == 1 && peer.available_memory() > 0 && host.can_access(peer));
  host.enable_access(peer);
  const rill::ContextScope scope = host.enter();
  const rill::RelaxedScope relaxed = host.relax_capture();

  setenv("RILL_DEVICE", "host", 1);
  setenv("OMPI_COMM_WORLD_LOCAL_RANK", "3", 1);
  CHECK(rill::local_rank() == size_t{3});
  CHECK(rill::open_for_rank() == peer && rill::open_for_rank(2) == host);

  FAILS(RILL_ERROR_NO_DEVICE, rill::Context::open("nowhere"));
  const rill::Status failure(rill_last_error());
  CHECK(!failure.ok() && failure.error()->status() == RILL_ERROR_NO_DEVICE);
  FAILS(RILL_ERROR_NO_DEVICE, failure.check());
}

void order() {
  Fixture f;
  const rill::Stream other{f.host, "other", rill::Priority::high, rill::Ordering::legacy};
  CHECK(other.name() == "other" && other.priority() == rill::Priority::high);
  CHECK(other.ordering() == rill::Ordering::legacy && other.context() == f.host);

  rill::Event start{f.host, rill::Timing::on}, stop{f.host, rill::Timing::on};
  const auto kept = std::make_shared<int>();
  start.record(f.stream);
  {
    const rill::Range range = f.stream.range("held");
    f.hold();
    f.add(f.stream, 1);
    f.stream.keep_alive(kept);
  }
  other.wait(f.stream.record());
  f.add(other, 10);
  f.add(f.host.null_stream(), 100);
  f.host.per_thread_stream().wait(f.host.null_stream());
  stop.record(f.host.per_thread_stream());

  CHECK(!stop.ready() && !other.ready() && kept.use_count() == 2 && stop.context() == f.host);
  CHECK(rill::wait_any({stop, start}) == 1 && stop.timing() == rill::Timing::on);
  FAILS(RILL_ERROR_TIMEOUT, stop.synchronize(rill::Wait(0s, rill::WaitPolicy::yield)));
  FAILS(RILL_ERROR_TIMEOUT, other.synchronize(std::chrono::steady_clock::now()));

  const rill::ProgressHook hook(f.host, [&] { f.gate = true; });
  f.host.synchronize();
  CHECK(f.all_are(111) && kept.use_count() == 1 && rill::elapsed(start, stop) >= 0ns);

  rill::StreamPool pool(f.host, 2);
  const rill::StreamRef one = pool.next(), two = pool.next();
  CHECK(one != two && pool.next() == one && pool.streams().size() == 4);
  CHECK(pool.next(rill::Priority::high).priority() == rill::Priority::high);
}

void memory() {
  Fixture f;
  const rill::Buffer<int> pinned{f.host, 4, rill::MemoryKind::pinned};
  const auto shared = std::make_shared<Numbers>(4);
  Numbers column(2), row(2);
  f.stream.copy(f.values, Numbers{1, 2, 3, 4});
  f.stream.fill(f.values.subspan(3, 1), 9);
  f.stream.copy(pinned, f.values);
  f.stream.copy(shared, f.values);
  f.stream.copy_2d(rill::unowned(column), f.values, rill::Rectangle{1, 2, 0, 2});
  f.stream.copy_2d_blocking(row, f.values, {2, 1});
  f.stream.synchronize();
  CHECK(*shared == Numbers{1, 2, 3, 9} && column == Numbers{1, 3} && row == Numbers{1, 2});

  const rill::Span<const int> view = pinned.span();
  CHECK(view.data()[3] == 9 && view.kind() == rill::MemoryKind::pinned);
  CHECK(view.as<char>().size() == pinned.size() * sizeof(int));
  CHECK(f.host.memory_kind(f.values.data()) == rill::MemoryKind::device);
  FAILS(RILL_ERROR_OUT_OF_RANGE, view.subspan(3, 2));

  f.host.set_limit(rill::Limit::scratch_bytes, 1 << 28);
  f.host.reserve(rill::Reservation{4, 1 << 20});
  const rill::Statistics reserved = f.host.statistics();
  CHECK(f.host.limit(rill::Limit::scratch_bytes) == 1 << 28);
  CHECK(reserved.scratch.reserved >= 1 << 20);
  {
    const rill::Stream other{f.host};
    const rill::Scratch work = f.stream.scratch(16), result = other.pinned_scratch(16);
    f.stream.fill(work.span<int>(), 5);
    work.use_on(other);
    other.launch(f.kernel, {rill::Dim3{1, 1, 1}, 4}, work, 1);
    other.copy(result.span<int>(), work.span<int>());
    other.synchronize();
    CHECK(result.data<int>()[3] == 6);
  }
  f.host.trim();
  CHECK(f.host.statistics().scratch.reserved == 0);
}

void graphs() {
  Fixture f;
  rill::Graph one = f.stream.capture([&] { f.add(f.stream, 1); });
  const rill::Graph clone = one.clone();

  rill::Capture capture(f.stream, rill::CaptureMode::relaxed);
  const uint64_t id = f.stream.capture_id();
  CHECK(f.stream.capture_status() == rill::CaptureStatus::active);
  f.add(f.stream, 10);
  const rill::Graph ten = capture.end();
  CHECK(ten.capture_id() == id && ten.node_count() >= 1 && ten.context() == f.host);

  one.launch(f.stream);
  one.update(ten);
  one.launch(f.stream);
  clone.launch(f.stream);
  CHECK(f.all_are(12));
  f.host.release_capture(id);
  f.host.release_capture(RILL_ALL_CAPTURES);
}

void completion() {
  Fixture f;
  Numbers ran;
  const rill::CompletionQueue queue(rill::Background::off, 0ns);
  f.hold();
  queue.after(f.stream.record(), [&](const rill::Status& status) { ran.push_back(status.ok()); });
  queue.after(f.stream, [&](const rill::Status&) { ran.push_back(2); });
  CHECK(queue.poll() && queue.pending() == 2 && ran.empty());
  f.gate = true;
  queue.synchronize();
  CHECK(ran == Numbers{1, 2} && !queue.poll());
}

void timing() {
  Fixture f;
  rill::MeasureOptions options;
  options.warmups = 1;
  options.repetitions = 3;
  options.reset = [&] { f.add(f.stream, 10); };
  options.cache = rill::Cache::flushed;
  options.flush_bytes = 4096;
  options.deadline = 1h;
  options.hold = 0ms;
  const auto work = [&] { f.add(f.stream, 1); };
  rill::Measurement time = rill::measure(f.stream, work, options);
  std::sort(time.samples.begin(), time.samples.end());
  CHECK(f.all_are(44) && time.samples.size() == 3 && time.median == time.samples[1]);
  CHECK(time.unheld == 3 && time.spread >= 0us && time.overhead >= 0us);
}

#if __cplusplus >= 202002L
struct Task {
  struct promise_type {
    Task get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::abort(); }
  };
};

Task add_twice(Fixture& f, const rill::CompletionQueue& queue) {
  co_await rill::after(queue, f.stream);
  f.add(f.stream, 1);
  const rill::Event event = f.stream.record();
  co_await rill::after(queue, event);
  f.add(f.stream, 1);
}

void coroutines() {
  Fixture f;
  const rill::CompletionQueue queue;
  add_twice(f, queue);
  queue.synchronize();
  CHECK(f.all_are(2));
}
#endif

struct Library {
  struct State {
    void* stream;
    void* workspace;
  };
  using Handle = State*;
  static constexpr size_t kWorkspaceBytes = 64;
  static Handle create() { return new State{}; }
  static void destroy(Handle handle) noexcept { delete handle; }
  static void bind(Handle handle, void* stream, void* workspace, size_t) {
    *handle = {stream, workspace};
  }
};

// The host backend's table stands in for a vendor's API.
void other_code() {
  Fixture f;
  rill_backend raw{};
  raw.size = sizeof raw;
  void *device = nullptr, *native = nullptr;
  CHECK(rill_backend_find("host", &raw) == RILL_OK && raw.open(raw.user, 0, &device) == 0);
  {
    const rill::Loan loan = f.stream.lend();
    CHECK(raw.fill(device, loan.native(), f.values.data(), 20, 4, 4) == 0);
  }
  CHECK(f.all_are(20));

  CHECK(raw.stream_create(device, 0, 0, &native) == 0);
  CHECK(rill::Stream::borrow(f.host, native).native() == native);
  const rill::Stream adopted = rill::Stream::adopt(f.host, native, "adopted");
  const rill::Graph graph = f.stream.capture([&] { f.add(f.stream, 2); });
  CHECK(raw.graph_clone(device, graph.native(), &native) == 0);
  rill::Graph::adopt(f.host, native).launch(adopted);
  rill::Event event = adopted.record();
  rill::Event::borrow(f.host, event.native()).synchronize();
  CHECK(f.all_are(22));

  FAILS(RILL_ERROR_WRONG_DEVICE, rill::cuda::native(f.host));
  FAILS(RILL_ERROR_WRONG_DEVICE, rill::cuda::native(f.stream));
  FAILS(RILL_ERROR_WRONG_DEVICE, rill::cuda::borrow(f.host, static_cast<CUevent_st*>(native)));
  FAILS(RILL_ERROR_WRONG_DEVICE, rill::cuda::adopt(f.host, static_cast<CUgraph_st*>(native)));
  FAILS(RILL_ERROR_WRONG_DEVICE, rill::hip::native(event));
  FAILS(RILL_ERROR_WRONG_DEVICE, rill::hip::borrow(f.host, static_cast<ihipStream_t*>(native)));
  FAILS(RILL_ERROR_WRONG_DEVICE, rill::hip::adopt(f.host, static_cast<ihipStream_t*>(native)));

  rill::blas::HandlePool<Library> handles;
  const auto binding = handles.bind(adopted);
  const Library::State* state = binding;
  CHECK(state->stream == adopted.native() && state->workspace == binding.workspace().data());
}

void modules(const char* path) {
  Fixture f;
  const auto set_first = [](int* to, int value) { *to = value; };
  f.stream.launch(rill::Kernel::host(f.host, set_first, "first"), {}, f.values, 3);
  Numbers result(4);
  f.stream.copy_blocking(result, f.values);
  CHECK(result == Numbers{3, 0, 0, 0});

  CHECK(register_frozen_backend() == RILL_OK);
  const rill::Context frozen = rill::Context::open("frozen");
  FAILS(RILL_ERROR_INVALID_MODULE, rill::Module::load(frozen, "other", 5));
  const rill::Error error(*rill_last_error());
  CHECK(error.vendor_code() != 0 && *error.operation());
  CHECK(std::string(error.device()) == "frozen:0");

  std::ofstream(path) << FROZEN_IMAGE;
  const rill::Stream stream{frozen};
  const rill::Buffer<int> pinned{frozen, 4, rill::MemoryKind::pinned};
  stream.fill(pinned, 7);
  stream.launch(rill::Module::load_file(frozen, path).kernel("negate"), {1, 4}, pinned);
  stream.synchronize();
  CHECK(pinned.data()[3] == -7);
}

}  // namespace

int main(int argc, char** argv) {
  CHECK(argc == 2);
  devices();
  order();
  memory();
  graphs();
  completion();
  timing();
#if __cplusplus >= 202002L
  coroutines();
#endif
  other_code();
  modules(argv[1]);
  std::printf("the frozen C++ client passed %d checks\n", checks);
}
