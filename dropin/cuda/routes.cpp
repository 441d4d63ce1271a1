// Leads every public route to the driver through the drop-in.
#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cctype>

#include "dropin/common/first_use.hpp"
#include "dropin/common/settings.hpp"
#include "dropin/cuda/checking.hpp"
#include "dropin/cuda/context.hpp"
#include "dropin/cuda/handlers.hpp"
#include "dropin/cuda/mode.hpp"
#include "dropin/cuda/report.hpp"

// Stub k stands in for entry point k. It passes k in the fifth floating-point register, which no
// entry point uses.
#ifdef __aarch64__
// The hint marks the target of an indirect branch.
#define RILL_STUB "hint 34; mov x16, number; fmov d4, x16; b rill_cuda_enter"
#else
// The first instruction is repeated so that UCX, which moves a function's start to hook it, has
// enough of a kind that it can move.
#define RILL_STUB ".rept 3; movl $number, %eax; .endr; movq %rax, %xmm4; jmp rill_cuda_enter"
#endif
asm(R"(
  .pushsection .text
  .balign 32
rill_cuda_stubs:
  .cfi_startproc
  .set number, 0
  .rept 1024
)" RILL_STUB R"(
  .balign 32
  .set number, number + 1
  .endr
  .cfi_endproc
  .popsection
)");

extern "C" {
[[gnu::visibility("hidden")]] extern char rill_cuda_stubs[];
}

namespace rill::dropin::cuda {
namespace {

constexpr size_t kStubs = 1024;
constexpr size_t kStubBytes = 32;

// Sorted by the driver's address, and fixed before any stub can be called.
constinit std::array<EntryPoint, kStubs> entry_table;
constinit std::span<EntryPoint> entries;

const EntryPoint* find_entry(void* function) {
  const auto found = std::ranges::lower_bound(entries, function, {}, &EntryPoint::function);
  return found != entries.end() && found->function == function ? &*found : nullptr;
}

void* stand_in_for(void* function) {
  const EntryPoint* entry = find_entry(function);
  if (!entry || entry->role == Role::kHarmless) return function;
  return rill_cuda_stubs + kStubBytes * (entry - entries.data());
}

int get_proc_address(const Call& call) {
  const int error = call.forward();
  void** function = call.argument<void**>(1);
  if (error != 0 || !function || !*function) return error;
  const Word offset = reinterpret_cast<Word>(*function) - reinterpret_cast<Word>(rill_cuda_stubs);
  if (find_entry(*function))
    *function = stand_in_for(*function);
  else if (offset >= kStubs * kStubBytes)
    step_aside("cuGetProcAddress gave a function that the driver does not export");
  return error;
}

int handle(const Call& call) {
  using namespace handlers;
  switch (call.entry.role) {
    case Role::kHarmless:
    case Role::kGetProcAddress: break;
    case Role::kMayBlock: return may_block(call);
    case Role::kOnStream: return on_stream(call);
    case Role::kBlockingCopy: return blocking_copy(call);
    case Role::kOnAllStreams: return on_all_streams(call);
    case Role::kRevoking: return revoking(call);
    case Role::kInvalidating: return invalidating(call);
    case Role::kUnclassified: return unclassified(call);
    case Role::kLaunch: return launch(call);
    case Role::kLaunchWithAttributes: return launch_with_attributes(call);
    case Role::kFill8: return fill(call, 1);
    case Role::kFill16: return fill(call, 2);
    case Role::kFill32: return fill(call, 4);
    case Role::kCopy: return copy(call);
    case Role::kRecord: return record(call, 0);
    case Role::kRecordWithFlags: return record(call, call.argument<unsigned>(2));
    case Role::kWaitForEvent: return wait_for_event(call);
    case Role::kLaunchGraph: return launch_graph(call);
    case Role::kSynchronizeStream: return synchronize_stream(call);
    case Role::kSynchronizeEvent: return synchronize_event(call);
    case Role::kSynchronizeContext: return synchronize_context(call);
    case Role::kQueryStream: return query_stream(call);
    case Role::kQueryEvent: return query_event(call);
    case Role::kCreateStream: return create_stream(call);
    case Role::kChangeStream: return change_stream(call);
    case Role::kDestroyStream: return destroy_stream(call);
    case Role::kCreateEvent: return create_event(call);
    case Role::kDestroyEvent: return destroy_event(call);
    case Role::kAllocate:
    case Role::kAllocatePitched: return allocate(call);
    case Role::kFree:
    case Role::kFreeOnStream: return handlers::free(call);
    case Role::kUnloadModule: return unload_module(call);
    case Role::kQueryFunction: return query_function(call);
    case Role::kSetFunction:
    case Role::kSetKernel: return set_function(call);
    case Role::kBeginCapture: return begin_capture(call);
    case Role::kEndCapture: return end_capture(call);
    case Role::kDestroyContext: return destroy_context(call);
    case Role::kRetainPrimaryContext: return retain_primary_context(call);
    case Role::kReleasePrimaryContext: return release_primary_context(call);
    case Role::kResetPrimaryContext: return reset_primary_context(call);
    case Role::kShareContext:
      step_aside("the program uses green contexts or cuCtxAttach");
      return invalidating(call);
  }
  return call.forward();
}

// The driver refuses cuCtxGetCurrent before cuInit, after its teardown and inside a host function.
// It then refuses the call too, and would refuse any held work that the call sent.
int enter(Call& call, const void* caller) {
  if (call.entry.role == Role::kGetProcAddress) return get_proc_address(call);
  Process::Mode mode = process.mode;
  if (mode == Process::Mode::kPassesThrough || is_in_engine ||
      driver.cuCtxGetCurrent(&call.current) != 0)
    return call.forward();
  if (mode == Process::Mode::kUndecided) mode = decide_mode();
  if (mode != Process::Mode::kHandles) [[unlikely]]
    return mode == Process::Mode::kChecks ? check(call, caller) : call.forward();
  if (process.is_reporting) count_call(call.entry.name);
  return handle(call);
}

/// Returns why some route may be left uncovered, or null.
const char* cover(const LoadedLibrary& library, bool is_unused) {
  if (!is_unused)
    return "the drop-in was loaded after the driver; link it into the program, or use rill-run";

  size_t count = 0;
  library.for_each_export([&](const char* name, void* function) {
    if (!std::string_view(name).starts_with("cu") || !std::isupper(name[2])) return;
    driver.offer(name, function);
    if (count < kStubs) entry_table[count] = {classify(name), name, function};
    ++count;
  });
  if (count > kStubs) return "the driver has more entry points than the drop-in has room for";
  if (!driver.cuCtxGetCurrent || !driver.cuDriverGetVersion) return "libcuda.so.1 is no driver";
  const std::span found(entry_table.data(), count);
  std::ranges::sort(found, {}, &EntryPoint::function);
  if (std::ranges::adjacent_find(found, {}, &EntryPoint::function) != found.end())
    return "two of the driver's entry points have one address";
  entries = found;

  if (!dlopen(library.path(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) ||
      !library.redirect_exports(stand_in_for))
    return "the system does not let the drop-in change the driver's symbols";
  return nullptr;
}

}  // namespace

extern "C" [[gnu::used]] int rill_cuda_enter(Word a, Word b, Word c, Word d, Word e, Word f, Word g,
                                             Word h, Word i, Word j, Word k, Word l, Word m, Word n,
                                             Word o, Word p, Word q, Word r, double w, double x,
                                             double y, double z, double stub) {
  Call call{entry_table[std::bit_cast<Word>(stub)],
            {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r},
            {w, x, y, z}};
  return enter(call, __builtin_return_address(0));
}

}  // namespace rill::dropin::cuda

const char* const rill::dropin::kVendorLibrary = "libcuda.so.1";

void rill::dropin::meet(const LoadedLibrary& library, bool is_unused) {
  using namespace cuda;
  keep_books([&] {
    if (read_request() == Request::kOff) return;
    if (const char* reason = cover(library, is_unused)) {
      process.mode = Process::Mode::kPassesThrough;
      step_aside(reason);
    }
  });
}
