// Entry points for copies, fills, and hints about memory.
#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/memory/ipc.hpp"
#include "src/memory/managed.hpp"
#include "src/memory/pin.hpp"
#include "src/support/sized.hpp"
#include "src/work/copy.hpp"
#include "src/work/fill.hpp"
#include "src/work/place.hpp"

using namespace rill::core;

namespace {

// The checker hears of it first, since hooks that the copy serves may submit work behind it.
[[gnu::cold]] void copy_checked(Stream& stream, const rill_span& to, const rill_span& from,
                                const rill_copy_options& given) {
  rill_copy_options options = given;
  const auto volume = volume_of_copy(stream, to, from, options);
  if (!volume) return copy(stream, to, from, options);
  const bool snapshot = options.host_access == RILL_HOST_SNAPSHOT,
             source_is_final = options.host_access == RILL_HOST_SOURCE_IS_FINAL;
  // Such a source is rill's alone, and may be released at once. So that says nothing of the stream.
  const bool is_given_away = source_is_final && options.release &&
                             (to.kind == RILL_MEMORY_DEVICE || to.kind == RILL_MEMORY_PINNED);
  const bool reads_at_once = snapshot || (source_is_final && from.kind != RILL_MEMORY_DEVICE),
             reads_later = !snapshot && !is_given_away;
  const rill_copy_region& v = *volume;
  const rill_region regions[] = {
      {v.to, RILL_ACCESS_WRITE, v.row_bytes, v.rows, v.layers, v.to_pitch, v.to_layer_pitch},
      {v.from, RILL_ACCESS_READ, v.row_bytes, v.rows, v.layers, v.from_pitch, v.from_layer_pitch}};
  const checker::OtherWork other(stream, {regions, reads_later ? 2U : 1U}, false);
  checker::observe([&] { checker::copying(stream, v, reads_at_once, reads_later, snapshot); });
  const checker::WorkSoFar work(stream);
  const auto submit = [&](checker::Closure closure) {
    options.release = closure.release;
    options.user = closure.user;
    copy(stream, to, from, options);
  };
  const checker::Closure closure{nullptr, options.release, options.user};
  try {
    is_given_away ? submit(closure) : checker::with_release(stream, closure, submit);
  } catch (...) {
    work.was_abandoned();
    throw;
  }
  if (snapshot && rill::base::tsan::is_active())
    checker::observe([&] { checker::access_now({&regions[1], 1}, true); });
  if (options.blocking) work.has_finished();
}

[[gnu::cold]] void fill_checked(Stream& stream, const rill_span& to,
                                const rill_fill_region& region) {
  const rill_region written{region.to, RILL_ACCESS_WRITE, region.row_bytes, region.rows,
                            1,         region.pitch};
  const checker::OtherWork other(stream, {&written, 1}, false);
  fill(stream, to, region);
  checker::observe(
      [&] { checker::filled(stream, region.to, region.row_bytes, region.rows, region.pitch); });
}

}  // namespace

rill_status rill_context_memory_kind(rill_context* context, const void* pointer,
                                     rill_memory_kind* kind) {
  return entry("memory kind", [&] {
    Context& owner = RILL_CONTEXT(context);
    required(kind) = pointer ? describe_pointer(owner, pointer).kind : RILL_MEMORY_ORDINARY;
  });
}

rill_status rill_stream_copy(rill_stream* stream, const rill_span* to, const rill_span* from,
                             const rill_copy_options* options) {
  return entry("copy", [&] {
    (checker::is_on() ? copy_checked : copy)(RILL_STREAM(stream), required(to, "destination"),
                                             required(from, "source"), read_options(options));
  });
}

rill_status rill_stream_fill(rill_stream* stream, const rill_span* to, const void* pattern,
                             size_t pattern_bytes, const rill_fill_shape* given) {
  return entry("fill", [&] {
    const rill_span& target = required(to, "destination");
    const rill_fill_shape shape =
        given ? read_options(given) : rill_fill_shape{.row_bytes = target.bytes, .rows = 1};
    Stream& own = RILL_STREAM(stream);
    const rill_fill_region region{target.data, shape.row_bytes, shape.rows,
                                  shape.pitch, pattern,         pattern_bytes};
    checker::is_on() ? fill_checked(own, target, region) : fill(own, target, region);
  });
}

rill_status rill_stream_prefetch(rill_stream* stream, const rill_span* span, rill_location to) {
  return entry("prefetch", [&] { prefetch(RILL_STREAM(stream), required(span, "span"), to); });
}

rill_status rill_context_advise(rill_context* context, const rill_span* span, rill_advice advice) {
  return entry("advise", [&] { advise(RILL_CONTEXT(context), required(span, "span"), advice); });
}

rill_status rill_pin_create(rill_context* context, void* pointer, size_t bytes, rill_pin** pin) {
  return entry("pin", [&] {
    rill_pin*& result = required(pin);
    result = new Pin(RILL_CONTEXT(context), pointer, bytes);
  });
}

void rill_pin_destroy(rill_pin* pin) {
  if (may_destroy(pin))
    ending("unpin", [&] {
      const checker::WorkSoFar work;
      Pin::destroy(static_cast<Pin*>(pin));
      work.has_finished();
    });
}

rill_status rill_export_memory(rill_context* context, const rill_span* span,
                               rill_ipc_handle* handle) {
  return entry("export memory", [&] {
    required(handle) = export_memory(RILL_CONTEXT(context), required(span, "span"));
  });
}

rill_status rill_import_memory(rill_context* context, const rill_ipc_handle* handle,
                               rill_span* span, rill_imported_memory** import) {
  return entry("import memory", [&] {
    rill_span& memory = required(span);
    rill_imported_memory*& result = required(import);
    auto* opened = new Import(RILL_CONTEXT(context), required(handle, "handle"));
    memory = opened->span;
    result = opened;
  });
}

void rill_imported_memory_destroy(rill_imported_memory* import) {
  if (may_destroy(import))
    ending("close imported memory", [&] { Import::destroy(static_cast<Import*>(import)); });
}
