// Costs that need no clock: allocations and bytes. The host backend's own share is included.
#include "support/heap.hpp"

#include "support/catch.hpp"
#include "support/raw.hpp"

using namespace test;

TEST_CASE("record, wait, ready and scratch allocate nothing when warm") {
  const rill::Stream stream{
      device(), GENERATE(rill::Ordering::none, rill::Ordering::legacy_except_raw_calls)},
      waiter{device()};
  rill::Event event{device()};
  const auto cycle = [&] {
    event.record(stream);
    waiter.wait(event);
    waiter.wait(stream);
    static_cast<void>(stream.record().ready());
    stream.scratch(1 << 20).data();
  };
  for (int i = 0; i < 3; ++i) cycle();
  CHECK(heap::use_during([&] {
          for (int i = 0; i < 1000; ++i) cycle();
        }).allocations == 0);
}

TEST_CASE("rill's own memory is under 1 KiB a stream and 128 bytes an event") {
  constexpr long long kCount = 1000;
  const Raw raw;
  device().trim(kPatience);
  std::vector<rill::Stream> streams;
  std::vector<rill::Event> events;
  std::vector<void*> natives;
  streams.reserve(kCount), events.reserve(kCount), natives.reserve(2 * kCount);
  const auto each = [](const std::function<void()>& make) {
    return heap::use_during([&] {
             for (int i = 0; i < kCount; ++i) make();
           }).growth /
           kCount;
  };
  const long long native_stream = each([&] { natives.push_back(raw.stream()); });
  const long long native_event = each([&] { natives.push_back(raw.event()); });
  const long long event = each([&] { events.emplace_back(device()); });
  const long long stream = each([&] {
    static_cast<void>(streams.emplace_back(device()).record());
    streams.back().synchronize();
  });
  CHECK(event > native_event);
  CHECK(event - native_event < 128);
  CHECK(stream - native_stream < 1024);
  for (int i = 0; i < kCount; ++i)
    raw.destroy_stream(natives[i]), raw.call<&rill_backend::event_destroy>(natives[kCount + i]);
}

TEST_CASE("a million pending continuations cost under 200 bytes each") {
  constexpr long long kCount = 1'000'000;
  const Raw raw;
  const rill::Stream stream{device()};
  const rill::CompletionQueue queue;
  const Gate gate(device(), 120s);
  long long runs = 0;
  // With a record of its own each also has a native event, which is the driver's memory.
  const bool own_record = GENERATE(false, true);
  void* native = nullptr;
  const long long native_event = heap::use_during([&] { native = raw.event(); }).growth;
  raw.call<&rill_backend::event_destroy>(native);
  gate.hold(stream);
  const heap::Use use = heap::use_during([&] {
    const auto count = [&runs](const rill::Status&) { ++runs; };
    for (long long i = 0; i < kCount; ++i)
      own_record ? queue.after(stream.record(), count) : queue.after(stream, count);
  });
  CHECK(use.growth / kCount - (own_record ? native_event : 0) < 200);
  gate.open();
  queue.synchronize(120s);
  CHECK(runs == kCount);
}

TEST_CASE("once warm, a continuation with small captures allocates nothing") {
  const rill::Stream stream{device()};
  const rill::Event finished = stream.record();
  finished.synchronize(kPatience);
  const rill::CompletionQueue queue(rill::Background::off, {});
  long total = 0;
  const auto allocations = [&](auto captured) {
    const auto run = [&] {
      queue.after(finished, [&total, captured](const rill::Status&) { total += captured[0]; });
      queue.poll();
    };
    run();
    return heap::use_during(run).allocations;
  };
  CHECK(allocations(std::array<long, 2>{1}) == 0);
  CHECK(allocations(std::array<long, 3>{10}) == 1);
  CHECK(total == 22);
}
