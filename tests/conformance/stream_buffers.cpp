// Buffers in a stream's order: when a block is reused, who else may use it, and what a graph keeps.
#include "support/catch.hpp"
#include "support/raw.hpp"

using namespace test;
using rill::Buffer;

namespace {

/// Whether new buffers of that size come to overlap the address.
bool is_handed_out(rill::StreamRef stream, const int* address, size_t count) {
  std::vector<Buffer<int>> taken;
  while (taken.size() < 24) {
    const int* start = taken.emplace_back(stream, count).data();
    if (start <= address && address < start + count) return true;
  }
  return false;
}

// Large enough that 24 of them use up their slab.
constexpr size_t kCount = kMiB / 2;

void* allocate(rill::StreamRef stream, size_t bytes, size_t alignment = 0) {
  return rill::detail::get<void*>(rill_stream_allocate, stream.handle(), bytes, alignment,
                                  RILL_MEMORY_DEVICE);
}

rill::Error free_error(rill::StreamRef stream, void* pointer) {
  return error_of([&] { rill::detail::check(rill_stream_free(stream.handle(), pointer)); });
}

}  // namespace

TEST_CASE("a stream's temporary is reused at once, whatever that stream and others are doing") {
  const Gate gate;
  const rill::Stream stream{device()}, other{device()};
  const Buffer<int> sum{device(), 1};
  device().trim(kPatience);
  gate.hold(other), gate.hold(stream);
  const int* first = Buffer<int>(stream, 16 * kMiB).data();
  for (int i = 1; i <= 5; ++i) {
    const Buffer<int> temporary{stream, 16 * kMiB};
    CHECK(temporary.data() == first);
    set(stream, temporary.data(), i);
    stream.copy(sum, temporary.subspan(0, 1));
  }
  CHECK(device().statistics().dropped_buffer_bytes == 64 * kMiB);
  CHECK(!is_handed_out(other, first, 2 * kMiB));
  gate.open();
  CHECK(download(stream, sum) == std::vector{5});
  other.synchronize(kPatience);
  CHECK(device().statistics().dropped_buffer_bytes == 0);
}

TEST_CASE("a launch on a second stream uses each block whose address is among its arguments",
          "[own-queues]") {
  const Gate gate;
  const rill::Stream stream{device()}, other{device()};
  const bool is_scratch = GENERATE(false, true), is_launched = GENERATE(true, false);
  device().trim(kPatience);
  gate.hold(other);
  int* addresses[2] = {};
  for (int*& inside : addresses) {
    const rill::Scratch scratch = stream.scratch(is_scratch ? kCount * sizeof(int) : 0);
    const Buffer<int> buffer{stream, is_scratch ? 0 : kCount};
    inside = (is_scratch ? scratch.span<int>().data() : buffer.data()) + 5;
    if (is_launched) set(other, inside, 1);
  }
  CHECK((addresses[0] == addresses[1]) == !is_launched);
  gate.open();
  other.synchronize(kPatience);
}

TEST_CASE("an address that a stream has launched with before is looked at again once it is reused",
          "[own-queues]") {
  const Gate gate;
  const rill::Stream stream{device()}, other{device()};
  device().trim(kPatience);
  int* address = nullptr;
  {
    const Buffer<int> first{stream, kCount};
    set(other, address = first.data(), 1);
    set(other, address, 1);
  }
  device().synchronize(kPatience);
  gate.hold(other);
  {
    const Buffer<int> second{stream, kCount};
    REQUIRE(second.data() == address);
    set(other, address, 2);
  }
  CHECK(!is_handed_out(stream, address, kCount));
}

TEST_CASE("a second stream follows the last owner's work, but not the first stream's later work",
          "[own-queues]") {
  const Gate last_owner, later;
  const rill::Stream stream{device()}, other{device()};
  const Buffer<int> seven{device(), 1};
  stream.fill_blocking(seven, 7);
  device().trim(kPatience);
  last_owner.hold(stream);
  set(stream, Buffer<int>(stream, 1).data(), -1);
  const Buffer<int> buffer{stream, 1};
  later.hold(stream);

  const rill::Kernel& kernel = kernels(device()).affine;
  const int way = GENERATE(range(0, 7));
  if (way == 0) other.fill(buffer, 7);
  if (way == 1) other.copy(buffer, seven);
  if (way == 2) other.copy(rill::unowned(buffer.data(), 1), std::vector{7});
  if (way == 3) other.launch(kernel, {1, 1}, buffer, 1, 0, 7);
  if (way == 4) other.launch(kernel, {1, 1}, buffer.span(), 1, 0, 7);
  if (way == 5) buffer.use_on(other), set(other, buffer.data(), 7);
  if (way == 6) other.capture([&] { set(other, buffer.data(), 7); }).launch(other);
  CHECK(stays_pending(other.record()));
  last_owner.open();
  CHECK(download(other, buffer) == std::vector{7});
  CHECK(!later.timed_out());
}

TEST_CASE("a replay follows the last owner of a buffer that was destroyed in its capture",
          "[own-queues]") {
  const Gate last_owner;
  const rill::Stream stream{device()}, other{device()};
  const Cell cell;
  static_cast<void>(Buffer<int>(stream, 1));
  last_owner.hold(stream);
  set(stream, Buffer<int>(stream, 1).data(), -1);
  Buffer<int> buffer{stream, 1};
  const rill::Graph graph = stream.capture([&] {
    set(stream, cell.address(), 7);  // stands for a raw call, which does not name the buffer
    buffer = {};
  });
  graph.launch(other);
  CHECK(stays_pending(other.record()));
  last_owner.open();
  other.synchronize(kPatience);
  CHECK(cell.get() == 7);
}

TEST_CASE("use on a second stream delays reuse, and without a declaration nothing does") {
  const Gate gate;
  const rill::Stream stream{device()}, other{device()};
  const bool declared = GENERATE(true, false);
  device().trim(kPatience);
  gate.hold(other);
  Buffer<int> buffer{stream, kCount};
  const int* address = buffer.data();
  if (declared) other.fill(buffer.subspan(5, 1), 1);
  buffer = {};
  CHECK(is_handed_out(stream, address, kCount) == !declared);
  gate.open();
  other.synchronize(kPatience), stream.synchronize(kPatience);
  CHECK(device().statistics().dropped_buffer_bytes == 0);
}

TEST_CASE("a buffer outlives its stream, and any number of streams that used it") {
  const std::string before = live_objects();
  {
    const Buffer<int> buffer{rill::Stream{device()}, 1};
    const size_t streams = device().statistics().streams;
    for (int i = 0; i < 60; ++i) rill::Stream{device()}.fill_blocking(buffer, i);
    CHECK(download(rill::Stream{device()}, buffer) == std::vector{59});
    CHECK(device().statistics().streams <= streams + 16);
  }
  CHECK(live_objects() == before);
}

TEST_CASE("memory that the host can touch is idle when it is handed out") {
  const auto kind = GENERATE(rill::MemoryKind::pinned, rill::MemoryKind::managed);
  const Gate gate;
  const rill::Stream stream{device()};
  gate.hold(stream);
  const int* earlier = Buffer<int>(stream, 1000, kind).data();
  CHECK(Buffer<int>(stream, 1000, kind).data() != earlier);
}

TEST_CASE("a context's buffers are aligned as the drivers' own allocations are") {
  const Raw raw;
  std::vector<Buffer<char>> buffers;
  for (const auto kind : {RILL_MEMORY_DEVICE, RILL_MEMORY_PINNED})
    for (const size_t bytes : {size_t{1}, size_t{300}, size_t{5000}, kMiB + 1, 3 * kMiB}) {
      const Buffer<char> odd{rill::Stream{device()}, bytes + 256,
                             static_cast<rill::MemoryKind>(kind)};
      const auto address = reinterpret_cast<uintptr_t>(
          buffers.emplace_back(device(), bytes, static_cast<rill::MemoryKind>(kind)).data());
      CHECK(address % (on("host") ? 256 : bytes < 4096 ? 512 : 4096) == 0);
      if (on("cuda") && kind == RILL_MEMORY_DEVICE && bytes > kMiB)
        CHECK(address % (2 * kMiB) == 0);
    }
}

TEST_CASE("another device delays the reuse of a context's buffer only if it can reach it",
          "[own-queues]") {
  SKIP_IF(!second_device(), "it needs two devices");
  const Gate gate(*second_device());
  const rill::Stream remote{*second_device()};
  const Buffer<int> theirs{*second_device(), 1};
  const auto dropped_after = [&](rill::MemoryKind kind, bool named) {
    const Buffer<int> buffer{device(), 1, kind};
    if (named) remote.copy(theirs, buffer);
    return buffer.size();
  };
  const auto dropped = [] {
    device().synchronize(kPatience);
    return device().statistics().dropped_buffer_bytes;
  };
  rill::Stream{*second_device()}.synchronize();
  REQUIRE(dropped() == 0);
  gate.hold(remote);
  const int way = GENERATE(0, 1, 2);
  // Another test may have enabled access, which cannot be undone, and HIP cannot say if it is.
  int has_access = 1;
  const Raw raw(*second_device());
  if (const rill_backend table = table_of(device().info().backend); table.has_access)
    raw.call<&rill_backend::has_access>(Raw().context(), Buffer<int>(device(), 1).data(),
                                        &has_access);
  const size_t before = dropped();
  dropped_after(way == 0 ? rill::MemoryKind::pinned : rill::MemoryKind::device, way == 1);
  CHECK((dropped() > before) == (way != 2 || has_access));
  gate.open();
  remote.synchronize(kPatience);
  CHECK(dropped() == 0);
}

// ---- Graphs

TEST_CASE("a graph keeps the memory that it was shown, or that came or went during its capture") {
  const rill::Stream stream{device()};
  const Raw raw;
  const bool foreign = GENERATE(false, true), with_stream = GENERATE(false, true);
  const int way = GENERATE(range(0, 5));
  CAPTURE(foreign, with_stream, way);
  const Buffer<int> result{device(), 1};
  device().trim(kPatience);
  const auto make = [&] {
    return with_stream ? Buffer<int>(stream, kCount) : Buffer<int>(device(), kCount);
  };
  Buffer<int> buffer = way == 4 ? Buffer<int>() : make();
  int* address = buffer.data();
  const auto body = [&] {
    stream.fill(result, 1);
    if (way == 0) stream.fill(buffer.subspan(9, 1), -1);
    if (way == 1) stream.copy(result, rill::unowned(address + 9, 1));
    if (way == 2) set(stream, address + 9, -1);
    if (way == 3) buffer = {};
    if (way == 4) address = (buffer = make()).data();
  };
  rill::Graph graph;
  void* native = nullptr;
  if (foreign) {
    raw.begin_capture(stream.native());
    body();
    native = raw.end_capture(stream.native());
  } else {
    graph = stream.capture(body);
  }
  buffer = {};
  device().synchronize(kPatience);
  CHECK(device().memory_usage().in_graphs == kCount * sizeof(int));
  CHECK(!is_handed_out(stream, address, kCount));

  graph = {};
  if (native) raw.destroy_graph(native), device().release_capture(RILL_ALL_CAPTURES);
  CHECK(eventually([] { return device().memory_usage().in_graphs == 0; }));
}

TEST_CASE("a graph costs its peak, and reuses no block from before its capture") {
  const rill::Stream stream{device()};
  const Buffer<int> result{device(), 1};
  const bool as_scratch = GENERATE(false, true);
  Buffer<int> input{stream, kCount};
  stream.fill(input.subspan(0, 1), 7);
  const rill::Graph graph = stream.capture([&] {
    stream.copy(result, input.subspan(0, 1));
    input = {};
    for (size_t i = 1; i <= 24; ++i)
      if (as_scratch)
        set(stream, stream.scratch(i * kMiB / 6).data<int>(), -1);
      else
        set(stream, Buffer<int>(stream, i * kMiB / 24).data(), -1);
  });
  CHECK(device().memory_usage().in_graphs <= 16 * kMiB);
  graph.launch(stream), graph.launch(stream);
  CHECK(download(stream, result) == std::vector{7});
}

TEST_CASE("in a capture a fork follows a reused block's last owner, and keeps it from the next") {
  const Gate gate;
  const rill::Stream stream{device()}, fork{device()};
  const Cell result;
  const rill::Graph graph = stream.capture([&] {
    fork.wait(stream);
    gate.hold(stream);
    const int* first = nullptr;
    {
      const Buffer<int> earlier{stream, 1};
      set(stream, earlier.data(), -1);
      first = earlier.data();
    }
    {
      const Buffer<int> shared{stream, 1};
      CHECK(shared.data() == first);
      fork.fill(shared, 7);
      fork.copy(result.span(), shared);
    }
    CHECK(Buffer<int>(stream, 1).data() != first);
    stream.wait(fork);
  });
  graph.launch(stream);
  CHECK(stays_pending(stream.record()));
  CHECK(result.get() == 0);
  gate.open();
  stream.synchronize(kPatience);
  CHECK(result.get() == 7);
}

TEST_CASE("a buffer from a capture works after it, and does not keep the graph's other objects",
          "[own-queues]") {
  const Gate gate;
  const rill::Stream stream{device()};
  const auto token = std::make_shared<int>();
  device().trim(kPatience);
  Buffer<int> buffer;
  stream
      .capture([&] {
        stream.keep_alive(token);
        stream.fill((buffer = {stream, kCount}).subspan(0, 1), 7);
      })
      .launch(stream);
  CHECK(download(stream, buffer.subspan(0, 1)) == std::vector{7});
  CHECK(token.use_count() == 1);
  gate.hold(stream);
  const int* address = buffer.data();
  buffer = {};
  CHECK(!is_handed_out(rill::Stream{device()}, address, kCount));
}

// ---- Raw pointers and borrowed streams

TEST_CASE("a bad size or a bad free is a named error, and corrupts nothing") {
  const rill::Stream stream{device()};
  CHECK_FAILS(OUT_OF_MEMORY, Buffer<double>(stream, SIZE_MAX / 4));
  CHECK_FAILS(OUT_OF_MEMORY, allocate(stream, SIZE_MAX - 100));
  CHECK_FAILS(INVALID_ARGUMENT, allocate(stream, 8, 48));
  CHECK_FAILS(INVALID_ARGUMENT, Buffer<int>(stream, 1, rill::MemoryKind::ordinary));
  CHECK((allocate(stream, 0) == nullptr && Buffer<int>(stream, 0).size() == 0));
  CHECK(free_error(stream, nullptr).status() == RILL_OK);

  auto* pointer = static_cast<int*>(allocate(stream, 1024, 8192));
  CHECK(reinterpret_cast<uintptr_t>(pointer) % 8192 == 0);
  CHECK_FAILS(OUT_OF_RANGE, stream.fill(rill::unowned(pointer, 257), 0));
  const Buffer<int> buffer{stream, 1};
  int foreign = 0;
  CHECK(contains(free_error(stream, &foreign).what(), "rill did not allocate it"));
  CHECK(contains(free_error(stream, pointer + 1).what(), "not the start"));
  CHECK(contains(free_error(stream, buffer.data()).what(), "handle owns it"));
  if (second_device())
    CHECK(free_error(rill::Stream{*second_device()}, pointer).status() == RILL_ERROR_WRONG_DEVICE);
  stream.fill(rill::unowned(pointer, 256), 7);
  CHECK(download(stream, rill::unowned(pointer, 1)) == std::vector{7});
  CHECK(free_error(stream, pointer).status() == RILL_OK);
  CHECK(contains(free_error(stream, pointer).what(), "freed already"));
  CHECK(allocate(stream, 0) == nullptr);
  const Buffer<int> a{stream, 256}, b{stream, 256};
  CHECK(a.data() != b.data());
}

TEST_CASE("a free on another stream waits for that stream too", "[own-queues]") {
  const Gate gate;
  const rill::Stream stream{device()}, other{device()};
  device().trim(kPatience);
  auto* pointer = static_cast<int*>(allocate(stream, kCount * sizeof(int)));
  gate.hold(other);
  CHECK(free_error(other, pointer).status() == RILL_OK);
  CHECK(!is_handed_out(stream, pointer, kCount));
}

TEST_CASE("a library that borrows its caller's stream at each call gets the same workspace") {
  SKIP_IF(on("hip"), "HIP cannot prove that two handles are one stream");
  const Gate gate;
  const rill::Stream caller{device()};
  const auto borrow = [&] { return rill::Stream::borrow(device(), caller.native()); };
  device().trim(kPatience);
  gate.hold(caller);
  const void* workspace = borrow().scratch(8 * kMiB).data();
  void* const allocation = allocate(borrow(), 8 * kMiB);
  CHECK(free_error(borrow(), allocation).status() == RILL_OK);
  for (int call = 0; call < 5; ++call) {
    CHECK(borrow().scratch(8 * kMiB).data() == workspace);
    CHECK(allocate(borrow(), 8 * kMiB) == allocation);
    CHECK(free_error(borrow(), allocation).status() == RILL_OK);
  }
}
