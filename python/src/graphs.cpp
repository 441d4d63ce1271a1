// Captures, graphs, loops, and timing.
#include <rill/timing.hpp>

#include "launches.hpp"
#include "work.hpp"
// After Python.h.
#include <marshal.h>

namespace rill::python {
namespace {

struct PyLaunchHandle {
  LaunchHandle handle;
  nb::object kernel;
};

struct PyGraph : Held<Graph>, GraphUses {
  using Held::Held;
  ~PyGraph() { reset(); }
  PyGraph(PyGraph&&) = default;

  const Graph& graph() const {
    if (!value)
      throw Error(RILL_ERROR_INVALID_HANDLE, "the graph's capture has not ended, or has failed");
    return value;
  }

  void take_uses(const PyGraph& other) {
    static_cast<GraphUses&>(*this) = other;
    patched = other.patched;
  }

  /// Other libraries' arrays that were patched in, by launch and argument. It is replaced, never
  /// changed.
  nb::dict patched;
};

struct PyLoop : Held<Loop> {
  using Held::Held;

  nb::object stream;
};

Scope capture(StreamObject stream, CaptureMode mode) {
  const nb::object graph = nb::cast(PyGraph(Graph()));
  const auto open = std::make_shared<std::unique_ptr<OpenCapture>>();
  rill_stream* const handle = stream.p->value.handle();
  const auto discard = [=] { unlocked([&] { return rill_stream_end_capture(handle, nullptr); }); };
  return {[=, kept = nb::borrow(stream.h)] {
            call(rill_stream_begin_capture, handle, static_cast<rill_capture_mode>(mode));
            try {
              *open = std::make_unique<OpenCapture>(*stream.p);
            } catch (...) {
              discard();
              throw;
            }
            return nb::borrow(graph);
          },
          [=](bool has_failed) {
            const std::unique_ptr<OpenCapture> ending = std::move(*open);
            if (has_failed) return discard();
            rill_graph* ended = nullptr;
            call(rill_stream_end_capture, handle, &ended);
            PyGraph& own = *nb::inst_ptr<PyGraph>(graph);
            own.reset();
            own.value = Graph(ended);
            if (ending) static_cast<GraphUses&>(own) = ending->uses;
          }};
}

void launch_graph(const PyGraph& self, StreamObject stream) {
  const nb::dict patched = self.patched;
  rill_graph* const graph = self.graph().handle();
  Work work(stream.h);
  work.add(self);
  work.run([&] { detail::check(rill_graph_launch(graph, stream.p->value.handle())); });
  if (nb::len(patched) > 0) keep_alive(*stream.p, patched);
  if (!std::exchange(stream.p->has_launched_graphs, true))
    helper("rill._export", "graph_streams").attr("add")(stream.h);
  if (nb::len(patched) == 0 || unlocked([&] { return capture_id(*stream.p); }) != 0) return;
  for (const auto [place, span] : patched) limit_kept(*stream.p, span_in(span));
}

void set_argument(PyGraph& self, const PyLaunchHandle& launch, size_t index,
                  const ArgumentObject& value) {
  const PyKernel& kernel = *nb::inst_ptr<PyKernel>(launch.kernel);
  check_index(kernel, index);
  Argument argument;
  // Any stream may launch the graph, and each follows the null stream for a shared array.
  argument.assign(kernel, index, value, null_stream(kernel.context));
  call(rill_graph_set_argument, self.graph().handle(), &launch.handle, index, argument.value(),
       argument.bytes);
  if (argument.span) self.add(span_in(argument.span).storage);
  const bool is_foreign = argument.span && span_in(argument.span).storage->owner;
  if (!is_foreign && nb::len(self.patched) == 0) return;
  const nb::tuple place = nb::make_tuple(launch.handle.index, index);
  nb::dict changed;
  changed.update(self.patched);
  is_foreign ? static_cast<void>(changed[place] = argument.span)
             : static_cast<void>(changed.attr("pop")(place, nb::none()));
  self.patched = changed;
}

/// For rill to call without the GIL.
auto as_body(const nb::callable& function) {
  return [&function] {
    if (const WithGil gil; gil) call_back(function);
  };
}

void run(PyLoop& self, const nb::callable& body, nb::handle key) {
  if (key.is_none()) return unlocked([&] { self.value.run(as_body(body)); });
  const auto bytes = nb::steal<nb::bytes>(PyMarshal_WriteObjectToString(key.ptr(), 2));
  if (!bytes) {
    PyErr_Clear();
    throw nb::type_error("a key is a number, a string, or a tuple of those");
  }
  unlocked([&, text = std::string_view(bytes.c_str(), bytes.size())] {
    self.value.run(text, as_body(body));
  });
}

void bind_loop(nb::module_& module) {
  nb::enum_<LoopMode>(module, "LoopMode", "How a loop runs its steps.")
      .value("automatic", LoopMode::automatic)
      .value("eager", LoopMode::eager)
      .value("graph", LoopMode::graph);
  struct Info : LoopInfo {
    std::string text;
  };
  nb::class_<Info>(module, "LoopInfo",
                   "What a loop has chosen and why, and how its steps have run.")
      .def_prop_ro("choice", [](const Info& self) { return static_cast<LoopMode>(self.choice); })
      .def_ro("reason", &Info::text)
      .def_ro("steps", &Info::steps)
      .def_ro("graph_steps", &Info::graph_steps)
      .def_ro("launches", &Info::launches)
      .def_ro("graph_launches", &Info::graph_launches)
      .def_ro("instantiations", &Info::instantiations);
  nb::class_<PyLoop>(module, "Loop", "A time step that runs as a graph when that is faster.")
      .def(
          "__init__",
          [](PyLoop* self, StreamObject stream, LoopMode mode) {
            new (self) PyLoop(unlocked([&] { return Loop(stream.p->value, mode); }));
            self->stream = nb::borrow(stream.h);
          },
          "stream"_a, "mode"_a = LoopMode::automatic)
      .def("run", run, "body"_a, nb::kw_only(), "key"_a = nb::none(),
           "Calls `body()` once. A key names a kind of step, and never changes a result.")
      .def(
          "info",
          [](const PyLoop& self) {
            const LoopInfo info = self.value.info();
            return Info{info, info.reason};
          },
          "What it has chosen and why.");
  module.def(
      "flush_step", [] { unlocked(flush_step); },
      "Sends the launches that are held for this thread.");
}

void bind_measure(nb::module_& module) {
  using Seconds = std::chrono::duration<double>;
  nb::class_<Measurement>(module, "Measurement", "Device times, in seconds.")
      .def_prop_ro("median", [](const Measurement& self) { return Seconds(self.median).count(); })
      .def_prop_ro(
          "spread", [](const Measurement& self) { return Seconds(self.spread).count(); },
          "The interquartile range.")
      .def_prop_ro("samples", [](const Measurement& self) {
        std::vector<double> samples(self.samples.size());
        std::ranges::transform(self.samples, samples.begin(),
                               [](Seconds sample) { return sample.count(); });
        return samples;
      });
  module.def(
      "measure",
      [](const PyStream& stream, const nb::callable& work, size_t warmups, size_t repetitions,
         const std::optional<nb::callable>& reset, bool flush_cache, Timeout timeout) {
        MeasureOptions options{.warmups = warmups,
                               .repetitions = repetitions,
                               .cache = flush_cache ? Cache::flushed : Cache::warm,
                               .deadline = wait_for(timeout)};
        if (reset) options.reset = as_body(*reset);
        return unlocked([&] { return measure(stream.value, as_body(work), options); });
      },
      "stream"_a, "work"_a, nb::kw_only(), "warmups"_a = 3, "repetitions"_a = 21,
      "reset"_a = nb::none(), "flush_cache"_a = false, "timeout"_a = nb::none(),
      "Times what `work()` submits, without the gaps between its launches. `reset()` is called "
      "before each run, and is not timed.");
}

}  // namespace

void bind_graphs(nb::module_& module, StreamClass& stream) {
  nb::enum_<CaptureMode>(module, "CaptureMode",
                         "Which other threads' unsafe vendor calls a capture forbids.")
      .value("this_thread", CaptureMode::this_thread)
      .value("global_", CaptureMode::global)
      .value("relaxed", CaptureMode::relaxed);
  nb::enum_<CaptureStatus>(module, "CaptureStatus", "Whether a stream is capturing.")
      .value("none", CaptureStatus::none)
      .value("active", CaptureStatus::active)
      .value("invalidated", CaptureStatus::invalidated);
  nb::class_<PyLaunchHandle>(module, "LaunchHandle", "Names one launch of a capture, for patching.",
                             holding<PyLaunchHandle, &PyLaunchHandle::kernel>())
      .def_ro("kernel", &PyLaunchHandle::kernel, nb::sig("def kernel(self) -> Kernel"),
              "What it launches.");
  nb::class_<PyGraph>(module, "Graph",
                      "Captured work, with all that it uses. It may be dropped while it runs.",
                      holding<PyGraph, &PyGraph::kept, &PyGraph::patched>())
      .def_static(
          "adopt",
          [](Context context, uintptr_t native) {
            return PyGraph(
                unlocked([&] { return Graph::adopt(context, reinterpret_cast<void*>(native)); }));
          },
          "context"_a, "native"_a, "Takes over a CUgraph or hipGraph_t, which rill then destroys.")
      .def(
          "capture_id",
          [](const PyGraph& self) { return unlocked([&] { return self.graph().capture_id(); }); },
          "For `Context.release_capture`. 0 for an adopted graph.")
      .def("launch", launch_graph, "stream"_a, "Runs it, or nests it if the stream is capturing.")
      .def("set_argument", set_argument, "launch"_a, "index"_a, "value"_a.none(),
           "Changes an argument, counted from 0, for later launches.")
      .def(
          "set_shape",
          [](PyGraph& self, const PyLaunchHandle& launch, const ShapeObject& grid,
             const ShapeObject& block, uint32_t shared_bytes) {
            const rill_launch_shape shape = shape_of(grid, block, shared_bytes).handle();
            call(rill_graph_set_shape, self.graph().handle(), &launch.handle, &shape);
          },
          "launch"_a, "grid"_a, "block"_a, "shared_bytes"_a = 0,
          "Changes a launch's shape likewise.")
      .def(
          "clone",
          [](const PyGraph& self) {
            PyGraph clone(unlocked([&] { return self.graph().clone(); }));
            clone.take_uses(self);
            return clone;
          },
          "A copy that shares its scratch.")
      .def(
          "update",
          [](PyGraph& self, const PyGraph& source) {
            call(rill_graph_update, self.graph().handle(), source.graph().handle());
            self.take_uses(source);
          },
          "source"_a, "Later launches run what `source` holds.")
      .def(
          "node_count",
          [](const PyGraph& self) { return unlocked([&] { return self.graph().node_count(); }); },
          "As the driver counts them.")
      .def(
          "dot", [](const PyGraph& self) { return unlocked([&] { return self.graph().dot(); }); },
          "The graph in Graphviz's language.")
      .def(
          "native",
          [](const PyGraph& self) {
            self.keep_with_native_graph();
            return reinterpret_cast<uintptr_t>(unlocked([&] { return self.graph().native(); }));
          },
          "The CUgraph or hipGraph_t.");
  stream
      .def("capture", capture, "mode"_a = CaptureMode::this_thread,
           "A `with` block that gives a Graph, which holds the block's work from its end on. After "
           "an exception the capture is discarded.")
      .def(
          "capture_status",
          [](const PyStream& self) {
            return unlocked([&] { return self.value.capture_status(); });
          },
          "Whoever began the capture.")
      .def(
          "capture_id",
          [](const PyStream& self) { return unlocked([&] { return capture_id(self); }); },
          "Names the stream's capture, for `Context.release_capture`. 0 if it is in none.")
      .def(
          "last_launch",
          [](StreamObject self) {
            const LaunchHandle launch = unlocked([&] { return self.p->value.last_launch(); });
            const nb::object& kernel = self.p->last_kernel;
            return PyLaunchHandle{launch, nb::isinstance<nb::weakref>(kernel) ? kernel() : kernel};
          },
          "Straight after a launch in a capture: a handle by which the graph can change it.");
  bind_loop(module);
  bind_measure(module);
}

}  // namespace rill::python
