#include "objects.hpp"

using namespace rill::python;

NB_MODULE(_rill, module) {
  nb::set_leak_warnings(false);  // what pending work uses at exit is kept on purpose
  module.def("version", rill_version, "The release of rill that is loaded.");
  bind_calls(module);
  nb::class_<Scope>(module, "Scope", "What a `with` block of rill's enters.")
      .def(
          "__enter__", [](Scope& scope) { return scope.enter(); },
          nb::sig("def __enter__(self) -> typing.Any"))
      .def("__exit__",
           [](Scope& scope, const nb::args& raised) { scope.exit(!raised[0].is_none()); });
  bind_context(module);
  StreamClass stream = bind_streams(module);
  SpanClass span = bind_spans(module);
  bind_exchange(module, span, stream);
  bind_memory(module, stream);
  bind_copies(stream);
  bind_kernels(module, stream);
  bind_graphs(module, stream);
  for (const auto [name, value] : nb::borrow<nb::dict>(module.attr("__dict__")))
    if (nb::type_check(value) &&
        value.attr("__repr__").is(nb::handle(&PyBaseObject_Type).attr("__repr__")))
      value.attr("__repr__") = nb::cpp_function(
          [](nb::handle self) { return nb::str(helper("rill._describe", "describe")(self)); },
          nb::is_method(), nb::name("__repr__"));
}
