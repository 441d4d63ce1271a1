// Entry points by which a program tells the checker what rill cannot see.
#include "src/check/check.hpp"

#include "src/api/entry.hpp"
#include "src/runtime/registry.hpp"
#include "src/stream/stream.hpp"
#include "src/work/host_call.hpp"

using namespace rill::core;

namespace {

/// The checker works on primary contexts only.
int check_raw_call(const rill::base::RawCall& call) {
  Context* context = nullptr;
  void* native = nullptr;
  if (may_call_driver())
    accessor("check",
             [&] { context = &open_context(fmt::format("cuda:{}", call.ordinal).c_str()); });
  if (context && rill_context_native(context, &native) == RILL_OK && native == call.context)
    return checker::check_raw_call(*context, call);
  if (call.kind <= rill::base::RawCall::kUnseenWait) checker::count_unseen_raw_call();
  return call.forward ? call.forward(call.call) : 0;
}

}  // namespace

extern "C" {
// The linker defines these.
[[gnu::visibility("hidden")]] extern const char __ehdr_start[], __etext[];
RILL_API extern const rill::base::RawCallChecker rill_raw_call_checker;
const rill::base::RawCallChecker rill_raw_call_checker{__ehdr_start, __etext, check_raw_call};
}

int rill_is_checking(void) {
  // Opening a context names a bad value.
  return accessor("check", checker::read_settings) == RILL_OK &&
         (checker::finds_races() || checker::has_thread_sanitizer());
}

rill_status rill_declare_access(rill_stream* handle, const rill_region* regions, size_t count) {
  if (!checker::is_on()) return RILL_OK;
  return entry("declare access", [&] {
    Stream& stream = RILL_STREAM(handle);
    checker::check_regions(regions, count);
    if (rill::base::tsan::is_active() && stream.context.can(RILL_CAPABILITY_HOST_KERNELS)) {
      // The sanitizer sees an access only when some work makes it.
      const checker::OtherWork work(stream, {regions, count}, false);
      call(
          stream, [](void*) {}, nullptr, nullptr);
    }
    checker::observe([&] { checker::declare_accesses(&stream, {regions, count}); });
  });
}

rill_status rill_declare_host_access(const rill_region* regions, size_t count) {
  if (!checker::is_on() || abandoned()) return RILL_OK;
  return accessor("declare access", [&] {
    checker::check_regions(regions, count);
    if (rill::base::tsan::is_active() && !in_host_function())
      checker::access_now({regions, count}, false);
    checker::observe([&] { checker::declare_accesses(nullptr, {regions, count}); });
  });
}

rill_status rill_declare_launch(rill_stream* stream, const rill_region* regions, size_t count) {
  if (!checker::is_on()) return RILL_OK;
  return entry("declare launch", [&] {
    checker::check_regions(regions, count);
    checker::declare_launch(RILL_STREAM(stream), {regions, count});
  });
}

rill_status rill_declare_order(rill_stream* later, rill_stream* earlier) {
  if (!checker::is_on()) return RILL_OK;
  return entry("declare order", [&] { checker::waited(RILL_STREAM(later), RILL_STREAM(earlier)); });
}

rill_status rill_declare_stream_synchronized(rill_stream* stream) {
  if (!checker::is_on()) return RILL_OK;
  return entry("declare synchronized",
               [&] { checker::WorkSoFar(RILL_STREAM(stream)).has_finished(); });
}

rill_status rill_declare_context_synchronized(rill_context* context) {
  if (!checker::is_on()) return RILL_OK;
  return entry("declare synchronized",
               [&] { checker::WorkSoFar(RILL_CONTEXT(context)).has_finished(); });
}

size_t rill_clear_reports(void) { return checker::clear_reports(); }
