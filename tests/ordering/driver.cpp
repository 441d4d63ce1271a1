#include "ordering/driver.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace test::ordering {
namespace {

enum Code { kOk, kRefused, kStreamIsCapturing, kOutOfMemory };

/// Makes a table entry of a lambda whose first parameter is the driver.
template <class Body>
auto entry(Body) {
  return [](void* driver, auto... arguments) -> int {
    if constexpr (std::is_void_v<std::invoke_result_t<Body, Driver&, decltype(arguments)...>>)
      return Body{}(*static_cast<Driver*>(driver), arguments...), kOk;
    else
      return Body{}(*static_cast<Driver*>(driver), arguments...);
  };
}

template <class T>
T& as(void* handle) {
  return *static_cast<T*>(handle);
}

}  // namespace

Driver::Driver(const Traits& traits) : traits(traits) {
  static unsigned drivers = 0;
  const std::string name = "clocked" + std::to_string(++drivers);
  setenv("RILL_CACHE", "off", 1);
  per_thread_.blocking = true;
  table_ = {.size = sizeof table_, .name = name.c_str(), .user = this};
  fill_in_device_calls();
  fill_in_stream_calls();
  fill_in_kernel_calls();
  fill_in_graph_calls();
  rill::detail::check(rill_backend_register(&table_));
  context = rill::Context::open(name);
  context.set_limit(rill::Limit::copy_threads, 1);
  kernel_ = rill::Kernel::host(context, [](const Accesses*, Captures) {});
}

// ---- Rules

int Driver::refuse(const char* reason) {
  machine.report(reason);
  return kRefused;
}

Driver::Stream& Driver::stream_of(void* handle) {
  if (!handle) return null_;
  if (handle == RILL_PER_THREAD_STREAM) return per_thread_;
  if (as<Stream>(handle).destroyed) refuse("a destroyed stream is used");
  return as<Stream>(handle);
}

Driver::Event& Driver::event_of(void* handle) {
  if (as<Event>(handle).destroyed) refuse("a destroyed event is used");
  return as<Event>(handle);
}

bool Driver::null_stream_is_barred() const {
  return std::ranges::any_of(capturing_, &Stream::blocking);
}

void Driver::check_capture_mode() {
  if (!capturing_.empty() && thread_mode_ != RILL_CAPTURE_RELAXED)
    refuse("a call that is unsafe during a capture is made without relaxing the thread's mode");
}

bool Driver::is_usable(const Event& event) {
  if (!(traits.quirks & RILL_QUIRK_EVENTS_READ_STREAM) || !event.stream || event.place.capture)
    return true;
  if (event.stream->destroyed) refuse("an event reads a stream that is gone");
  return !event.stream->capture;
}

// ---- Order

int Driver::submit(void* handle, Work work, const OperationPtr& awaited) {
  Stream& stream = stream_of(handle);
  if (stream.capture) {
    auto& nodes = stream.capture->graph->nodes;
    nodes.push_back({std::move(work), std::exchange(stream.nodes, {nodes.size()})});
    return kOk;
  }
  std::vector<OperationPtr> after{stream.operation, awaited};
  if (stream.blocking) after.push_back(null_.operation);
  if (&stream == &null_) {
    if (null_stream_is_barred()) return refuse("the null stream breaks a capture");
    for (const Stream* other : blocking_) after.push_back(other->operation);
  }
  stream.operation = machine.submit(std::move(work), std::move(after));
  return kOk;
}

int Driver::wait(void* handle, const Place& place) {
  Stream& stream = stream_of(handle);
  if (!place.capture && stream.capture) return refuse("a capture waits for an event from outside");
  if (sabotage == Sabotage::skip_wait && stream.capture == place.capture) {
    sabotage = Sabotage::none;
    if (place.operation) machine.finish(*place.operation);
    return kOk;
  }
  if (!place.capture) return submit(handle, {}, place.operation);
  if (!place.capture->graph || !handle || (stream.capture && stream.capture != place.capture))
    return refuse("a stream waits for an event of a capture that it cannot join");
  if (!std::exchange(stream.capture, place.capture)) capturing_.push_back(&stream);
  stream.nodes.insert(stream.nodes.end(), place.nodes.begin(), place.nodes.end());
  return kOk;
}

int Driver::query(const OperationPtr& operation, int* ready) {
  check_capture_mode();
  *ready = machine.query(operation);
  if (!*ready && sabotage == Sabotage::claim_finished) {
    sabotage = Sabotage::none;
    machine.finish(*operation);
    *ready = 1;
  }
  return kOk;
}

int Driver::nest(void* handle, const Graph& child) {
  Stream& stream = stream_of(handle);
  if (!stream.capture) return refuse("a graph is nested outside a capture");
  Graph& graph = *stream.capture->graph;
  graph.retained.insert(graph.retained.end(), child.retained.begin(), child.retained.end());
  submit(handle, {});
  const size_t first = graph.nodes.size();
  for (Graph::Node node : child.nodes) {
    for (size_t& input : node.after) input += first;
    node.after.push_back(first - 1);
    stream.nodes.push_back(graph.nodes.size());
    graph.nodes.push_back(std::move(node));
  }
  return submit(handle, {});
}

// Unlike CUDA, this does not order the launches of one executable: backend.h does not promise it.
int Driver::run(Executable& executable, void* handle) {
  Stream& stream = stream_of(handle);
  if (stream.capture || executable.spent) return refuse("an executable cannot be launched now");
  if (const int code = submit(handle, {})) return code;
  std::vector<OperationPtr> nodes;
  for (const Graph::Node& node : executable.graph->nodes) {
    std::vector<OperationPtr> after{stream.operation};
    for (const size_t input : node.after) after.push_back(nodes[input]);
    nodes.push_back(machine.submit(node.work, std::move(after)));
    executable.spent |= node.work.function && (traits.quirks & RILL_QUIRK_HOST_NODES_RUN_ONCE);
  }
  nodes.push_back(stream.operation);
  stream.operation = machine.submit({.kept = executable.graph}, std::move(nodes));
  executable.launches.push_back(stream.operation);
  return kOk;
}

// ---- The table

void Driver::fill_in_device_calls() {
  table_.load = [](void* driver, rill_driver_info* info) {
    const Traits& traits = as<Driver>(driver).traits;
    info->devices = 1;
    info->capabilities = RILL_CAPABILITY_HOST_KERNELS | RILL_CAPABILITY_MODULES;
    if (traits.graphs_own_memory) info->capabilities |= RILL_CAPABILITY_GRAPH_OWNERSHIP;
    info->quirks = traits.quirks;
    info->queue_depth = traits.queue_depth;
    info->operation_depth = info->call_depth = traits.operation_depth;
  };
  table_.describe = entry([](Driver&, int, rill_device_info* info) { info->memory = 1 << 30; });
  table_.open = entry([](Driver& self, int, void** context) { *context = &self; });
  table_.explain = [](void*, int code, const char** text) {
    *text = "the simulated driver refuses";
    if (code == kStreamIsCapturing) return RILL_ERROR_CAPTURE;
    return code == kOutOfMemory ? RILL_ERROR_OUT_OF_MEMORY : RILL_ERROR_DRIVER;
  };
  table_.available_memory = entry([](Driver&, size_t* bytes) { *bytes = 0; });
  table_.allocate = entry([](Driver& self, rill_memory_kind kind, size_t bytes, void** pointer) {
    self.check_capture_mode();
    return (*pointer = self.machine.allocate(kind, bytes)) ? kOk : kOutOfMemory;
  });
  table_.deallocate = entry([](Driver& self, rill_memory_kind, void* pointer) {
    self.check_capture_mode();
    self.machine.drain();
    self.machine.deallocate(pointer);
  });
  table_.describe_pointer = entry([](Driver& self, const void* pointer, rill_pointer_info* info) {
    *info = self.machine.describe(pointer);
  });
  table_.exchange_capture_mode =
      entry([](Driver& self, rill_capture_mode* mode) { std::swap(*mode, self.thread_mode_); });
}

void Driver::fill_in_stream_calls() {
  table_.stream_create = entry([](Driver& self, int blocking, int, void** handle) {
    Stream& stream = self.streams_.emplace_back();
    stream.blocking = blocking;
    if (blocking) self.blocking_.push_back(&stream);
    *handle = &stream;
  });
  table_.stream_destroy = entry([](Driver& self, void* handle) {
    Stream& stream = self.stream_of(handle);
    if (stream.capture || !self.machine.known_to_be_over(stream.operation))
      self.refuse("a stream is destroyed while it may be busy");
    stream.destroyed = true;
    std::erase(self.blocking_, &stream);
  });
  table_.stream_query = entry([](Driver& self, void* handle, int* ready) {
    const Stream& stream = self.stream_of(handle);
    if (stream.capture) return self.refuse("a capturing stream is queried");
    self.query(stream.operation, ready);
    for (const Stream* other : self.blocking_)
      if (!handle && *ready) self.query(other->operation, ready);
    return 0;
  });

  table_.event_create =
      entry([](Driver& self, int, void** event) { *event = &self.events_.emplace_back(); });
  table_.event_destroy =
      entry([](Driver& self, void* event) { self.event_of(event) = {.destroyed = true}; });
  table_.record = entry([](Driver& self, void* event, void* handle) {
    Stream& stream = self.stream_of(handle);
    const int code = stream.capture ? kOk : self.submit(handle, {});
    self.event_of(event).place = stream;
    self.event_of(event).stream = &stream;
    return code;
  });
  table_.wait = entry([](Driver& self, void* stream, void* handle) -> int {
    const Event& event = self.event_of(handle);
    return self.is_usable(event) ? self.wait(stream, event.place) : kStreamIsCapturing;
  });
  table_.event_query = entry([](Driver& self, void* handle, int* ready) {
    const Event& event = self.event_of(handle);
    if (event.place.capture || !self.is_usable(event))
      return self.refuse("a query of an event breaks a capture");
    return self.query(event.place.operation, ready);
  });
  table_.event_synchronize = entry([](Driver& self, void* handle) {
    const Event& event = self.event_of(handle);
    self.check_capture_mode();
    if (event.place.capture || !self.is_usable(event))
      self.refuse("a wait for an event breaks a capture");
    else if (!self.machine.known_to_be_over(event.place.operation))
      self.refuse("rill blocks in the vendor's wait");
  });
  table_.elapsed = entry([](Driver&, void*, void*, int64_t* time) { *time = 0; });

  table_.copy = entry([](Driver& self, void* stream, const rill_copy_region* region) {
    Work work;
    for (size_t row = 0; row < region->rows; ++row) {
      const auto* from = static_cast<const char*>(region->from) + row * region->from_pitch;
      const auto* to = static_cast<const char*>(region->to) + row * region->to_pitch;
      work.accesses.push_back({from, region->row_bytes, false});
      work.accesses.push_back({to, region->row_bytes, true});
    }
    return self.submit(stream, std::move(work));
  });
  table_.fill = entry([](Driver& self, void* stream, const rill_fill_region* region) {
    void* const to = region->to;
    const size_t offset = reinterpret_cast<uintptr_t>(to) % 8;
    if ((self.traits.quirks & RILL_QUIRK_NO_SHORT_FILLS) && offset != 0 &&
        offset + region->row_bytes < 8)
      return self.refuse("a short fill");
    return self.submit(stream, {{{to, region->row_bytes, true}}});
  });
  table_.call = entry([](Driver& self, void* stream, rill_callback function, void* user) {
    return self.submit(stream, {.function = function, .user = user});
  });
}

// A module and its kernel are one byte of code, which an unload overwrites without waiting.
void Driver::fill_in_kernel_calls() {
  table_.compiler = entry([](Driver&, int* found, char*, size_t) { *found = 1; });
  table_.compile = entry([](Driver& self, const rill_compilation* job) {
    self.check_capture_mode();
    job->image(job->user, job->source, std::string_view(job->source).size());
  });
  table_.module_load = entry([](Driver& self, const void*, size_t, void** code) {
    self.check_capture_mode();
    *code = self.machine.allocate(RILL_MEMORY_DEVICE, 1);
  });
  table_.module_unload = entry([](Driver& self, void* code) {
    self.check_capture_mode();
    const uint64_t history = self.machine.history;
    self.machine.touch({code, 1, true});
    self.machine.history = history;  // a graph lets go of its modules in any order
    self.machine.deallocate(code);
  });
  table_.module_kernel =
      entry([](Driver&, void* code, const char*, void** kernel) { *kernel = code; });
  table_.launch = entry([](Driver& self, void* stream, const rill_launch* launch) {
    void* const kernel = launch->kernel;
    Work work{*as<const Accesses*>(launch->arguments[0])};
    work.changes_bytes = kernels_capture_addresses;
    if (self.machine.contains(kernel)) work.accesses.push_back({kernel, 1, false});
    return self.submit(stream, std::move(work));
  });
}

void Driver::fill_in_graph_calls() {
  table_.capture_begin = entry([](Driver& self, void* handle, rill_capture_mode) {
    const Place start{.capture = std::make_shared<Capture>()};
    *start.capture = {++self.captures_, std::make_unique<Graph>()};
    return self.wait(handle, start);
  });
  table_.capture_end = entry([](Driver& self, void* handle, void** graph) {
    const std::shared_ptr<Capture> capture = self.stream_of(handle).capture;
    std::erase_if(self.capturing_, [&](Stream* stream) {
      if (stream->capture != capture) return false;
      stream->capture = nullptr;
      stream->nodes.clear();
      return true;
    });
    *graph = capture->graph.release();
  });
  table_.capture_info = entry(
      [](Driver& self, void* handle, rill_capture_status* status, uint64_t* id, void** graph) {
        const Capture* capture = self.stream_of(handle).capture.get();
        *status = capture ? RILL_CAPTURE_ACTIVE : RILL_CAPTURE_NONE;
        if (!handle && self.null_stream_is_barred()) *status = RILL_CAPTURE_INVALIDATED;
        *id = capture ? capture->id : 0;
        *graph = capture ? capture->graph.get() : nullptr;
      });
  table_.capture_graph = entry(
      [](Driver& self, void* stream, void* graph) { return self.nest(stream, as<Graph>(graph)); });
  table_.graph_clone =
      entry([](Driver&, void* graph, void** clone) { *clone = new Graph(as<Graph>(graph)); });
  table_.graph_destroy = entry([](Driver&, void* graph) { delete &as<Graph>(graph); });
  table_.graph_nodes =
      entry([](Driver&, void* graph, size_t* count) { *count = as<Graph>(graph).nodes.size(); });
  table_.graph_instantiate = entry([](Driver&, void* graph, int, void** executable) {
    *executable = new Executable{std::make_shared<Graph>(as<Graph>(graph))};
  });
  table_.executable_launch = entry([](Driver& self, void* executable, void* stream) {
    return self.run(as<Executable>(executable), stream);
  });
  table_.executable_destroy = entry([](Driver& self, void* executable) {
    for (const OperationPtr& launch : as<Executable>(executable).launches)
      if (!self.machine.known_to_be_over(launch))
        self.refuse("an executable is destroyed while it may be running");
    delete &as<Executable>(executable);
  });

  if (traits.updates_in_place)
    table_.executable_update = entry([](Driver&, void* executable, void* graph, int* updated) {
      as<Executable>(executable).graph = std::make_shared<Graph>(as<Graph>(graph));
      *updated = 1;
    });
  if (traits.graphs_own_memory)
    table_.graph_retain = entry([](Driver&, void* graph, rill_callback release, void* user) {
      as<Graph>(graph).retained.emplace_back(user, release);
    });
  if (!traits.has_capture_stand_ins) return;
  table_.capture_record = entry([](Driver& self, void* event, void* stream) {
    self.event_of(event).stand_in = self.stream_of(stream);
  });
  table_.capture_wait = entry([](Driver& self, void* stream, void* event) {
    return self.wait(stream, self.event_of(event).stand_in);
  });
}

}  // namespace test::ordering
