// Entry points for captures and graphs.
#include "src/graph/graph.hpp"

#include "src/api/entry.hpp"
#include "src/check/check.hpp"
#include "src/graph/external_events.hpp"
#include "src/support/sized.hpp"

using namespace rill::core;

namespace {

Graph& graph_of(rill_graph* graph) { return object<Graph>(graph, "graph"); }

}  // namespace

rill_status rill_stream_begin_capture(rill_stream* stream, rill_capture_mode mode) {
  return entry("begin capture", [&] { begin_capture(RILL_STREAM(stream), mode); });
}

rill_status rill_stream_end_capture(rill_stream* stream, rill_graph** graph) {
  return entry("end capture", [&] {
    Stream& origin = RILL_STREAM(stream);
    std::shared_ptr<checker::OpenCapture> checked;
    checker::observe([&] { checked = checker::open_capture_of(origin); });
    Graph* ended = Graph::end_capture(origin).release();
    checker::observe([&] { checker::captured(*ended, checked); });
    if (graph)
      *graph = ended;
    else
      rill_graph_destroy(ended);
  });
}

rill_status rill_stream_capture_status(rill_stream* stream, rill_capture_status* status,
                                       uint64_t* id) {
  return entry("capture status", [&] {
    uint64_t unwanted = 0;
    required(status) = capture_status(RILL_STREAM(stream), id ? *id : unwanted);
  });
}

rill_status rill_context_exchange_capture_mode(rill_context* handle, rill_capture_mode* mode) {
  return entry("exchange capture mode", [&] {
    Context& context = RILL_CONTEXT(handle);
    check_capture_mode(required(mode, "mode"));
    context.call<&rill_backend::exchange_capture_mode>(mode);
  });
}

rill_status rill_context_release_capture(rill_context* context, uint64_t id) {
  return entry("release capture",
               [&] { RILL_CONTEXT(context).captures->forget_native_graphs(id); });
}

rill_status rill_graph_adopt(rill_context* context, void* native, rill_graph** graph) {
  return entry("adopt graph", [&] {
    rill_graph*& result = required(graph);
    if (!native) fail(RILL_ERROR_INVALID_HANDLE, "the native graph is null");
    result = Graph::adopt(RILL_CONTEXT(context), native).release();
    checker::observe([=] { checker::adopted(graph_of(*graph), RILL_CONTEXT(context)); });
  });
}

rill_status rill_graph_clone(rill_graph* graph, rill_graph** clone) {
  return entry("clone graph", [&] {
    rill_graph*& result = required(clone);
    result = graph_of(graph).clone().release();
    checker::observe([=] { checker::copied(graph_of(*clone), graph_of(graph)); });
  });
}

void rill_graph_destroy(rill_graph* graph) {
  const rill::base::tsan::Hidden hidden;
  if (!may_destroy(graph)) return;
  checker::observe([=] { checker::destroying(graph_of(graph)); });
  Graph::destroy(static_cast<Graph*>(graph));
}

rill_status rill_graph_describe(rill_graph* graph, rill_graph_info* info) {
  return entry("describe", [&] { write_info(info, graph_of(graph).describe()); });
}

rill_status rill_graph_native(rill_graph* graph, void** native) {
  return entry("native graph", [&] {
    void*& result = required(native);
    result = graph_of(graph).share();
  });
}

rill_status rill_graph_launch(rill_graph* graph, rill_stream* stream) {
  return entry("launch graph", [&] {
    Graph& launched = graph_of(graph);
    Stream& target = RILL_STREAM(stream);
    if (!checker::is_on()) [[likely]]
      return launched.launch(target);
    checker::launch(launched, target, [&] { launched.launch(target); });
  });
}

rill_status rill_graph_update(rill_graph* graph, rill_graph* source) {
  return entry("update graph", [&] {
    graph_of(graph).update(graph_of(source));
    checker::observe([=] { checker::copied(graph_of(graph), graph_of(source)); });
  });
}

rill_status rill_graph_dot(rill_graph* graph, void (*write)(const char* text, void* user),
                           void* user) {
  return entry("write graph",
               [&] { required(write, "function")(graph_of(graph).dot().c_str(), user); });
}

rill_status rill_stream_last_launch(rill_stream* stream, rill_launch_handle* handle) {
  return entry("last launch", [&] {
    rill_launch_handle& result = required(handle);
    result = Graph::last_launch(RILL_STREAM(stream));
    checker::observe([=] { checker::took_handle(RILL_STREAM(stream), *handle); });
  });
}

rill_status rill_graph_set_argument(rill_graph* graph, const rill_launch_handle* handle,
                                    size_t index, const void* value, size_t bytes) {
  return entry("set argument", [&] {
    graph_of(graph).set_argument(required(handle, "launch handle"), index,
                                 &required(static_cast<const char*>(value), "value"), bytes);
    checker::observe([=] { checker::patched(graph_of(graph), *handle, index, value, bytes); });
  });
}

rill_status rill_graph_set_shape(rill_graph* graph, const rill_launch_handle* handle,
                                 const rill_launch_shape* shape) {
  return entry("set shape", [&] {
    graph_of(graph).set_shape(required(handle, "launch handle"),
                              read_options(&required(shape, "shape")));
    checker::observe([=] { checker::patched(graph_of(graph), *handle); });
  });
}

rill_status rill_event_record_external(rill_event* event, rill_stream* stream) {
  return entry("record", [&] {
    record_external(RILL_EVENT(event), RILL_STREAM(stream));
    checker::observe([=] { checker::recorded(RILL_EVENT(event), RILL_STREAM(stream), true); });
  });
}

rill_status rill_stream_wait_external(rill_stream* stream, rill_event* event) {
  return entry("wait", [&] {
    wait_external(RILL_STREAM(stream), RILL_EVENT(event));
    checker::observe([=] { checker::waited(RILL_STREAM(stream), RILL_EVENT(event), true); });
  });
}
