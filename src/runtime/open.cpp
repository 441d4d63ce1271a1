#include "src/runtime/open.hpp"

#include "src/capture/stream_capture.hpp"
#include "src/check/check.hpp"
#include "src/device/device_wait.hpp"
#include "src/loop/loop.hpp"
#include "src/memory/pool.hpp"
#include "src/runtime/exit.hpp"
#include "src/support/process.hpp"
#include "src/timeline/watchlist.hpp"
#include "src/trace/trace.hpp"
#include "src/work/copy_workers.hpp"

namespace rill::core {

Context::Context(Backend& backend, const rill_device_info& device, void* native)
    : WaitScope{this->device.id, default_wait_policy(),
                (device.capabilities & RILL_CAPABILITY_HOST_KERNELS) != 0},
      quirks_(backend.driver().quirks),
      native(native),
      ops(backend.table),
      backend(backend),
      device(device),
      queue_depth(backend.driver().queue_depth),
      operation_depth(backend.driver().operation_depth),
      call_depth(backend.driver().call_depth),
      // Now, because loading a kernel waits for running kernels. If it fails, fills take longer.
      fills_regions(backend.driver().fills_regions && backend.handled(ops.prepare(native)) == 0),
      copy_threads(default_copy_threads()),
      deferred(std::make_unique<ReleaseQueue>()),
      with_releases(std::make_unique<Watchlist>()),
      with_blocks(std::make_unique<Watchlist>()),
      events(std::make_unique<EventPool>(*this)),
      pool(std::make_unique<Pool>(*this)),
      modules(std::make_unique<DisposalQueue>()),
      captures(std::make_unique<CaptureRegistry>(*this)),
      streams(make_stream_set(*this, trace::observe, kCaptureCalls)) {
  // With the pool off, a tool is to see plain frees. Under compute-sanitizer an unload would also
  // invalidate captures.
  frees_hold_up = pool->enabled && load_first_spare_modules(*this);
}

Context::~Context() = default;

namespace {

Context& find_or_make(Backend& backend, int ordinal, bool& is_first) {
  static base::Mutex mutex{base::Rank::opening};
  const base::Lock lock(mutex);
  for (Context* context : live_contexts(backend))
    if (context->device.ordinal == ordinal && !context->was_reset()) return *context;
  is_first = live_contexts(backend).empty();
  rill_device_info device = backend.describe(ordinal);
  void* native = nullptr;
  if (const int code = backend.table.open(backend.table.user, ordinal, &native))
    backend.raise(code, backend.table.name);
  backend.handled(
      backend.table.priority_range(native, &device.lowest_priority, &device.highest_priority));
  Context& context = backend.add_context([&] { return new Context(backend, device, native); });
  watch_process();  // opening a device starts more of the driver
  if (context.has_quirk(RILL_QUIRK_DESTROY_WAITS)) await_destroyed_streams_at_exit(context);
  return context;
}

}  // namespace

Context& open_device(Backend& backend, int ordinal) {
  checker::read_settings();
  if (backend.driver().capabilities & RILL_CAPABILITY_HOST_KERNELS)
    checker::look_for_thread_sanitizer();
  bool is_first = false;
  Context& context = find_or_make(backend, ordinal, is_first);
  if (const char* passed_over = backend.info().reason; is_first && *passed_over)
    or_report("open", [&] { context.fail(RILL_ERROR_DRIVER, "{}", passed_over); });
  watch_dropin_batches(context);
  trace::start(context);
  return context;
}

}  // namespace rill::core
