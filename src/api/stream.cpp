// Entry points for streams.
#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/memory/idle.hpp"
#include "src/memory/reclaim.hpp"
#include "src/stream/native_handles.hpp"
#include "src/stream/ordering.hpp"
#include "src/stream/synchronize.hpp"
#include "src/support/sized.hpp"
#include "src/support/wait.hpp"
#include "src/trace/trace.hpp"
#include "src/work/host_call.hpp"

using namespace rill::core;

namespace {

rill_status wrap(const char* operation, Stream::Ownership ownership, rill_context* context,
                 void* native, const rill_stream_options* options, rill_stream** stream) {
  return entry(operation, [&] {
    rill_stream*& result = required(stream);
    result = &wrap_stream(RILL_CONTEXT(context), native, ownership, read_options(options));
  });
}

}  // namespace

rill_status rill_stream_create(rill_context* context, const rill_stream_options* options,
                               rill_stream** stream) {
  return entry("create stream", [&] {
    rill_stream*& result = required(stream);
    Context& owner = RILL_CONTEXT(context);
    result =
        with_room(owner, [&] { return create_stream(owner, read_options(options)); }).release();
  });
}

rill_status rill_stream_borrow(rill_context* context, void* native,
                               const rill_stream_options* options, rill_stream** stream) {
  return wrap("borrow stream", Stream::Ownership::borrowed, context, native, options, stream);
}

rill_status rill_stream_adopt(rill_context* context, void* native,
                              const rill_stream_options* options, rill_stream** stream) {
  return wrap("adopt stream", Stream::Ownership::owned, context, native, options, stream);
}

void rill_stream_destroy(rill_stream* handle) {
  const rill::base::tsan::Hidden hidden;
  auto* stream = static_cast<Stream*>(handle);
  if (!may_destroy(stream) || stream->has(Stream::kNull | Stream::kPerThread)) return;
  checker::observe([=] { checker::closing(*stream); });
  stream->close();
}

rill_status rill_context_null_stream(rill_context* context, rill_stream** stream) {
  return accessor("null stream",
                  [&] { required(stream) = &RILL_CONTEXT(context).streams->null(); });
}

rill_status rill_context_per_thread_stream(rill_context* context, rill_stream** stream) {
  return accessor("per-thread stream",
                  [&] { required(stream) = &RILL_CONTEXT(context).streams->per_thread(); });
}

rill_status rill_stream_describe(rill_stream* handle, rill_stream_info* info) {
  return accessor("describe", [&] {
    const Stream& stream = RILL_STREAM(handle);
    write_info(info, {.ordering = stream.ordering,
                      .context = &stream.context,
                      .name = stream.name.c_str(),
                      .priority = stream.priority});
  });
}

rill_status rill_stream_native(rill_stream* stream, void** native) {
  return entry("native stream", [&] {
    void*& result = required(native);
    result = share(RILL_STREAM(stream));
    checker::observe([=] { checker::exported(RILL_STREAM(stream)); });
  });
}

rill_status rill_stream_begin_loan(rill_stream* stream, void** native) {
  return entry("lend stream", [&] {
    void*& result = required(native);
    result = begin_loan(RILL_STREAM(stream));
    checker::observe([=] { checker::lent(RILL_STREAM(stream)); });
  });
}

void rill_stream_end_loan(rill_stream* stream) {
  ending("end loan", [&] { end_loan(RILL_STREAM(stream)); });
}

rill_status rill_stream_record(rill_stream* stream, rill_event** event) {
  return entry("record", [&] {
    rill_event*& result = required(event);
    result = record_new(RILL_STREAM(stream)).release();
    checker::observe([=] { checker::recorded(RILL_EVENT(*event), RILL_STREAM(stream)); });
  });
}

[[gnu::hot]] rill_status rill_event_record(rill_event* event, rill_stream* stream) {
  return entry("record", [&] {
    record(RILL_EVENT(event), RILL_STREAM(stream));
    checker::observe([=] { checker::recorded(RILL_EVENT(event), RILL_STREAM(stream)); });
  });
}

rill_status rill_stream_wait_event(rill_stream* stream, rill_event* event) {
  return entry("wait", [&] {
    wait(RILL_STREAM(stream), RILL_EVENT(event));
    checker::observe([=] { checker::waited(RILL_STREAM(stream), RILL_EVENT(event)); });
  });
}

rill_status rill_stream_wait_stream(rill_stream* stream, rill_stream* other) {
  return entry("wait", [&] {
    wait(RILL_STREAM(stream), RILL_STREAM(other));
    checker::observe([=] { checker::waited(RILL_STREAM(stream), RILL_STREAM(other)); });
  });
}

rill_status rill_stream_ready(rill_stream* stream, int* is_ready) {
  return entry("ready", [&] {
    const checker::WorkSoFar work(RILL_STREAM(stream));
    if ((required(is_ready) = ready(RILL_STREAM(stream)))) work.has_finished();
  });
}

rill_status rill_stream_synchronize(rill_stream* stream, const rill_wait_options* options) {
  return entry("synchronize", [&] {
    Wait wait(options);
    Context& context = RILL_STREAM(stream).context;
    const checker::WorkSoFar work(RILL_STREAM(stream));
    synchronize(RILL_STREAM(stream), wait);
    work.has_finished();
    free_surplus_if_idle(context, wait);
  });
}

rill_status rill_stream_call(rill_stream* stream, rill_callback function, rill_callback release,
                             void* user) {
  return entry("host function", [&] {
    Stream& target = RILL_STREAM(stream);
    required(function, "function");
    if (!checker::is_on()) return call(target, function, release, user);
    const checker::OtherWork other(target, {}, true);
    checker::observe([&] { checker::submitted(target); });
    checker::with_release(target, {function, release, user}, [&](checker::Closure closure) {
      call(target, closure.function, closure.release, closure.user);
    });
  });
}

rill_status rill_stream_keep_alive(rill_stream* stream, rill_callback release, void* user) {
  return entry("keep alive", [&] {
    Stream& target = RILL_STREAM(stream);
    required(release, "function");
    if (!checker::is_on()) return keep_alive(target, release, user);
    checker::with_release(target, {nullptr, release, user}, [&](checker::Closure closure) {
      keep_alive(target, closure.release, closure.user);
    });
  });
}

rill_status rill_stream_begin_range(rill_stream* stream, const char* name) {
  return entry("begin range",
               [&] { trace::begin_range(RILL_STREAM(stream), &required(name, "name")); });
}

void rill_stream_end_range(rill_stream* stream) {
  ending("end range", [&] { trace::end_range(RILL_STREAM(stream)); });
}

rill_status rill_begin_host_range(const char* name) {
  return accessor("begin range", [&] { trace::begin_host_range(&required(name, "name")); });
}

void rill_end_host_range(void) { or_report("end range", trace::end_host_range); }
