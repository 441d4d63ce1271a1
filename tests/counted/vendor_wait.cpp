// The vendor's own wait: it ends each wait, since it prints what kernels have printed, and it may
// be all of a short one.
#include <future>

#include "support/catch.hpp"
#include "support/rig.hpp"

using namespace test;

TEST_CASE("each way to wait makes the vendor's wait on a finished event, and no poll does") {
  static const rill_backend host = table_of("host");
  static int waits = 0, unfinished = 0;
  rill_backend table = host;
  table.name = "waiting";
  table.event_synchronize = [](void* context, void* event) {
    int ready = 0;
    const int code = host.event_query(context, event, &ready);
    ++waits, unfinished += !ready;
    return code;
  };
  REQUIRE(rill_backend_register(&table) == RILL_OK);
  const rill::Context context = rill::Context::open(table.name);
  const rill::Stream stream{context};
  const rill::Buffer<int> buffer{context, 1};
  const rill::CompletionQueue queue;
  rill::Event event{context}, exported{context};
  exported.native();
  std::vector<int> values(1);
  const std::function<void()> ways[] = {
      [&] { stream.synchronize(); },
      [&] { event.synchronize(); },
      [&] { exported.record(stream), exported.synchronize(); },
      [&] { rill::wait_any({event}); },
      [&] { context.synchronize(); },
      [&] { stream.copy_blocking(values, buffer); },
      [&] { stream.copy_blocking(buffer, values); },
      [&] { queue.after(stream, [](const rill::Status&) {}), queue.synchronize(); },
  };
  for (const bool polled : {false, true}) {
    for (const auto& wait : ways) {
      CAPTURE(polled, &wait - ways);
      waits = 0;
      stream.fill(buffer, 1);
      event.record(stream);
      if (polled) REQUIRE(eventually([&] { return event.ready() && stream.ready(); }));
      CHECK(waits == 0);
      wait();
      CHECK(waits == 1);
    }
  }
  CHECK(unfinished == 0);
}

namespace {

/// The host backend, with a wait of the driver's that takes an unfinished event, as CUDA's does.
struct Blocking {
  static inline std::atomic<int> queries{0}, blocked{0};

  static rill::Context context() {
    static const rill_backend host = table_of("host");
    static const rill::Context opened = [] {
      rill_backend table = host;
      table.name = "blocking";
      table.load = [](void* user, rill_driver_info* info) {
        host.load(user, info);
        info->waits_for_events = 1;
      };
      table.event_query = [](void* context, void* event, int* ready) {
        ++queries;
        return host.event_query(context, event, ready);
      };
      table.event_synchronize = [](void* context, void* event) {
        int ready = 0, code = host.event_query(context, event, &ready);
        blocked += !ready;
        while (code == 0 && !ready) code = host.event_query(context, event, &ready);
        return code;
      };
      REQUIRE(rill_backend_register(&table) == RILL_OK);
      return rill::Context::open(table.name);
    }();
    return opened;
  }

  /// Makes short waits, until one does not poll and is itself short.
  void warm_up() const {
    REQUIRE(eventually([&] {
      stream.fill(buffer, 0);
      queries = 0;
      const auto start = std::chrono::steady_clock::now();
      stream.synchronize();
      return queries == 0 && std::chrono::steady_clock::now() - start < 10ms;
    }));
  }

  /// Whether `wait` blocked in the driver for work that lasts at least `length`.
  bool blocks(const std::function<void()>& wait, std::chrono::milliseconds length = {}) const {
    queries = blocked = 0;
    stream.call([length] {
      while (queries == 0 && blocked == 0) std::this_thread::yield();
      std::this_thread::sleep_for(length);
    });
    stream.fill(buffer, 7);
    wait();
    CHECK(*buffer.data() == 7);
    return blocked > 0;
  }

  const rill::Stream stream{context()};
  const rill::Buffer<int> buffer{stream, 1};
};

}  // namespace

TEST_CASE_METHOD(Blocking, "after short waits a wait is the driver's own, until one is long") {
  const bool is_for_event = GENERATE(false, true);
  const auto wait = [&] { is_for_event ? stream.record().synchronize() : stream.synchronize(); };
  CHECK_FALSE(blocks(wait));
  warm_up();
  CHECK(blocks(wait, 11ms));
  CHECK_FALSE(blocks(wait));
}

TEST_CASE_METHOD(Blocking, "a wait with a deadline, a policy or a hook always polls") {
  warm_up();
  CHECK_FALSE(blocks([&] { stream.synchronize(kPatience); }));
  CHECK_FALSE(blocks([&] { stream.synchronize(rill::WaitPolicy::sleep); }));
  const rill::ProgressHook hook{context(), [] {}};
  CHECK_FALSE(blocks([&] { stream.synchronize(); }));
}

TEST_CASE_METHOD(Blocking, "threads wait for one stream at once, in the driver and by polling") {
  warm_up();
  std::vector<std::future<bool>> threads(3);
  for (auto& thread : threads)
    thread = std::async(std::launch::async, [&] {
      int ran = 0;
      for (int round = 1; round <= 200; ++round) {
        stream.call([&ran] { ++ran; });
        stream.synchronize();
        if (ran != round) return false;
      }
      return true;
    });
  for (auto& thread : threads) CHECK(thread.get());
}

TEST_CASE("a wait for a flag or an event ends with whichever comes first") {
  const Gate gate;
  const rill::Stream stream{device()};
  gate.hold(stream);
  const rill::Event event = stream.record();
  const rill_wait_options briefly = rill::Wait(1ms).options();
  uint32_t flag = 0;
  CHECK(rill_event_synchronize_until(event.handle(), &flag, &briefly) == RILL_ERROR_TIMEOUT);
  CHECK(rill_event_synchronize_until(event.handle(), nullptr, &briefly) ==
        RILL_ERROR_INVALID_ARGUMENT);
  flag = 1;
  CHECK(rill_event_synchronize_until(event.handle(), &flag, nullptr) == RILL_OK);
  CHECK_FALSE(event.ready());
  flag = 0;
  gate.open();
  CHECK(rill_event_synchronize_until(event.handle(), &flag, nullptr) == RILL_OK);
}
