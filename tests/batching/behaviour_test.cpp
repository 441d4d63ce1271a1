// A program that works bare gives the same results and the same errors when it is batched.
#include "batching/harness.hpp"

using namespace batching;

namespace {

void check_as_bare_with_graphs(const std::string& subject,
                               const Words& environment = kHeldForGood) {
  const test::Outcome batched = check_as_bare(subject, environment);
  INFO(subject << ": " << batched.err);
  CHECK(in_graphs(batched) > 0);
}

/// The control of a test that needs the helper thread, and the proof that a call sends nothing.
void check_still_held(const std::string& subject) {
  INFO(subject);
  CHECK(
      contains(run_batched(subject, kHeldForGood + Words{"SPIN_MS=200"}).out, "it is still held"));
}

}  // namespace

TEST_CASE("every kind of wait sends the work that it covers", "[device]") {
  check_as_bare_with_graphs("waits");
  check_as_bare_with_graphs("waits_from_another_thread");
  check_as_bare_with_graphs("polls_from_another_thread", kAlways);
}

TEST_CASE("held work is sent although the program makes no further call", "[device]") {
  for (const char* subject :
       {"spin_on_mapped_memory", "launch_from_a_thread_that_ends", "host_work_overlaps"}) {
    check_as_bare_with_graphs(subject, kAlways);
    check_still_held(subject);
  }
}

TEST_CASE("the record of a timed or interprocess event is never held", "[device]") {
  check_as_bare_with_graphs("record_timed");
  check_as_bare_with_graphs("record_interprocess");
}

TEST_CASE("an untimed record and a repeated attribute leave a batch open", "[device]") {
  check_still_held("record_untimed");
  check_still_held("set_attribute_again");
}

TEST_CASE("a held record keeps its place among the kernels", "[device]") {
  check_as_bare_with_graphs("record_between_kernels");
}

TEST_CASE("a per-thread stream stays its own thread's", "[device]") {
  check_as_bare_with_graphs("per_thread_streams");
}

TEST_CASE("a refused call in a host function loses no held work", "[device]") {
  check_as_bare_with_graphs("call_from_a_host_function");
}

TEST_CASE("each context has a list, and an event orders them", "[device]") {
  check_as_bare_with_graphs("two_contexts");
}

TEST_CASE("a thread with no current context is batched on its streams", "[device]") {
  check_as_bare_with_graphs("no_current_context");
}

TEST_CASE("a loop's scope counts its graphs, and an eager one has none", "[device]") {
  const std::string out = run_batched("loop_scopes", kHeldForGood).out;
  CHECK(contains(out, "batched: 10 steps and 30 launches as graphs"));
  CHECK(contains(out, "eager: 0 steps and 0 launches as graphs"));
}

TEST_CASE("a bad command fails in its own call, though its like was batched", "[device]") {
  check_as_bare_with_graphs("bad_commands");
  CHECK_FALSE(contains(run_bare("bad_commands").out, "error: 0"));
}

TEST_CASE("no graph outlives what it was made from", "[device]") {
  for (const char* subject : {"attributes_change", "limits_change", "code_is_loaded_again",
                              "memory_is_allocated_again", "streams_and_events_are_destroyed"})
    check_as_bare_with_graphs(subject);
}

TEST_CASE("graphs outlive the unloading of a module that has no kernel", "[device]") {
  check_as_bare_with_graphs("an_empty_module_is_unloaded_in_each_step");
}

TEST_CASE("grids and clusters can change while the host is far ahead", "[device]") {
  const test::Outcome batched = check_as_bare("grids_and_clusters_change_far_ahead", kHeldForGood);
  CHECK(in_graphs(batched) > 500);
  CHECK(figure(batched, " nodes patched") > 500);
}

TEST_CASE("programmatic launches go as graphs, behind kernels and behind fills", "[device]") {
  CHECK(in_graphs(check_as_bare("programmatic_launches", kHeldForGood)) > 150);
}

TEST_CASE("a device fault reaches the next wait, and every call after it", "[device]") {
  check_as_bare_with_graphs("device_fault");
}

TEST_CASE("graphs take no memory from a device that is nearly full", "[device][alone]") {
  const test::Outcome batched = check_as_bare("full_device", kHeldForGood);
  CHECK(contains(batched.out, "allocation: 0"));
  CHECK(in_graphs(batched) == 0);
}

TEST_CASE("kernels on two streams can wait for each other", "[device]") {
  check_as_bare_with_graphs("kernels_wait_for_each_other");
  check_as_bare_with_graphs("kernels_take_turns",
                            kHeldForGood + Words{"CUDA_DEVICE_MAX_CONNECTIONS=1"});
}

TEST_CASE("no graph is instantiated while a kernel runs", "[device]") {
  for (const char* subject :
       {"new_sequences_while_a_kernel_waits", "new_sequences_while_a_destroyed_stream_waits",
        "new_sequences_while_a_per_thread_stream_waits"})
    check_as_bare_with_graphs(subject);
  check_as_bare_with_graphs("new_sequences_while_another_thread_starts_to_wait");
}

TEST_CASE("a call that may wait for the device sends older work first", "[device]") {
  check_as_bare_with_graphs("load_while_a_kernel_waits_for_a_held_one");
}

TEST_CASE("a full queue blocks only the threads that use its stream", "[device]") {
  const test::Outcome batched = check_as_bare("full_queue", kHeldForGood);
  CHECK(contains(batched.out, "was blocked: 1"));
  check_as_bare_with_graphs("full_queue_of_another_thread");
}

TEST_CASE("the program's own captures get every launch, and stay valid", "[device]") {
  check_as_bare_with_graphs("own_capture");
  check_as_bare_with_graphs("global_capture_on_another_thread");
}

TEST_CASE("exit sends what is held", "[device]") {
  CHECK(in_graphs(check_as_bare("exit_with_launches_held", kHeldForGood, 3)) > 0);
}

TEST_CASE("a forked child leaves held work to its parent, and reports nothing", "[device]") {
  const test::Outcome batched = check_as_bare("fork_with_launches_held", kHeldForGood);
  CHECK(in_graphs(batched) > 0);
  CHECK(batched.err.find("drop-in") == batched.err.rfind("drop-in"));
}

TEST_CASE("two MPI ranks exchange what their held kernels write", "[device]") {
  SKIP_IF(!std::filesystem::exists(part("two_ranks")), "there is no MPI");
  const auto on_two_ranks = [](const Words& prefix, const Words& environment) {
    const Words driver = is_simulated() ? Words{"-x", "LD_LIBRARY_PATH"} : Words{};
    return run(Words{"mpirun", "-n", "2"} + driver + prefix + Words{part("two_ranks"), "two_ranks"},
               environment);
  };
  const test::Outcome bare = on_two_ranks({}, {});
  const test::Outcome batched = on_two_ranks({rill_run(), "--report"}, kAlways);
  INFO(bare.err << batched.err);
  CHECK(contains(bare.out, "both ranks"));
  CHECK(batched.status == 0);
  CHECK(batched.out == bare.out);
  CHECK(in_graphs(batched) > 0);
}

TEST_CASE("random programs on several threads and contexts agree", "[device][random]") {
  const test::Outcome bare = run_bare("random_programs");
  INFO(bare.err);
  REQUIRE(bare.status == 0);
  for (const Words& environment :
       {kAlways, Words{"RILL_BATCH=always", "RILL_BATCH_HOLD_US=10"}, Words{}}) {
    const test::Outcome batched = run_batched("random_programs", environment);
    INFO(batched.err);
    CHECK(batched.status == 0);
    CHECK(batched.out == bare.out);
    CHECK((environment.empty() || in_graphs(batched) > 0));
  }
}

TEST_CASE("memory is flat over ten million launches that never repeat", "[device][flat]") {
  SKIP_IF(test::is_emulated(), "it takes too long under qemu");
#ifdef RILL_SANITIZED
  SKIP_IF(true, "a sanitizer's heap is not the one that mallinfo2 counts");
#endif
  for (const Words& environment : {kAlways, Words{}}) {
    const test::Outcome batched = run_batched("launches_that_never_repeat", environment, 300);
    INFO(batched.err);
    CHECK(batched.out == "the heap is flat: 1\n");
  }
}

TEST_CASE("a held launch that fails all the same is reported by its stream's next wait") {
  CHECK(run_batched("held_launch_is_refused", kHeldForGood).out ==
        "another stream: 0\nits stream: 701\nagain: 0\n");
}

TEST_CASE("a call that is not classified sends everything, and gets all its arguments") {
  check_as_bare_with_graphs("call_of_a_later_driver");
}

TEST_CASE("a context can be destroyed, reset or released with launches held") {
  check_as_bare_with_graphs("contexts_end");
  check_as_bare_with_graphs("context_is_reset_privately");
}

TEST_CASE("steps are batched by default where launches are slow") {
  const test::Outcome batched = check_as_bare("steps_that_repeat", {"SIM_LAUNCH_US=2000"});
  INFO(batched.err);
  CHECK(in_graphs(batched) > 400);
  CHECK(contains(batched.err, "That saved about"));
}

// Each sweep ends with the first run in which there was nothing left to fail.
TEST_CASE("no failure of the drop-in's own calls changes a result, or leaks a graph", "[sweep]") {
  const std::string expected = run_bare("everything_once").out;
  REQUIRE(contains(expected, "graphs left: 0"));
  const auto sweep = [&](const std::string& variable, const Words& environment) {
    for (int number = 1;; ++number) {
      const test::Outcome batched =
          run({rill_run(), part("subject"), "everything_once"},
              environment + Words{variable + "=" + std::to_string(number)});
      INFO(variable << "=" << number << ": " << batched.err);
      REQUIRE(batched.status == 0);
      REQUIRE(batched.out == expected);
      if (!contains(batched.err, "injected")) return number;
    }
  };
  CHECK(sweep("SIM_FAILING_CALL", kHeldForGood) > 40);
#ifndef RILL_SANITIZED  // a sanitizer has its own malloc
  const Words failing_host = {"LD_PRELOAD=" + part("libfailing_host.so")};
  CHECK(sweep("FAILING_REQUEST", kHeldForGood + failing_host) > 30);
  CHECK(sweep("FAILING_REQUEST", failing_host + Words{"RILL_DROPIN_REPORT=1"}) > 30);
#endif
}
