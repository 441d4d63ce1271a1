// Streams, events and completion queues.
#include <deque>

#include "work.hpp"

namespace rill::python {
namespace {

struct PyEvent : Held<Event> {
  using Held::Held;

  /// Recording an event must not overlap any other use, and threads run at once without the GIL.
  template <class Function>
  auto use(Function function, bool alone = false) {
    if (users < 0 || (alone && users > 0))
      throw Error(RILL_ERROR_INVALID_STATE,
                  "another thread is using the event; record a new one with stream.record()");
    struct Count {
      ~Count() { users -= change; }
      int &users, change;
    } const count{users, alone ? -1 : 1};
    users += count.change;
    return unlocked_briefly([&] { return function(value); });
  }

  int users = 0;
};

constexpr uintptr_t kLegacyStream = 1;

uintptr_t number(void* handle) { return reinterpret_cast<uintptr_t>(handle); }

struct PyQueue {
  using Raised = std::deque<nb::python_error>;

  struct Continuation {
    static void run(const rill_error* error, void* self) {
      const WithGil gil;
      if (!gil) return;
      const std::unique_ptr<Continuation> own(static_cast<Continuation*>(self));
      try {
        call_back(own->function, nb::make_tuple(error ? exception_for(Error(*error)) : nb::none()));
      } catch (nb::python_error& thrown) {
        const std::shared_ptr<Raised> raised = own->raised.lock();
        if (raised && !rill_on_background_thread())
          raised->push_back(std::move(thrown));
        else
          thrown.discard_as_unraisable(own->function);
      }
    }

    nb::object function;
    std::weak_ptr<Raised> raised;
  };

  PyQueue(bool background, double max_delay)
      : queue(unlocked([&] {
          const std::chrono::duration<double> delay(std::min(max_delay, 1e6));
          return std::make_unique<CompletionQueue>(
              background ? Background::on : Background::off,
              std::chrono::duration_cast<std::chrono::nanoseconds>(delay));
        })) {}
  ~PyQueue() {
    for (nb::python_error& error : *raised) error.discard_as_unraisable("a continuation");
  }

  template <class Add>
  void after(const nb::callable& function, Add add) {
    auto continuation = std::make_unique<Continuation>(
        Continuation{helper("rill._completion", "continuation_for")(function), raised});
    add(queue.value->handle(), continuation.get());
    static_cast<void>(continuation.release());
  }

  void rethrow() const {
    if (raised->empty()) return;
    nb::python_error first = std::move(raised->front());
    raised->pop_front();
    throw std::move(first);
  }

  Held<std::unique_ptr<CompletionQueue>> queue;
  const std::shared_ptr<Raised> raised = std::make_shared<Raised>();
};

void run_host_function(void* function) {
  const WithGil gil;
  if (!gil) return;
  try {
    call_back(static_cast<PyObject*>(function));
  } catch (nb::python_error& error) {
    error.discard_as_unraisable(static_cast<PyObject*>(function));
  }
}

nb::object awaitable(nb::handle self) {
  return helper("rill._completion", "finished")(self).attr("__await__")();
}

constexpr const char* kAwait =
    "def __await__(self) -> collections.abc.Generator[typing.Any, None, None]";

// Calls that are as short as a record take no keywords, which nanobind dispatches more slowly.
void bind_event(nb::module_& module) {
  nb::class_<PyEvent>(module, "Event",
                      "A place in a stream. `await event` waits for it in asyncio.")
      .def(
          "__init__",
          [](PyEvent* self, Context context, bool timing) {
            new (self) PyEvent(
                unlocked([&] { return Event(context, timing ? Timing::on : Timing::off); }));
          },
          "context"_a, nb::kw_only(), "timing"_a = false)
      .def(
          "record",
          [](PyEvent& self, const PyStream& stream) {
            self.use([&](Event& event) { event.record(stream.value); }, true);
          },
          "Places it behind the stream's work so far.")
      .def(
          "record_external",
          [](PyEvent& self, const PyStream& stream) {
            self.use([&](Event& event) { event.record_external(stream.value); }, true);
          },
          "stream"_a, "Under capture, makes the graph record it in each replay.")
      .def(
          "ready",
          [](PyEvent& self) { return self.use([](Event& event) { return event.ready(); }); },
          "Whether it has finished. It never blocks.")
      .def(
          "synchronize",
          [](PyEvent& self, Timeout timeout) {
            interruptibly([&] {
              self.use([wait = wait_for(timeout)](Event& event) { event.synchronize(wait); });
            });
          },
          "timeout"_a = nb::none(), "Waits for it, for at most `timeout` seconds.")
      .def(
          "native",
          [](PyEvent& self) {
            return number(self.use([](Event& event) { return event.native(); }, true));
          },
          "The CUevent or hipEvent_t.")
      .def("__await__", awaitable, nb::sig(kAwait));
  module.def(
      "elapsed",
      [](const PyEvent& start, PyEvent& stop) {
        return stop.use([&](Event& end) {
          return std::chrono::duration<double>(elapsed(start.value, end)).count();
        });
      },
      "start"_a, "stop"_a, "The seconds between two finished events that have timing.");
}

void bind_queue(nb::module_& module) {
  constexpr const char* kAfter =
      "Calls `function` in a poll, once the work so far has finished. It gets the device's error, "
      "or None. "
      "One that takes no argument is not called after an error, which the poll raises instead.";
  nb::class_<PyQueue>(
      module, "CompletionQueue",
      "Runs functions when work has finished. With `background`, rill's own thread polls.")
      .def(nb::init<bool, double>(), nb::kw_only(), "background"_a = false, "max_delay"_a = 100e-6)
      .def(
          "after",
          [](PyQueue& self, const PyStream& stream, const nb::callable& function) {
            self.after(function, [&](rill_completion_queue* queue, void* user) {
              call(rill_completion_queue_after_stream, queue, stream.value.handle(),
                   PyQueue::Continuation::run, user);
            });
          },
          "work"_a, "function"_a, kAfter)
      .def(
          "after",
          [](PyQueue& self, PyEvent& event, const nb::callable& function) {
            self.after(function, [&](rill_completion_queue* queue, void* user) {
              event.use([&](Event& own) {
                detail::check(rill_completion_queue_after_event(queue, own.handle(),
                                                                PyQueue::Continuation::run, user));
              });
            });
          },
          "work"_a, "function"_a, kAfter)
      .def(
          "poll",
          [](PyQueue& self) {
            const bool remains = unlocked([&] { return self.queue.value->poll(); });
            self.rethrow();
            return remains;
          },
          "Runs the functions that are due, and says whether any remain. It raises what one has "
          "raised.")
      .def(
          "synchronize",
          [](PyQueue& self, Timeout timeout) {
            unlocked([&, wait = wait_for(timeout)] { self.queue.value->synchronize(wait); });
            self.rethrow();
          },
          "timeout"_a = nb::none(), "Polls until none remains, for at most `timeout` seconds.")
      .def(
          "pending", [](const PyQueue& self) { return self.queue.value->pending(); },
          "How many functions remain.")
      .def(
          "descriptor",
          [](const PyQueue& self) {
            return unlocked([&] { return self.queue.value->descriptor(); });
          },
          "A file descriptor that is readable when a function is due.");
}

}  // namespace

StreamClass bind_streams(nb::module_& module) {
  nb::enum_<Ordering>(module, "Ordering", "How a stream is ordered with the null stream.")
      .value("none", Ordering::none)
      .value("legacy", Ordering::legacy)
      .value("vendor", Ordering::vendor)
      .value("legacy_except_raw_calls", Ordering::legacy_except_raw_calls);
  StreamClass stream(module, "Stream",
                     "An ordered queue of work. `await stream` waits for it in asyncio.",
                     nb::is_weak_referenceable());
  bind_event(module);
  bind_queue(module);
  stream
      .def(
          "__init__",
          [](PyStream* self, Context context, const std::string& name, int priority,
             Ordering ordering, bool orders_shared_memory) {
            new (self) PyStream(unlocked(
                [&] { return Stream(context, name, static_cast<Priority>(priority), ordering); }));
            self->orders_shared_memory = orders_shared_memory;
          },
          "context"_a, "name"_a = "", nb::kw_only(), "priority"_a = 0,
          "ordering"_a = Ordering::none, "orders_shared_memory"_a = true,
          "A non-blocking stream. A higher priority runs sooner.")
      .def_static(
          "borrow",
          [](Context context, const nb::object& theirs, const std::string& name) {
            const auto native =
                nb::cast<uintptr_t>(helper("rill._interop", "stream_handle")(theirs));
            PyStream borrowed(
                unlocked(
                    [&] { return Stream::borrow(context, reinterpret_cast<void*>(native), name); }),
                theirs);
            borrowed.native = native == kLegacyStream ? 0 : native;
            return borrowed;
          },
          "context"_a, "native"_a, "name"_a = "",
          "Other code's stream: an object with `__cuda_stream__`, PyTorch's or CuPy's, which is "
          "kept; or a handle that outlives this.")
      .def_rw(
          "orders_shared_memory", &PyStream::orders_shared_memory,
          "Whether its work on memory that another library shares is ordered with that library's "
          "streams. Set it to False to do that ordering yourself.")
      .def_ro("context", &PyStream::context, nb::rv_policy::copy, "Its device's context.")
      .def_prop_ro(
          "name", [](const PyStream& self) { return std::string(self.value.name()); },
          "For errors and traces.")
      .def(
          "record",
          [](const PyStream& self) {
            return PyEvent(unlocked([&] { return self.value.record(); }));
          },
          "A new event behind the work so far.")
      .def(
          "wait",
          [](const PyStream& self, PyEvent& event) {
            event.use([&](Event& own) { self.value.wait(own); });
          },
          "Later work follows the event's latest record. It returns at once.")
      .def(
          "wait",
          [](const PyStream& self, const PyStream& other) {
            unlocked([&] { self.value.wait(other.value); });
          },
          "Later work follows the other stream's work so far.")
      .def(
          "wait_external",
          [](const PyStream& self, PyEvent& event) {
            event.use([&](Event& own) { self.value.wait_external(own); }, true);
          },
          "event"_a, "Under capture, makes each replay wait for the event's latest record.")
      .def(
          "ready",
          [](const PyStream& self) { return unlocked([&] { return self.value.ready(); }); },
          "Whether all its work has finished. It never blocks.")
      .def(
          "synchronize",
          [](const PyStream& self, Timeout timeout) {
            unlocked([&, wait = wait_for(timeout)] { self.value.synchronize(wait); });
          },
          "timeout"_a = nb::none(), "Waits for the work so far, for at most `timeout` seconds.")
      .def(
          "call",
          [](const PyStream& self, const nb::callable& function) {
            if (GraphUses* graph = OpenCapture::of(self)) {
              graph->kept.append(function);
              return call(rill_stream_call, self.value.handle(), run_host_function, nullptr,
                          function.ptr());
            }
            nb::object kept = function;
            call(rill_stream_call, self.value.handle(), run_host_function, release_reference,
                 kept.ptr());
            kept.release();
          },
          "function"_a,
          "Runs `function()` in stream order, on a driver's thread. It must not call rill or a GPU "
          "library. What it raises goes to sys.unraisablehook.")
      .def(
          "keep_alive", [](const PyStream& self, nb::handle object) { keep_alive(self, object); },
          "object"_a,
          "Keeps it until the stream has passed its work so far, or with the capturing graph.")
      .def(
          "native",
          [](const PyStream& self) {
            return number(unlocked([&] { return self.value.native(); }));
          },
          "The CUstream or hipStream_t, to keep.")
      .def(
          "lend",
          [](StreamObject self) {
            return Scope{
                [=, kept = nb::borrow(self.h)] {
                  void* native = nullptr;
                  call(rill_stream_begin_loan, self.p->value.handle(), &native);
                  return nb::int_(number(native));
                },
                [=](bool) { unlocked([&] { rill_stream_end_loan(self.p->value.handle()); }); }};
          },
          "A `with` block that gives the native handle, and whose work rill orders and tracks.")
      .def(
          "range",
          [](StreamObject self, const std::string& name) {
            return Scope{
                [=, kept = nb::borrow(self.h)] {
                  call(rill_stream_begin_range, self.p->value.handle(), name.c_str());
                  return nb::none();
                },
                [=](bool) { unlocked([&] { rill_stream_end_range(self.p->value.handle()); }); }};
          },
          "name"_a, "A `with` block that names the stream's work, for RILL_TRACE and profilers.")
      .def(
          "__cuda_stream__",
          [](const PyStream& self) {
            if (std::string_view(self.context.info().backend) == "host")
              throw Error(RILL_ERROR_WRONG_DEVICE, "a stream of the host backend is not a GPU's");
            return nb::make_tuple(0, number(unlocked([&] { return self.value.native(); })));
          },
          nb::sig("def __cuda_stream__(self) -> tuple[int, int]"))
      .def("__await__", awaitable, nb::sig(kAwait));
  module.def(
      "host_range",
      [](const std::string& name) {
        return Scope{[=] {
                       detail::check(rill_begin_host_range(name.c_str()));
                       return nb::none();
                     },
                     [](bool) { rill_end_host_range(); }};
      },
      "name"_a, "A `with` block that names this thread's work, for RILL_TRACE and profilers.");
  return stream;
}

}  // namespace rill::python
