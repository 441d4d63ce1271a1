// Programs that finish only if nothing is reordered, and if nothing blocks that does not block
// bare.
#include <sys/wait.h>
#include <unistd.h>

#include "batching/subject/subject.hpp"

using namespace subject;

namespace {

/// Repeats enough new sequences that the driver would have to grow its pool of nodes for them.
void repeat_new_sequences(Rig& rig, CUstream stream) {
  for (unsigned block = 1; block <= 40; ++block) rig.warm_up(stream, 50, {.block = block});
}

void while_a_kernel_waits(const std::function<void(Rig&)>& start_waiting) {
  Rig rig;
  CUstream stream = new_stream();
  rig.warm_up(stream);
  start_waiting(rig);
  repeat_new_sequences(rig, stream);
  rig.post(stream, rig.flags[0]);
  ok(cuStreamSynchronize(stream));
  rig.finish();
}

}  // namespace

// Both streams launch the same sequence, so an executable that they shared would deadlock.
SUBJECT(kernels_wait_for_each_other) {
  Rig rig;
  const CUstream streams[] = {new_stream(), new_stream()};
  for (unsigned round = 1; round <= 10; ++round) {
    const bool really_waits = round > 4;
    for (int side = 0; side < 2; ++side) {
      rig.post(streams[side], rig.flags[side], round);
      rig.await(streams[side], rig.flags[1 - side], really_waits ? round : 0);
      if (!really_waits) ok(cuStreamSynchronize(streams[side]));
    }
    ok(cuCtxSynchronize());
  }
  rig.finish();
}

// With one hardware queue, a launch that overtook the one that it waits for would block it.
SUBJECT(kernels_take_turns) {
  Rig rig;
  const CUstream streams[] = {new_stream(), new_stream()};
  for (unsigned turn = 1; turn <= 200; ++turn) {
    const auto take_turn = [&] {
      rig.await(streams[turn % 2], rig.flags[0], turn - 1);
      rig.post(streams[turn % 2], rig.flags[0], turn);
    };
    if (turn > 100 && turn % 2 == 0)
      rig.thread(take_turn);
    else
      take_turn();
    if (turn % 10 == 0) ok(cuCtxSynchronize());
  }
  rig.finish();
}

SUBJECT(new_sequences_while_a_kernel_waits) {
  while_a_kernel_waits([](Rig& rig) { rig.await(new_stream(), rig.flags[0]); });
}

SUBJECT(new_sequences_while_a_destroyed_stream_waits) {
  while_a_kernel_waits([](Rig& rig) {
    CUstream stream = new_stream();
    rig.await(stream, rig.flags[0]);
    ok(cuStreamDestroy(stream));
  });
}

SUBJECT(new_sequences_while_a_per_thread_stream_waits) {
  Rig rig;
  CUstream stream = new_stream();
  rig.warm_up(stream);
  std::atomic<bool> is_waiting = false;
  std::jthread other = rig.thread([&] {
    rig.await(CU_STREAM_PER_THREAD, rig.flags[0]);
    is_waiting = true;
    ok(cuStreamSynchronize(CU_STREAM_PER_THREAD));
  });
  spin_until([&] { return is_waiting.load(); });
  repeat_new_sequences(rig, stream);
  rig.flags[0] = 1;
  other.join();
  rig.finish();
}

// The other thread keeps the device idle but for moments, in which it needs its next launch.
SUBJECT(new_sequences_while_another_thread_starts_to_wait) {
  Rig rig;
  const CUstream streams[] = {new_stream(), new_stream()};
  rig.warm_up(streams[0]);
  std::atomic<bool> is_done = false;
  std::jthread other = rig.thread([&] {
    for (unsigned round = 1; !is_done; ++round) {
      rig.await(CU_STREAM_PER_THREAD, rig.flags[0], round);
      rig.post(streams[1], rig.flags[0], round);
      ok(cuStreamSynchronize(streams[1]));
      ok(cuStreamSynchronize(CU_STREAM_PER_THREAD));
    }
  });
  repeat_new_sequences(rig, streams[0]);
  is_done = true;
  other.join();
  rig.finish();
}

// Loading waits for the first kernel, which waits for the second. Creating events does not wait.
SUBJECT(load_while_a_kernel_waits_for_a_held_one) {
  Rig rig;
  const CUstream streams[] = {new_stream(), new_stream()};
  rig.warm_up(streams[0]);
  rig.await(streams[0], rig.flags[0]);
  rig.step(streams[1], 1);
  for (int i = 0; i < 20'000; ++i) new_event(i % 2 ? CU_EVENT_DISABLE_TIMING : 0);
  rig.post(streams[1], rig.flags[0]);
  load_function("mix", 1);
  rig.finish();
}

// One thread is blocked on its stream's queue. The other does all that it can do bare, and last
// opens the gate.
SUBJECT(full_queue) {
  Rig rig;
  CUstream full = new_stream(), free = new_stream();
  CUevent event = new_event();
  CUfunction nothing = load_function("nothing");
  for (int i = 0; i < 400; ++i) {
    ok(launch(nothing, {1, 1}, full));
    if (i % 100 == 99) ok(cuStreamSynchronize(full));
  }
  rig.warm_up(free);

  constexpr int kLaunches = 50'000;
  std::atomic<int> launched = 0;
  std::jthread blocked = rig.thread([&] {
    rig.await(full, rig.flags[0]);
    for (; launched < kLaunches; ++launched) ok(launch(nothing, {1, 1}, full));
  });
  // No call tells that another thread is blocked, so this looks for a time without progress.
  for (int before = -1; before != launched || before < 500;) {
    before = launched;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  rig.warm_up(free);
  ok(cuEventRecord(event, free));
  ok(cuEventSynchronize(event));
  // These revoke the stream's graphs, and then all. On a GPU the calls may block by themselves.
  if (const CUstreamAttrValue value{}; simulated<void()>("sim_live_graphs")) {
    ok(cuStreamSetAttribute(free, {}, &value));
    ok(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
  }
  show("the other thread was blocked", launched < kLaunches);
  rig.post(free, rig.flags[0]);
  ok(cuStreamSynchronize(free));
  blocked.join();
  rig.finish();
}

// The reverse: the thread that launched has gone on, and the one that finds its launches held must
// not be the one that blocks on their queue. Bare, the first thread blocks, until the second's
// launch.
SUBJECT(full_queue_of_another_thread) {
  Rig rig;
  CUstream full = new_stream(), free = new_stream();
  rig.warm_up(free);
  std::atomic<int> stage = 0;
  std::jthread owner = rig.thread([&] {
    rig.await(full, rig.flags[0]);
    // With this attribute a launch is never held.
    CUlaunchAttribute priority{.id = CU_LAUNCH_ATTRIBUTE_PRIORITY};
    const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, full, &priority, 1};
    Flag* flag = &rig.flags[1];
    unsigned value = 1;
    void* values[] = {&flag, &value};
    for (int i = 0; i < 1018; ++i) ok(cuLaunchKernelEx(&config, rig.post_kernel, values, nullptr));
    ok(cuStreamSynchronize(free));
    stage = 1;
    for (int i = 0; i < 5; ++i) rig.post(full, rig.flags[1], 2 + i);
    stage = 2;
  });
  spin_until([&] { return stage > 0; });
  const auto patience = std::chrono::steady_clock::now() + std::chrono::milliseconds(200);
  spin_until([&] { return stage == 2 || std::chrono::steady_clock::now() > patience; });
  rig.post(free, rig.flags[0]);
  ok(cuStreamSynchronize(free));
  owner.join();
  rig.finish();
  show("posted", rig.flags[1]);
}

SUBJECT(own_capture) {
  Rig rig;
  CUstream stream = new_stream();
  show("the null stream", cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (int round = 0; round < 4; ++round) {
    rig.step(stream);
    ok(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    rig.step(stream, 4);
    CUgraph graph = nullptr;
    if (round == 1) {
      show("a query", cuStreamQuery(stream));
      show("its end", cuStreamEndCapture(stream, &graph));
      continue;
    }
    ok(cuStreamEndCapture(stream, &graph));
    size_t nodes = 0;
    ok(cuGraphGetNodes(graph, nullptr, &nodes));
    show("nodes", nodes);
    CUgraphExec executable = nullptr;
    ok(cuGraphInstantiate(&executable, graph, 0));
    rig.step(stream, 2);
    ok(cuGraphLaunch(executable, stream));
    ok(cuGraphExecDestroy(executable));
    ok(cuGraphDestroy(graph));
  }
  rig.warm_up(stream, 5);  // batching has resumed
  rig.finish();
}

SUBJECT(global_capture_on_another_thread) {
  Rig rig, other;
  CUstream stream = new_stream(), captured = new_stream();
  for (unsigned round = 1; round <= 4; ++round) {
    rig.warm_up(stream);
    CUstream doomed = new_stream();
    rig.warm_up(doomed);
    rig.step(stream);
    std::atomic<int> stage = 0;
    const std::jthread capturing = other.thread([&] {
      ok(cuStreamBeginCapture(captured, CU_STREAM_CAPTURE_MODE_GLOBAL));
      other.step(captured);
      stage = 1;
      spin_until([&] { return stage == 2; });
      CUgraph graph = nullptr;
      ok(cuStreamEndCapture(captured, &graph));
      ok(cuGraphDestroy(graph));
    });
    spin_until([&] { return stage == 1; });
    rig.step(stream, 100, {.block = round});
    ok(cuStreamDestroy(doomed));
    rig.post(stream, rig.flags[0], round);
    show("it ran", spin_until([&] { return rig.flags[0] == round; }));
    stage = 2;
  }
  rig.finish();
}

// The kernel's flag is looked at by an exit handler that runs after the drop-in's own.
SUBJECT(exit_with_launches_held) {
  Rig rig;
  rig.warm_up(nullptr);
  last_words = [flag = rig.flags] { show("it ran", spin_until([&] { return *flag == 1; })); };
  rig.post(nullptr, rig.flags[0]);
  rig.thread([] { std::exit(3); });
}

SUBJECT(fork_with_launches_held) {
  Rig rig;
  rig.warm_up(nullptr);
  for (int round = 0; round < 3; ++round) {
    rig.step(nullptr);
    std::fflush(stdout);
    const pid_t child = fork();
    if (child == 0) std::exit(7);
    int status = 0;
    waitpid(child, &status, 0);
    show("the child", status);
  }
  rig.finish();
}
