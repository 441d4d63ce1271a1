// A driver whose queue fills, made of the host backend.
#include <optional>

#include "support/producer.hpp"
#include "support/raw.hpp"

using namespace test;

namespace {

constexpr int kDepth = 100;

std::atomic<int> queued = 0;  // fills, on the one stream that gets any
std::atomic<void*> blocked_stream = nullptr;

void wait_for(void* stream) {
  eventually([&] { return blocked_stream != stream; });
}

/// As on CUDA, a call that finds the queue full blocks, and so does any other on that stream. If
/// it `declares` its depth, allocation blocks too, so rill must not let it come to that.
rill::Context open_device(bool declares) {
  rill_backend table = host_table();
  table.name = declares ? "declared" : "undeclared";
  table.fill = [](void* context, void* stream, auto... rest) {
    if (++queued > kDepth) {
      blocked_stream = stream;
      eventually([] { return queued <= kDepth; });
      blocked_stream = nullptr;
    }
    host_table().call(
        context, stream, [](void*) { --queued; }, nullptr);
    return host_table().fill(context, stream, rest...);
  };
  table.record = [](void* context, void* event, void* stream) {
    if (stream) wait_for(stream);
    return host_table().record(context, event, stream);
  };
  table.stream_query = [](void* context, void* stream, int* ready) {
    if (stream) wait_for(stream);
    return host_table().stream_query(context, stream, ready);
  };
  if (declares) {
    table.load = [](void* user, rill_driver_info* info) {
      host_table().load(user, info);
      info->operation_depth = kDepth;
    };
    table.allocate = [](auto... arguments) {
      eventually([] { return !blocked_stream; });
      return host_table().allocate(arguments...);
    };
  }
  rill_backend_register(&table);  // it may be there already
  return rill::Context::open(table.name);
}

}  // namespace

TEST_CASE("nothing blocks behind a thread that is stuck on a full queue") {
  const bool declares = GENERATE(false, true);
  const rill::Context context = open_device(declares);
  const rill::Stream stream{
      context, GENERATE(rill::Ordering::none, rill::Ordering::legacy_except_raw_calls)};
  if (GENERATE(false, true)) stream.native();
  const rill::Buffer<int> buffer{context, 1};
  static_cast<void>(rill::Buffer<char>(context, 4 << 20));
  {
    const Gate gate(context, 5s);
    gate.hold(stream);
    const rill::Event earlier = stream.record();
    const Producer producer(gate, [&] { stream.fill(buffer, 1); });
    REQUIRE(producer.is_stuck());
    CHECK((blocked_stream != nullptr) == !declares);
    check_nothing_blocks(stream, earlier);
    CHECK(!gate.timed_out());
  }
  context.trim(kPatience);
}

// rill's markers keep out of a batch, so they do not tell how much of it has finished.
TEST_CASE("launches that fit behind a gate still do in a batch, wherever the gate is in it") {
  constexpr int kLaunches = kDepth - 20;
  const rill::Context context = open_device(true);
  const int before = GENERATE(range(0, 70, 7));
  std::optional<rill::ProgressHook> hook;
  if (GENERATE(false, true)) hook.emplace(context, [] {});
  CAPTURE(before, hook.has_value());
  const rill::Stream stream{context};
  const Cell cell(0, context);
  const Gate gate(context, 2s);
  rill::Loop{stream, rill::LoopMode::graph}.run([&] {
    for (int i = 0; i < before; ++i) set(stream, cell.address(), 0);
    gate.hold(stream);
    for (int i = 0; i < kLaunches; ++i) affine(stream, cell.address(), 1, 1);
  });
  gate.open();
  stream.synchronize(kPatience);
  CHECK(cell.get() == kLaunches);
  CHECK(!gate.timed_out());
}

TEST_CASE("a call that waits for room serves the hooks, and can be interrupted") {
  const rill::Context context = open_device(true);
  const rill::Stream stream{context};
  const rill::Buffer<int> buffer{context, 1};
  const Gate gate(context);
  gate.hold(stream);
  int sent = 0;
  {
    const rill::InterruptScope interrupt([] { return true; });
    CHECK_FAILS(INTERRUPTED, [&] {
      for (;; ++sent) stream.fill(buffer, sent);
    }());
  }
  CHECK(sent == kDepth - 1);
  const rill::ProgressHook hook(context, [&] { gate.open(); });
  for (; sent < 10 * kDepth; ++sent) stream.fill(buffer, sent);
  CHECK(download(stream, buffer)[0] == sent - 1);
  CHECK(!gate.timed_out());
}
