// How much memory the pool takes from the driver, and when it gives that back.
#include <random>

#include "conformance/usage.hpp"
#include "support/catch.hpp"
#include "support/raw.hpp"
#include "support/regridding.hpp"

using namespace test;
using rill::Buffer;
using rill::Limit;

TEST_CASE("varying and growing sizes take a small multiple of the largest, however far ahead") {
  const Gate gate;
  const rill::Stream stream{device()};
  const Usage usage;
  const bool growing = GENERATE(false, true), as_scratch = GENERATE(false, true);
  gate.hold(stream);
  std::mt19937 random(1);
  for (size_t i = 1; i <= 200; ++i) {
    const size_t bytes = growing ? i * kMiB / 2 : 1 + random() % (100 * kMiB);
    as_scratch ? static_cast<void>(stream.scratch(bytes))
               : static_cast<void>(Buffer<char>(stream, bytes));
  }
  CHECK(usage.peak() <= 450 * kMiB);
  CHECK(!gate.timed_out());
}

TEST_CASE("on an idle device a stream's buffers give back the slabs that they have outgrown") {
  const rill::Stream stream{device()};
  const bool allowed = GENERATE(true, false);
  const ScopedLimit threshold(Limit::release_threshold_bytes,
                              allowed ? RILL_LIMIT_AUTOMATIC : SIZE_MAX);
  const Usage usage;
  for (size_t i = 1; i <= 300; ++i) Buffer<char>(stream, i * kMiB);
  CHECK((usage.peak() <= 300 * kMiB * 5 / 4 + 64 * kMiB) == allowed);
}

TEST_CASE("sizes that vary at random soon stop allocating from the driver") {
  const rill::Stream stream{device()};
  const Usage usage;
  std::mt19937 random(1);
  Buffer<char> live[2];
  const auto count_allocations = [&] {
    const size_t before = device().memory_usage().allocations;
    for (size_t i = 0; i < 500; ++i) {
      live[i % 2] = {};
      live[i % 2] = Buffer<char>(stream, 1 + random() % (128 * kMiB));
    }
    return device().memory_usage().allocations - before;
  };
  count_allocations();
  CHECK(count_allocations() <= 10);
  CHECK(usage.peak() <= 512 * kMiB);
}

TEST_CASE("a small block keeps no large slab, nor a modest one a huge slab") {
  const rill::Stream stream{device()};
  const Usage usage;
  static_cast<void>(stream.scratch(256 * kMiB));
  device().synchronize(kPatience);
  const size_t bytes = GENERATE(size_t{256}, 2 * kMiB);
  const rill::Scratch scratch = stream.scratch(bytes);
  const Buffer<char> buffer{device(), bytes};
  device().trim(kPatience);
  CHECK(usage.reserved() <= 64 * kMiB);
}

TEST_CASE("a context wait keeps the working set, and gives back what has gone out of use") {
  const auto kind = GENERATE(rill::MemoryKind::device, rill::MemoryKind::pinned);
  const size_t slack = std::max<size_t>(
      64 * kMiB, kind == rill::MemoryKind::device ? device().info().memory / 128 : 0);
  const size_t bytes = slack + 8 * kMiB;
  const rill::Stream stream{device()};
  const Usage usage(kind);
  const bool with_stream = GENERATE(false, true);
  for (int step = 0; step < 6; ++step) {
    with_stream ? Buffer<char>(stream, bytes, kind) : Buffer<char>(device(), bytes, kind);
    device().synchronize(kPatience);
    device().synchronize(kPatience);
    // So large a buffer is taken for a one-off until it comes again.
    CHECK((usage.reserved() == 0) == (step == 0));
  }
  CHECK(usage.allocations() == 2);
  for (int wait = 0; wait < 20; ++wait) device().synchronize(kPatience);
  CHECK(usage.reserved() == 0);
}

TEST_CASE("a modest buffer does not take its place in a large slab that has just become empty") {
  const rill::Stream stream{device()};
  const Usage usage;
  static_cast<void>(Buffer<char>(stream, 512 * kMiB));
  const Buffer<char> table{stream, 4 * kMiB};
  device().trim(kPatience);
  CHECK(usage.reserved() <= 64 * kMiB);
}

TEST_CASE("a stream's wait gives a large temporary back, so that other libraries can have it") {
  const rill::Stream stream{device()};
  const Usage usage;
  const size_t bytes = std::max<size_t>(512 * kMiB, device().info().memory / 32);
  GENERATE(false, true) ? Buffer<char>(stream, bytes) : Buffer<char>(device(), bytes);
  GENERATE(false, true) ? stream.synchronize(kPatience) : stream.record().synchronize(kPatience);
  CHECK(usage.reserved() == 0);
}

TEST_CASE("a stream's wait keeps its deadline and its interrupt while the driver frees") {
  const Raw raw;
  const rill::Stream stream{device()};
  device().trim(kPatience);
  std::atomic<bool> is_freeing = false, may_free = false;
  rill::set_upstream(
      device(), rill::MemoryKind::device,
      [&](size_t bytes) { return raw.make<&rill_backend::allocate>(RILL_MEMORY_DEVICE, bytes); },
      [&](void* pointer, size_t) {
        is_freeing = true;
        may_free.wait(false);
        raw.call<&rill_backend::deallocate>(RILL_MEMORY_DEVICE, pointer);
      });
  static_cast<void>(Buffer<char>(stream, device().info().memory / 64 + 64 * kMiB));
  REQUIRE(eventually([&] { return stream.ready(); }));
  if (GENERATE(false, true)) {
    const rill::InterruptScope interrupt{[&] { return is_freeing.load(); }};
    CHECK_FAILS(INTERRUPTED, stream.synchronize());
  } else {
    // A wait asks its interrupt at most once a millisecond, so this counts its milliseconds.
    int milliseconds = 0;
    const rill::InterruptScope clock{[&] { return ++milliseconds < 0; }};
    stream.synchronize(100ms);
    CHECK(milliseconds <= 110);
  }
  CHECK(eventually([&] { return is_freeing.load(); }));
  may_free = true;
  may_free.notify_all();
  rill::reset_upstream(device(), rill::MemoryKind::device);
  device().trim(kPatience);
}

TEST_CASE("a small request does not wait for a busy stream so as to reuse destroyed buffers",
          "[own-queues]") {
  const Gate gate;
  const rill::Stream held{device()}, stream{device()};
  device().trim(kPatience);
  Buffer<char> large{device(), 80 * kMiB};
  gate.hold(held);
  large = {};
  int milliseconds = 0;
  const rill::InterruptScope clock{[&] { return ++milliseconds < 0; }};
  const Buffer<char> small{stream, 8};
  CHECK(milliseconds <= 10);
}

TEST_CASE("an allocation returns while a raw kernel waits for the host", "[own-queues]") {
  const Raw raw;
  const Gate gate;
  const rill::Stream stream{device()};
  void* const unknown = raw.stream();
  device().trim(kPatience);
  const bool is_for_context = GENERATE(false, true);
  const auto allocate = [&](size_t bytes) {
    return is_for_context ? Buffer<char>(device(), bytes) : Buffer<char>(stream, bytes);
  };
  raw.hold(unknown, gate);
  const void* const first = allocate(40 * kMiB).data();
  const Buffer<char> second = allocate((is_for_context ? 40 : 80) * kMiB);
  // On CUDA the outgrown slab is freed at once, so the driver may give its address out again.
  if (is_for_context || !on("cuda")) CHECK(static_cast<const void*>(second.data()) != first);
  CHECK_FALSE(gate.timed_out());
  gate.open();
  device().trim(kPatience);
  raw.destroy_stream(unknown);
}

TEST_CASE("under regridding the pool reserves at most 1.75 times what is live") {
  constexpr size_t kLive = 2048 * kMiB;
  SKIP_IF(device().available_memory() < 2 * kLive, "the device has too little memory");
  const Usage usage;
  const bool with_stream = GENERATE(true, false);
  regrid(device(), kLive, 200, 1, with_stream);
  CAPTURE(usage.peak() / kMiB);
  CHECK(usage.peak() <= kLive * 7 / 4);
}

TEST_CASE("a limit that is far off changes nothing") {
  const auto allocations_under = [](size_t limit) {
    const ScopedLimit cap(Limit::pool_bytes, limit);
    const rill::Stream stream{device()};
    const Usage usage;
    std::mt19937 random(1);
    std::vector<Buffer<char>> boxes(40);
    for (int i = 0; i < 1000; ++i) {
      boxes[random() % boxes.size()] = {stream, 2 * kMiB + random() % (6 * kMiB)};
      if (i % 50 == 0) stream.synchronize(kPatience);
    }
    return usage.allocations();
  };
  CHECK(allocations_under(16384 * kMiB) == allocations_under(SIZE_MAX));
}

TEST_CASE("device memory is aligned to 512 bytes, as textures need") {
  const rill::Stream stream{device()};
  std::vector<Buffer<char>> buffers;
  std::vector<rill::Scratch> scratches;
  for (const size_t bytes : {1, 256, 257, 700, 1025, 5000, 256, 1 << 20, (1 << 20) + 256, 1 << 20})
    for (const void* address :
         std::initializer_list<const void*>{buffers.emplace_back(stream, bytes).data(),
                                            buffers.emplace_back(device(), bytes).data(),
                                            scratches.emplace_back(stream.scratch(bytes)).data()})
      CHECK(reinterpret_cast<uintptr_t>(address) % 512 == 0);
}
