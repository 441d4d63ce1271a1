#include <rill/cuda.hpp>
#include <rill/hip.hpp>
#include <set>
#include <thread>

#include "support/catch.hpp"
#include "support/child.hpp"
#include "support/raw.hpp"

using namespace test;

TEST_CASE("a stream is asynchronous and runs its work in order") {
  const rill::Stream stream{device(), "solve", rill::Priority::high};
  const Gate gate;
  const Cell cell;
  CHECK(stream.name() == "solve");
  CHECK(stream.priority() == rill::Priority::high);
  CHECK(stream.context() == device());
  CHECK(stream.ready());

  gate.hold(stream);
  for (const int digit : {1, 2, 3}) append(stream, cell, digit);
  CHECK(!stream.ready());
  CHECK(cell.get() == 0);
  gate.open();
  CHECK(eventually([&] { return stream.ready(); }));
  CHECK(cell.get() == 123);
}

TEST_CASE("a priority beyond the device's range is clamped") {
  for (const int priority : {INT32_MIN, INT32_MAX}) {
    const rill::Stream stream{device(), static_cast<rill::Priority>(priority)};
    const Cell cell;
    set(stream, cell.address(), 1);
    stream.synchronize(kPatience);
    CHECK(cell.get() == 1);
  }
}

TEST_CASE("only a vendor-blocking stream is ordered with the null stream by the vendor",
          "[own-queues]") {
  const rill::Stream plain{device()}, blocking{device(), rill::Ordering::vendor};
  const Gate gate;
  gate.hold(device().null_stream());
  const Cell passed, held;
  set(plain, passed.address(), 1);
  set(blocking, held.address(), 1);
  plain.synchronize(kPatience);
  CHECK(passed.get() == 1);
  CHECK(stays_pending(blocking.record()));
  gate.open();
  blocking.synchronize(kPatience);
  CHECK(held.get() == 1);
}

TEST_CASE("waiting on the null stream sees raw work there", "[own-queues]") {
  const Raw raw;
  const rill::Stream reader{device()};
  const rill::Buffer<int> value{device(), 1};
  reader.fill_blocking(value, 0);
  const Gate gate;
  gate.hold(device().null_stream());
  raw.set(nullptr, value.data(), 7);
  CHECK(download(reader, value)[0] == 0);  // the control: a non-blocking stream does not wait
  reader.wait(device().null_stream());
  CHECK(stays_pending(reader.record()));
  gate.open();
  CHECK(download(reader, value)[0] == 7);
}

TEST_CASE("the special handles can be borrowed but not adopted") {
  const auto handle = [](uintptr_t value) { return reinterpret_cast<void*>(value); };
  CHECK(rill::Stream::borrow(device(), handle(0)) == device().null_stream());
  CHECK(rill::Stream::borrow(device(), handle(1)) == device().null_stream());
  CHECK(rill::Stream::borrow(device(), handle(2)) == device().per_thread_stream());
  CHECK_FAILS(INVALID_ARGUMENT, rill::Stream::adopt(device(), handle(0)));
  const Cell cell;
  set(rill::Stream::borrow(device(), handle(1)), cell.address(), 4);
  device().null_stream().synchronize(kPatience);
  CHECK(cell.get() == 4);
}

TEST_CASE("the per-thread handle is a different stream on each thread", "[own-queues]") {
  SKIP_IF(under_compute_sanitizer(), "the tool makes this wait for the held stream");
  const rill::StreamRef stream = device().per_thread_stream();
  const Gate gate;
  const Cell mine, theirs;
  on_fresh_thread([&] { stream.synchronize(kPatience); });
  gate.hold(stream);
  set(stream, mine.address(), 1);
  void* my_block = stream.scratch(4096).data();
  void* their_block = nullptr;
  rill::Event their_event;
  on_fresh_thread([&] {
    their_block = stream.scratch(4096).data();
    set(stream, theirs.address(), 2);
    their_event = stream.record();
  });
  their_event.synchronize(kPatience);  // it outlives its thread
  CHECK(theirs.get() == 2);
  CHECK(mine.get() == 0);
  CHECK(their_block != my_block);
  rill_status elsewhere = RILL_OK;
  on_fresh_thread([&] { elsewhere = status_of([] { device().synchronize(20ms); }); });
  CHECK(elsewhere == RILL_ERROR_TIMEOUT);
  gate.open();
  on_fresh_thread([] { device().synchronize(kPatience); });
  CHECK(mine.get() == 1);
}

TEST_CASE("the special streams take every kind of work") {
  const rill::StreamRef stream =
      GENERATE(0, 1) ? device().per_thread_stream() : device().null_stream();
  const rill::Stream other{device()};
  const rill::Buffer<int> buffer{device(), 4};
  const auto work = [&](rill::StreamRef on) {
    affine(on, buffer.data(), 2, 1, 4);
    on.call([] {});
    on.copy_2d(buffer.subspan(1, 3), buffer, {1, 2, 2, 2});
  };
  stream.fill(buffer, 1);
  work(stream);
  const rill::StreamRef capturing =
      stream == device().null_stream() ? rill::StreamRef(other) : stream;
  capturing.capture([&] { work(capturing); }).launch(stream);
  CHECK(download(stream, buffer) == std::vector<int>(4, 7));
}

TEST_CASE("raw work on an exported, borrowed or adopted stream is in its order") {
  const Raw raw;
  void* native = raw.stream();
  {
    const rill::Stream streams[] = {rill::Stream{device()}, rill::Stream::borrow(device(), native),
                                    rill::Stream::adopt(device(), raw.stream())};
    for (const rill::Stream& stream : streams) {
      const Cell cell;
      void* handle = stream.native();
      stream.synchronize(kPatience);
      raw.set(handle, cell.address(), 1);
      stream.synchronize(kPatience);
      CHECK(cell.get() == 1);
      append(stream, cell, 2);
      raw.synchronize(handle);
      CHECK(cell.get() == 12);
    }
  }
  device().trim(kPatience);
  raw.synchronize(native);  // still the caller's
  raw.destroy_stream(native);
}

TEST_CASE("typed handles are refused on another backend") {
  const rill::Stream stream{device()};
  CHECK(status_of([&] { rill::cuda::native(stream); }) ==
        (on("cuda") ? RILL_OK : RILL_ERROR_WRONG_DEVICE));
  CHECK(status_of([&] { rill::hip::native(stream); }) ==
        (on("hip") ? RILL_OK : RILL_ERROR_WRONG_DEVICE));
}

TEST_CASE("destroying a busy stream returns at once, and its work still runs", "[own-queues]") {
  const std::string before = live_objects();
  const Gate gate;
  const Cell cell;
  {
    const rill::Stream stream{device()};
    gate.hold(stream);
    set(stream, cell.address(), 1);
  }
  CHECK(cell.get() == 0);
  CHECK_FAILS(TIMEOUT, device().synchronize(10ms));
  gate.open();
  device().synchronize(kPatience);
  CHECK(cell.get() == 1);
  CHECK(!gate.timed_out());
  CHECK(live_objects() == before);
}

TEST_CASE("a host function runs in stream order") {
  const rill::Stream stream{device()};
  const Cell cell;
  append(stream, cell, 1);
  stream.call(
      [&cell, digit = std::make_unique<int>(2)] { *cell.address() = cell.get() * 10 + *digit; });
  append(stream, cell, 3);
  stream.synchronize(kPatience);
  CHECK(cell.get() == 123);
}

TEST_CASE("in a host function calls are refused by name, and drops are deferred") {
  const std::string before = live_objects();
  {
    const rill::Stream stream{device()};
    rill::Stream other{device()};
    rill::Buffer<int> buffer{device(), 1};
    rill::Event event = other.record(), exported = other.record();
    exported.native();
    rill::Graph graph = other.capture([&] { other.fill(other.scratch(4).span<int>(), 1); });
    rill::Scratch scratch = other.scratch(16);
    rill_status status = RILL_OK;
    stream.call([&] {
      status = status_of([&] { other.synchronize(); });
      scratch = {}, graph = {}, event = {}, exported = {}, buffer = {}, other = {};
    });
    stream.synchronize(kPatience);
    CHECK(status == RILL_ERROR_IN_HOST_FUNCTION);
  }
  CHECK(live_objects() == before);
}

TEST_CASE("an exception from a host function goes to the error handler") {
  const rill::Stream stream{device()};
  ReportedErrors errors;
  stream.call([] { throw std::runtime_error("oops"); });
  stream.synchronize(kPatience);
  CHECK(errors.messages() == std::vector<std::string>{"a host function threw: oops"});
}

TEST_CASE("an object is kept alive until the stream has passed") {
  const rill::Stream stream{device()};
  const Gate gate;
  auto object = std::make_shared<int>();
  const std::weak_ptr<int> watch = object;
  gate.hold(stream);
  stream.keep_alive(std::move(object));
  device().statistics();
  CHECK(!watch.expired());
  gate.open();
  stream.synchronize(kPatience);
  CHECK(watch.expired());
}

TEST_CASE("a pool hands out distinct streams in turn, by priority") {
  rill::StreamPool pool{device(), 3};
  std::set<void*> natives;
  for (const rill::Priority priority : {rill::Priority::normal, rill::Priority::high}) {
    const rill::StreamRef first = pool.next(priority);
    natives.insert({first.native(), pool.next(priority).native(), pool.next(priority).native()});
    CHECK(pool.next(priority) == first);
    CHECK(first.priority() == priority);
  }
  CHECK(natives.size() == 6);
  CHECK(pool.streams().size() == 6);
  CHECK_FAILS(INVALID_ARGUMENT, pool.next(rill::Priority::low));
  CHECK_FAILS(INVALID_ARGUMENT, rill::StreamPool(device(), 0));
}

TEST_CASE("a chain through many streams finishes in order") {
  std::vector<rill::Stream> streams;
  while (streams.size() < 64) streams.emplace_back(device());
  const Cell cell;
  unsigned expected = 0;
  for (size_t step = 0; step < 256; ++step) {
    const rill::Stream& stream = streams[step * 37 % 64];
    if (step > 0) stream.wait(streams[(step - 1) * 37 % 64]);
    affine(stream, cell.address(), 3, static_cast<int>(step));
    expected = expected * 3 + step;
  }
  device().synchronize(kPatience);
  CHECK(static_cast<unsigned>(cell.get()) == expected);
}

TEST_CASE("dependencies, forks and null-stream order all finish on one hardware queue") {
  SKIP_IF(on("host"), "the host backend has no hardware queues");
  // The checker would run the kernels one at a time, so that they never met in the queue.
  CHECK_CHILD("a chain through*,forks join*,the order holds with*,data goes through*",
              {"GPU_MAX_HW_QUEUES=1", "CUDA_DEVICE_MAX_CONNECTIONS=1", "RILL_CHECK=off"});
}

TEST_CASE("many threads can submit to one stream, and each sees its own work done") {
  const rill::Stream stream{device()};
  std::atomic<int> early = 0;
  std::vector<std::jthread> threads;
  while (threads.size() < 4)
    threads.emplace_back([&, cell = Cell()] {
      for (int round = 1; round <= 100; ++round) {
        set(stream, cell.address(), round);
        if (round % 2)
          stream.record().synchronize(kPatience);
        else
          stream.synchronize(kPatience);
        early += cell.get() != round;
      }
    });
  threads.clear();
  CHECK(early == 0);
}
