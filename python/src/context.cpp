// Devices and contexts.
#include <rill/rank.hpp>

#include "objects.hpp"

namespace rill::python {
namespace {

void bind_descriptions(nb::module_& module) {
#define RILL_FIELD(Type, name) def_ro(#name, &Type::name)
#define RILL_TEXT(Type, name) \
  def_prop_ro(#name, [](const Type& self) { return std::string(self.name); })
  nb::class_<DeviceInfo>(module, "DeviceInfo", "Which device it is, and what kernels can do on it.")
      .RILL_TEXT(DeviceInfo, id)
      .RILL_TEXT(DeviceInfo, backend)
      .RILL_TEXT(DeviceInfo, name)
      .RILL_TEXT(DeviceInfo, pci_id)
      .def_prop_ro("uuid",
                   [](const DeviceInfo& self) { return nb::bytes(self.uuid, sizeof self.uuid); })
      .RILL_FIELD(DeviceInfo, memory)
      .RILL_FIELD(DeviceInfo, ordinal)
      .RILL_FIELD(DeviceInfo, multiprocessors)
      .RILL_FIELD(DeviceInfo, compute_major)
      .RILL_FIELD(DeviceInfo, compute_minor)
      .RILL_TEXT(DeviceInfo, architecture)
      .RILL_FIELD(DeviceInfo, warp_size)
      .RILL_FIELD(DeviceInfo, max_block_threads)
      .RILL_FIELD(DeviceInfo, max_block_shared_bytes)
      .RILL_FIELD(DeviceInfo, cache_bytes)
      .RILL_FIELD(DeviceInfo, lowest_priority)
      .RILL_FIELD(DeviceInfo, highest_priority);
  nb::class_<MemoryUsage>(module, "MemoryUsage", "The pool's totals, in bytes.")
      .RILL_FIELD(MemoryUsage, reserved)
      .RILL_FIELD(MemoryUsage, peak_reserved)
      .RILL_FIELD(MemoryUsage, live)
      .RILL_FIELD(MemoryUsage, pending)
      .RILL_FIELD(MemoryUsage, in_graphs)
      .RILL_FIELD(MemoryUsage, fragmented);
  nb::class_<Statistics>(module, "Statistics", "What a context has at present.")
      .RILL_FIELD(Statistics, streams)
      .RILL_FIELD(Statistics, events)
      .RILL_FIELD(Statistics, graphs)
      .RILL_FIELD(Statistics, modules)
      .RILL_FIELD(Statistics, cache_hits)
      .RILL_FIELD(Statistics, cache_misses);
#undef RILL_TEXT
#undef RILL_FIELD
  nb::enum_<MemoryKind>(module, "MemoryKind", "Where memory is.")
      .value("unknown", MemoryKind::unknown)
      .value("device", MemoryKind::device)
      .value("pinned", MemoryKind::pinned)
      .value("managed", MemoryKind::managed)
      .value("ordinary", MemoryKind::ordinary);
  nb::enum_<WaitPolicy>(module, "WaitPolicy", "What a wait does between two polls.")
      .value("adaptive", WaitPolicy::adaptive)
      .value("spin", WaitPolicy::spin)
      .value("yield_", WaitPolicy::yield)
      .value("sleep", WaitPolicy::sleep);
  nb::enum_<Limit>(module, "Limit", "What `Context.set_limit` sets.")
      .value("scratch_bytes", Limit::scratch_bytes)
      .value("pinned_scratch_bytes", Limit::pinned_scratch_bytes)
      .value("staging_bytes", Limit::staging_bytes)
      .value("copy_threads", Limit::copy_threads)
      .value("pool_bytes", Limit::pool_bytes)
      .value("release_threshold_bytes", Limit::release_threshold_bytes)
      .value("first_slab_bytes", Limit::first_slab_bytes);
}

struct PyHook {
  static const char* run(void* self) {
    const WithGil gil;
    if (!gil) return nullptr;
    thread_local std::string failure;
    try {
      call_back(nb::object(static_cast<PyHook*>(self)->function));
      return nullptr;
    } catch (const nb::python_error& error) {
      return (failure = nb::repr(error.value()).c_str()).c_str();
    }
  }

  PyHook(Context context, const nb::callable& given, bool background) : function(given) {
    const rill_progress_hook_options options{sizeof options, background};
    rill_progress_hook* made = nullptr;
    call(rill_progress_hook_create, context.handle(), run, this, &options, &made);
    hook.value.reset(made);
  }

  nb::object function;
  Held<detail::Owned<rill_progress_hook, rill_progress_hook_destroy>> hook;
};

void bind_hook(nb::module_& module) {
  // The collector finalises all of a cycle before it clears any, so no wait calls a cleared
  // function.
  static const destructor finalize = [](PyObject* self) {
    if (nb::inst_ready(self)) nb::inst_ptr<PyHook>(self)->hook.reset();
  };
  static const PyType_Slot kSlots[] = {holding<PyHook, &PyHook::function>().value[0],
                                       {Py_tp_finalize, reinterpret_cast<void*>(finalize)},
                                       {}};
  nb::class_<PyHook>(
      module, "ProgressHook", nb::type_slots(kSlots),
      "While it exists, every wait on the context keeps calling `function()`. With "
      "`background`, so does rill's own thread. A `with` block removes it at its end.")
      .def(nb::init<Context, const nb::callable&, bool>(), "context"_a, "function"_a, nb::kw_only(),
           "background"_a = false)
      .def_ro("function", &PyHook::function, "What it calls.")
      .def(
          "__enter__", [](nb::handle self) { return self; },
          nb::sig("def __enter__(self) -> ProgressHook"))
      .def("__exit__", [](PyHook& self, const nb::args&) { self.hook.reset(); });
}

/// Exports that had ended before the wait can be reused after it. See _export.py.
void wait_for_device(Context context, void (Context::*wait)(Wait) const, Timeout timeout) {
  const nb::object ended = helper("rill._export", "ended_exports")(context);
  const size_t count = nb::len(ended);
  unlocked([&, limit = wait_for(timeout)] { (context.*wait)(limit); });
  nb::del(ended[nb::slice(count)]);
}

PyStream null_stream_of(Context context) {
  PyStream null(Stream(context.null_stream().handle()));
  null.native = 0;
  return null;
}

}  // namespace

void bind_context(nb::module_& module) {
  bind_descriptions(module);
  bind_hook(module);
  module.def("local_rank", local_rank,
             "This process's number among the job's processes on its node, or None.");
  module.def(
      "open_for_rank",
      [](std::optional<size_t> rank) {
        return unlocked([&] { return open_for_rank(rank.value_or(RILL_NO_RANK)); });
      },
      "rank"_a = nb::none(),
      "Opens device `rank` modulo the number of devices. The default is the local rank.");
  module.def(
      "list_devices", [] { return unlocked(list_devices); }, "The devices of every backend.");
  nb::class_<Context>(module, "Context",
                      "A device's primary context, which PyTorch and CuPy share.")
      .def_static(
          "open",
          [](const std::string& device) { return unlocked([&] { return Context::open(device); }); },
          "device"_a = "",
          "Opens 'cuda:1', 'hip:0' or 'host'. The default is RILL_DEVICE, else the first GPU, else "
          "the host.")
      .def("info", &Context::info, "Which device it is.")
      .def("properties", &Context::info, "The same as `info`.")
      .def(
          "available_memory",
          [](Context self) { return unlocked([&] { return self.available_memory(); }); },
          "The bytes that the driver has free.")
      .def(
          "memory_usage",
          [](Context self, MemoryKind kind) {
            return unlocked([&] { return self.memory_usage(kind); });
          },
          "kind"_a = MemoryKind::device, "The pool's totals.")
      .def(
          "statistics", [](Context self) { return unlocked([&] { return self.statistics(); }); },
          "Counts the objects, and the compilations that the cache on disk did and did not have.")
      .def("wait_policy", &Context::wait_policy, "That of its waits.")
      .def("set_wait_policy", &Context::set_wait_policy, "policy"_a, "Sets that.")
      .def(
          "release_capture",
          [](Context self, std::optional<uint64_t> id) {
            call(rill_context_release_capture, self.handle(), id.value_or(RILL_ALL_CAPTURES));
          },
          "capture_id"_a = nb::none(),
          "Promises that no native graph of that capture runs again, so that its memory can be "
          "reused on a runtime whose graphs cannot say so. The default is every capture so far.")
      .def("limit", &Context::limit, "which"_a, "A limit's value.")
      .def("set_limit", &Context::set_limit, "which"_a, "value"_a, "Sets a limit.")
      .def(
          "synchronize",
          [](Context self, Timeout timeout) {
            wait_for_device(self, &Context::synchronize, timeout);
          },
          "timeout"_a = nb::none(),
          "Waits for all the work on the device, for at most `timeout` seconds.")
      .def(
          "trim",
          [](Context self, Timeout timeout) { wait_for_device(self, &Context::trim, timeout); },
          "timeout"_a = nb::none(),
          "Waits likewise, and gives all unused memory back to the driver.")
      .def("null_stream", null_stream_of, "The vendor's default stream.")
      .def(
          "per_thread_stream",
          [](Context self) {
            PyStream stream(Stream(self.per_thread_stream().handle()));
            stream.is_per_thread = true;
            return stream;
          },
          "The vendor's stream of whichever thread uses it.")
      .def(
          "native",
          [](Context self) {
            return reinterpret_cast<uintptr_t>(
                detail::get<void*>(rill_context_native, self.handle()));
          },
          "The CUcontext, or 0.")
      .def(
          "enter",
          [](Context self) {
            const auto previous = std::make_shared<void*>();
            return Scope{[=] {
                           call(rill_context_enter, self.handle(), previous.get());
                           return nb::none();
                         },
                         [=](bool) { rill_context_leave(self.handle(), *previous); }};
          },
          "A `with` block in which the context is current, for vendor calls of your own.")
      .def(
          "__eq__", [](Context self, Context other) { return self == other; }, nb::is_operator(),
          nb::sig("def __eq__(self, other: object, /) -> bool"))
      .def("__hash__", [](Context self) { return reinterpret_cast<intptr_t>(self.handle()); })
      .def("__repr__",
           [](Context self) { return std::string("<rill.Context ") + self.info().id + ">"; });
}

}  // namespace rill::python
