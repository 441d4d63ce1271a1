// The rows of docs/guides/porting.md. Each is one small program that keeps some raw calls, and runs
// twice: as it was, and with the row's call replaced. Its kernels append digits, which spell their
// order.
#include "support/catch.hpp"
#include "support/child.hpp"
#include "support/raw.hpp"

using namespace test;

namespace {

void* const kNull = nullptr;

class Program {
 public:
  explicit Program(bool is_ported) : is_ported(is_ported) {}
  ~Program() {
    synchronize_device();
    raw.destroy_stream(blocking);
    raw.destroy_stream(non_blocking);
  }

  /// A raw kernel that is still running when the next calls are made.
  void slowly_append(void* stream, int digit, int* to = nullptr) const {
    raw.hold(stream, slow);
    raw.append(stream, to ? to : digits.address(), digit);
  }
  void append(void* stream, int digit) const { raw.append(stream, digits.address(), digit); }
  /// The raw twin of cudaDeviceSynchronize.
  void synchronize_device() const {
    for (void* stream : {kNull, blocking, non_blocking}) raw.synchronize(stream);
  }
  int result() const {
    synchronize_device();
    return digits.get();
  }

  const bool is_ported;
  const rill::Context gpu = device();
  const Raw raw;
  void *const blocking = raw.stream(true), *const non_blocking = raw.stream();
  const Cell digits;
  const Gate slow{gpu, 30ms};
};

int device_synchronize(const Program& p, void* stream) {
  p.slowly_append(stream, 12);
  p.is_ported ? p.gpu.synchronize() : p.synchronize_device();
  return p.digits.get();
}

/// A kernel still writes the memory when it is freed. The next allocation's value must survive.
int free_and_allocate(const Program& p, void* stream, rill::MemoryKind kind) {
  const auto native_kind = static_cast<rill_memory_kind>(kind);
  rill::Buffer<int> buffer;
  const auto allocate = [&] {
    if (p.is_ported) return (buffer = {p.gpu, kMiB, kind}).data();
    return static_cast<int*>(p.raw.make<&rill_backend::allocate>(native_kind, 4 * kMiB));
  };
  const auto free = [&](int* memory) {
    buffer = {};
    if (!p.is_ported) p.raw.call<&rill_backend::deallocate>(native_kind, memory);
  };
  void* other = p.raw.stream();
  for (int warm = 0; warm < 2; ++warm) free(allocate());
  int* memory = allocate();
  p.slowly_append(stream, 9, memory);
  free(memory);
  memory = allocate();
  p.raw.set(other, memory, 12);
  p.raw.synchronize(other);
  p.synchronize_device();
  p.raw.copy(other, p.digits.address(), memory, sizeof(int));
  p.raw.synchronize(other);
  p.raw.destroy_stream(other);
  free(memory);
  return p.digits.get();
}

int stream_create(const Program& p, bool null_is_first) {
  const rill::Stream stream{p.gpu, rill::Ordering::legacy};
  if (null_is_first) p.slowly_append(kNull, 1);
  if (!p.is_ported) {
    null_is_first ? p.append(p.blocking, 2) : p.slowly_append(p.blocking, 1);
  } else {
    if (!null_is_first) p.slow.hold(stream);
    append(stream, p.digits, null_is_first ? 2 : 1);
  }
  if (!null_is_first) p.append(kNull, 2);
  stream.synchronize();
  return p.result();
}

int memcpy_to_host(const Program& p, void* stream) {
  const rill::Buffer<int> value{p.gpu, 1};
  p.raw.set(stream, value.data(), 1);
  p.slowly_append(stream, 2, value.data());
  int got = 0;
  if (p.is_ported) {
    p.gpu.null_stream().copy_blocking(got, value);
  } else {
    p.raw.copy(kNull, &got, value.data(), sizeof got);
    p.raw.synchronize(kNull);
  }
  return got;
}

int memcpy_async_of_local(const Program& p) {
  const rill::Buffer<int> value{p.gpu, 1};
  p.raw.hold(kNull, p.slow);
  int local = 1;
  if (p.is_ported) {
    p.gpu.null_stream().copy(value, rill::snapshot(&local, 1));
  } else {
    p.raw.copy(kNull, value.data(), &local, sizeof local);
    p.raw.synchronize(kNull);  // as the vendors' runtimes do for pageable memory
  }
  *static_cast<volatile int*>(&local) = 9;
  p.raw.append(kNull, value.data(), 2);
  p.raw.copy(kNull, p.digits.address(), value.data(), sizeof local);
  return p.result();
}

int memset_between(const Program& p) {
  p.slowly_append(p.blocking, 9);
  p.is_ported ? p.gpu.null_stream().fill(p.digits.span(), 1)
              : p.raw.set(kNull, p.digits.address(), 1);
  p.append(p.blocking, 2);
  return p.result();
}

int malloc_async(const Program& p) {
  const rill::Stream stream{p.gpu, rill::Ordering::legacy};
  const rill::Buffer<int> kept{p.gpu, 1};
  for (const int digit : {9, 2}) {
    const rill::Buffer<int> temporary{stream, 1};
    int* const memory = p.is_ported ? temporary.data() : kept.data();
    p.is_ported ? stream.fill(temporary, 1) : p.raw.set(p.blocking, memory, 1);
    p.slowly_append(kNull, digit, memory);
    p.raw.copy(kNull, p.digits.address(), memory, sizeof(int));
  }
  return p.result();
}

int wait_on_host(const Program& p, bool with_event, bool polls) {
  p.slowly_append(kNull, 12);
  const rill::StreamRef null = p.gpu.null_stream();
  if (!p.is_ported) {
    p.raw.synchronize(kNull);
  } else if (with_event) {
    const rill::Event event = null.record();
    polls ? static_cast<void>(eventually([&] { return event.ready(); })) : event.synchronize();
  } else {
    polls ? static_cast<void>(eventually([&] { return null.ready(); })) : null.synchronize();
  }
  return p.digits.get();
}

int stream_wait_event(const Program& p, bool with_event) {
  const rill::Stream stream{p.gpu};
  p.slowly_append(kNull, 1);
  if (p.is_ported) {
    with_event ? stream.wait(p.gpu.null_stream().record()) : stream.wait(p.gpu.null_stream());
    append(stream, p.digits, 2);
    stream.synchronize();
  } else {
    void* event = p.raw.event();
    p.raw.record(event, kNull);
    p.raw.wait(p.non_blocking, event);
    p.append(p.non_blocking, 2);
    p.raw.call<&rill_backend::event_destroy>(event);
  }
  return p.result();
}

int launch_host_function(const Program& p) {
  const rill_callback append_two = [](void* digits) {
    const std::atomic_ref<int> value(*static_cast<int*>(digits));
    value = value * 10 + 2;
  };
  p.slowly_append(p.blocking, 1);
  p.is_ported ? p.gpu.null_stream().call([&p, append_two] { append_two(p.digits.address()); })
              : p.raw.call<&rill_backend::call>(kNull, append_two, p.digits.address());
  return p.result();
}

int launch_on_null(const Program& p, bool as_graph) {
  const rill::Stream captured{p.gpu};
  const rill::Graph graph = captured.capture([&] { append(captured, p.digits, 2); });
  p.slowly_append(p.blocking, 1);
  if (!p.is_ported)
    p.append(kNull, 2);
  else
    as_graph ? graph.launch(p.gpu.null_stream()) : append(p.gpu.null_stream(), p.digits, 2);
  return p.result();
}

template <class Function>
void check_row(const char* row, Function function) {
  CAPTURE(row);
  const int raw = function(Program(false));
  CHECK(raw == 12);
  CHECK(function(Program(true)) == raw);
}

}  // namespace

#define CHECK_ROW(...) check_row(#__VA_ARGS__, [&](const Program& p) { return __VA_ARGS__; })

ISOLATED("each row of the porting table gives what its raw twin gives") {
  // First the rows in which the program never names the null stream to rill.
  CHECK_ROW(device_synchronize(p, kNull));
  CHECK_ROW(device_synchronize(p, p.blocking));
  CHECK_ROW(device_synchronize(p, p.non_blocking));
  for (const auto kind :
       {rill::MemoryKind::device, rill::MemoryKind::pinned, rill::MemoryKind::managed}) {
    CHECK_ROW(free_and_allocate(p, kNull, kind));
    CHECK_ROW(free_and_allocate(p, p.non_blocking, kind));
  }
  CHECK_ROW(stream_create(p, true));
  CHECK_ROW(stream_create(p, false));
  CHECK_ROW(malloc_async(p));

  CHECK_ROW(memcpy_to_host(p, kNull));
  CHECK_ROW(memcpy_to_host(p, p.blocking));
  CHECK_ROW(memcpy_async_of_local(p));
  CHECK_ROW(memset_between(p));
  for (const bool with_event : {false, true})
    for (const bool polls : {false, true}) CHECK_ROW(wait_on_host(p, with_event, polls));
  CHECK_ROW(stream_wait_event(p, true));
  CHECK_ROW(stream_wait_event(p, false));
  CHECK_ROW(launch_host_function(p));
  CHECK_ROW(launch_on_null(p, false));
  CHECK_ROW(launch_on_null(p, true));
}

ISOLATED("a context's wait covers raw work and leaves another library's capture alone") {
  const Program program(true);
  const Raw& raw = program.raw;
  void* captured = raw.stream();
  program.slowly_append(program.non_blocking, 1);
  raw.begin_capture(captured);
  program.append(captured, 2);
  device().synchronize();
  CHECK(program.digits.get() == 1);
  rill::Graph::adopt(device(), raw.end_capture(captured)).launch(device().null_stream());
  CHECK(program.result() == 12);
  raw.destroy_stream(captured);
}
