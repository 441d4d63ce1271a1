// How the drop-in gets into a process, when it steps aside, and what rill-run adds.
#include <unistd.h>

#include <csignal>

#include "batching/harness.hpp"

using namespace batching;
namespace fs = std::filesystem;

namespace {

Words plugin_program(const std::string& host) {
  return {part(host), part("kernels0.ptx"), part("libplugin.so")};
}

void check_batches(const test::Outcome& outcome) {
  INFO(outcome.err);
  CHECK(outcome.out == "errors: 0\n");
  CHECK(in_graphs(outcome) > 20);
}

void check_steps_aside(const test::Outcome& outcome, const std::string& reason) {
  INFO(outcome.err);
  CHECK(outcome.status == 0);
  CHECK(contains(outcome.err, "rill CUDA drop-in: not batching: "));
  CHECK(contains(outcome.err, reason));
  CHECK(outcome.err.find("not batching") == outcome.err.rfind("not batching"));
  CHECK(in_graphs(outcome) <= 0);
}

const Words kReport = {"RILL_DROPIN_REPORT=1"};

}  // namespace

TEST_CASE("a driver that a plugin brings later is covered", "[device]") {
  check_batches(run(Words{rill_run(), "--report"} + plugin_program("plugin_host"), kHeldForGood));
}

TEST_CASE("a program can link the drop-in instead", "[device]") {
  check_batches(run(plugin_program("linked_host"), kHeldForGood + kReport));
}

TEST_CASE("a preloaded interposer stays, and its RTLD_NEXT leads to the drop-in", "[device]") {
  const test::Outcome batched = check_as_bare(
      "steps_that_repeat", kHeldForGood + Words{"LD_PRELOAD=" + part("libinterposer.so"),
                                                "ASAN_OPTIONS=verify_asan_link_order=0"});
  CHECK(contains(batched.out, "the interposer saw 803 launches"));
  CHECK(figure(batched, " launches,") == 803);
  CHECK(in_graphs(batched) > 700);
}

TEST_CASE("it steps aside where it cannot be sure, and says why once") {
  const auto with = [](const std::string& setting) {
    return check_as_bare("spin_on_mapped_memory", kHeldForGood + Words{setting});
  };
  check_steps_aside(with("SIM_DRIVER_VERSION=12030"), "CUDA 12.3, and batching needs 12.4");
  check_steps_aside(with("CUDA_LAUNCH_BLOCKING=1"), "CUDA_LAUNCH_BLOCKING");
  check_steps_aside(with("NV_SANITIZER_INJECTION_PORT_BASE=49152"), "compute-sanitizer");
  check_steps_aside(with("RILL_BATCH=often"), "'often' but must be auto or always");
  check_steps_aside(with("RILL_BATCH_HOLD_US=1ms"), "RILL_BATCH_HOLD_US is '1ms'");
  check_steps_aside(check_as_bare("green_context", kHeldForGood), "green contexts");
  check_steps_aside(check_as_bare("function_that_is_not_exported", kHeldForGood),
                    "cuGetProcAddress");

  const test::Outcome off = with("RILL_DROPIN= Off ");
  CHECK(off.err.empty());
  const Words typed = {"SIM_DRIVER_VERSION=12040", "CUDA_LAUNCH_BLOCKING=0",
                       "RILL_BATCH= Always\r"};
  CHECK(in_graphs(run_batched("steps_that_repeat", typed)) > 0);
}

#ifndef RILL_SANITIZED  // sanitizers refuse RTLD_DEEPBIND, or the programs have their own

TEST_CASE("every route to the driver leads to one address, and is batched in order", "[device]") {
  const test::Outcome batched = check_as_bare("routes", kHeldForGood);
  CHECK_FALSE(contains(batched.out, "the same address: 0"));
  CHECK(in_graphs(batched) > 50);
}

TEST_CASE("it steps aside if it came too late to cover the driver") {
  SKIP_IF(test::is_emulated(), "it mixes in this machine's programs");
  check_steps_aside(run(plugin_program("plugin_host") + Words{dropin()}, kAlways + kReport),
                    "loaded after the driver");
  const fs::path profile = fs::temp_directory_path() / "rill-batching-profile";
  const test::Outcome profiled =
      run({"sh", "-c", R"(GMON_OUT_PREFIX=$0 "$@"; s=$?; rm -f "$0".*; exit $s)", profile,
           rill_run(), part("profiled_host"), part("kernels0.ptx"), part("libplugin.so")},
          kAlways + kReport);
  check_steps_aside(profiled, "-pg");
}

TEST_CASE("it steps aside under a debugger") {
  SKIP_IF(test::is_emulated(), "qemu has no ptrace");
  check_steps_aside(run(Words{part("tracer"), rill_run()} + plugin_program("plugin_host"), kAlways),
                    "debugger");
}

TEST_CASE("a program that was built with AddressSanitizer starts") {
  SKIP_IF(test::is_emulated(), "qemu has no ptrace");
  const Words no_options = {"--unset=ASAN_OPTIONS"};
  for (const char* host : {"asan_host", "asan_host_with_options"})
    check_steps_aside(run(Words{rill_run()} + plugin_program(host), no_options + kAlways),
                      "sanitizer");
  CHECK(run(plugin_program("asan_host"), no_options + Words{"LD_PRELOAD=" + dropin()}).status == 0);

  const test::Outcome control =
      run(plugin_program("asan_host"), no_options + Words{"LD_PRELOAD=libm.so.6"});
  CHECK(contains(control.err, "ASan runtime does not come first"));
}

TEST_CASE("the report points at the wait after each kernel") {
  const test::Outcome batched = run_batched("wait_after_each_kernel");
  INFO(batched.err);
  CHECK(contains(batched.err, "made 503 launches, 2 fills and 2 copies"));
  CHECK(contains(batched.err,
                 "most often:\n    cuCtxSynchronize: 500 times, after 1.0 launches on average\n    "
                 "  100% at "));
  CHECK(contains(batched.err, "random_programs.cpp:"));
  CHECK(contains(batched.err, "(wait_after_a_kernel), most often from "));
}

TEST_CASE("rill-run reaches the children of a script, and adds itself once") {
  SKIP_IF(test::is_emulated(), "it mixes in this machine's programs");
  const Words script = {"sh", "-c", R"(test "$LD_PRELOAD" = "$0" && "$@")",
                        "libm.so.6:" + dropin()};
  check_batches(
      run(Words{rill_run(), "--report", rill_run()} + script + plugin_program("plugin_host"),
          kAlways + Words{"LD_PRELOAD=libm.so.6"}));
}

TEST_CASE("rill-run keeps the arguments, the exit status and the signals") {
  SKIP_IF(test::is_emulated(), "it mixes in this machine's programs");
  const Words arguments = {"--report", "two words", "$HOME;*", ""};
  CHECK(run(Words{rill_run(), "printf", "[%s]"} + arguments).out ==
        "[--report][two words][$HOME;*][]");
  CHECK(run({rill_run(), "--", "sh", "-c", "exit 42"}).status == 42);
  CHECK(run({rill_run(), "sh", "-c", "kill -TERM $$"}).status == 128 + SIGTERM);
  const Words signals = {"grep", "^Sig[BI]", "/proc/self/status"};
  const Words ignoring = {"env", "--ignore-signal=PIPE", "--block-signal=USR1"};
  CHECK(run(ignoring + Words{rill_run()} + signals).out == run(ignoring + signals).out);
}

TEST_CASE("rill-run works from a folder whose name has a space") {
  const fs::path prefix = fs::temp_directory_path() / ("rill run " + std::to_string(getpid()));
  for (const char* folder : {"bin", "lib"}) fs::create_directories(prefix / folder);
  fs::copy_file(rill_run(), prefix / "bin/rill-run");
  const Words command = Words{prefix / "bin/rill-run", "--report"} + plugin_program("plugin_host");
  const test::Outcome incomplete = run(command);
  CHECK(incomplete.status == 126);
  CHECK(contains(incomplete.err, "librill_cuda_dropin.so.0 is not in"));
  fs::copy_file(dropin(), prefix / "lib/librill_cuda_dropin.so.0");
  check_batches(run(command, kAlways));
  fs::remove_all(prefix);
}

TEST_CASE("rill-run loads the HIP drop-in on request") {
  SKIP_IF(test::is_emulated(), "it mixes in this machine's programs");
  const test::Outcome outcome = run({rill_run(), "--dropin=HIP", "cat", "/proc/self/maps"});
  CHECK(contains(outcome.out, "librill_hip_dropin.so"));
  CHECK_FALSE(contains(outcome.out, "librill_cuda_dropin.so"));
}

#endif

TEST_CASE("with no GPU, rill-run changes nothing") {
  SKIP_IF(test::is_emulated(), "it mixes in this machine's programs");
  SKIP_IF(fs::exists("/dev/kfd") || test::run({part("subject")}).status != 127,
          "this machine has a GPU driver");
  const test::Outcome outcome = test::run({rill_run(), "env"});
  CHECK(outcome.out == test::run({"/usr/bin/env"}).out);
  CHECK(outcome.err.empty());
  CHECK(contains(test::run({rill_run(), "--report", "true"}).err, "no GPU driver"));
}

TEST_CASE("rill-run names a missing program and a bad option") {
  const auto check = [](const Words& arguments, int status, const std::string& message) {
    const test::Outcome outcome = run(Words{rill_run()} + arguments);
    INFO(outcome.err);
    CHECK(outcome.status == status);
    CHECK(contains(outcome.err, message));
  };
  check({"./no such program"}, 127, "cannot run './no such program': No such file");
  check({part("kernels0.ptx")}, 126, "Permission denied");
  check({"--reprot", "true"}, 2, "--reprot");
  check({"--dropin=opencl", "true"}, 2, "'opencl' but must be cuda or hip");
  check({"--report"}, 2, "no program is named");
  CHECK(run({rill_run(), "--help"}).out.starts_with("usage: rill-run"));
}
