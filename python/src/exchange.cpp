// The little of the exchange with other libraries that is not in _import.py and _export.py.
#include <nanobind/ndarray.h>

#include "work.hpp"

namespace rill::python {
namespace {

void set_strides(PySpan& span, nb::handle strides) {
  if (strides.is_none()) return;
  if (nb::len(strides) != span.axes.size())
    throw nb::value_error("the shape and the strides have different lengths");
  for (size_t i = 0; const nb::handle stride : strides)
    span.axes[i++].stride = nb::cast<ptrdiff_t>(stride);
}

/// `strides` are in bytes, or None for C's order.
PySpan span_at(std::shared_ptr<Storage> storage, uintptr_t address, nb::handle shape,
               nb::handle strides, nb::handle type, bool is_read_only) {
  PySpan span{.storage = std::move(storage),
              .data = reinterpret_cast<char*>(address),
              .is_read_only = is_read_only};
  span.lay_out(shape, type);
  set_strides(span, strides);
  return span;
}

std::shared_ptr<Storage> storage_of(nb::handle owner, MemoryKind kind) {
  auto storage = std::make_shared<Storage>();
  storage->owner = nb::borrow(owner);
  storage->kind = kind;
  return storage;
}

MemoryKind kind_at(Context context, uintptr_t address) {
  return unlocked([&] { return context.memory_kind(reinterpret_cast<void*>(address)); });
}

/// Memory within a Span shares that Span's storage, so that a read of one waits for work on both.
std::shared_ptr<Storage> storage_at(Context context, uintptr_t address, nb::handle owner) {
  if (nb::isinstance<PySpan>(owner)) {
    const PySpan& whole = span_in(owner);
    if (whole.is_dense() && address - reinterpret_cast<uintptr_t>(whole.data) < whole.bytes())
      return whole.storage;
  }
  auto storage = storage_of(owner, kind_at(context, address));
  storage->is_imported_once = true;
  if (storage->kind != MemoryKind::ordinary) storage->context = context;
  return storage;
}

/// From `Library.describe` of _libraries.py.
PySpan library_array(nb::handle array, const nb::tuple& found) {
  PySpan span = span_at(storage_of(array, MemoryKind::device), nb::cast<uintptr_t>(found[0]),
                        found[1], found[2], found[3], false);
  span.storage->is_reused_in_order = true;
  for (const nb::handle peer : found[4]) span.storage->add_peer(peer);
  return span;
}

/// Runs no work, but orders the stream and the span's peers both ways.
void meet(nb::handle span, nb::handle stream) {
  Work work(stream);
  work.add(span, false);
  work.run([] {});
}

/// For `with stream.library_call(...)`.
Scope using_spans(StreamObject stream, const nb::list& spans) {
  const auto work = std::make_shared<Work>(stream.h);
  return {[=, kept = nb::borrow(stream.h)] {
            for (const nb::handle span : spans) {
              span_in(span).declare_use(*stream.p);
              work->add(span);
            }
            unlocked([&] { work->follow_peers(); });
            return nb::none();
          },
          [=](bool has_failed) {
            unlocked([&] { work->lead_peers(!has_failed); });
            work->finish();
          }};
}

void bind_dlpack(nb::module_& module) {
  module.def(
      "_import_dlpack",
      [](nb::handle capsule) {
        nb::ndarray<> writable;
        const bool can_write = nb::try_cast(capsule, writable, false);
        const auto array = can_write ? nb::ndarray<nb::ro>(writable)
                                     : nb::cast<nb::ndarray<nb::ro>>(capsule, false);
        std::vector<int64_t> shape(array.ndim()), strides(array.ndim());
        for (size_t i = 0; i < array.ndim(); ++i) {
          shape[i] = array.shape(i);
          strides[i] = array.stride(i) * array.itemsize();
        }
        const nb::capsule owner(new nb::ndarray<nb::ro>(array), [](void* own) noexcept {
          delete static_cast<nb::ndarray<nb::ro>*>(own);
        });
        return nb::make_tuple(owner, reinterpret_cast<uintptr_t>(array.data()), shape, strides,
                              array.dtype().code, array.dtype().bits * array.dtype().lanes,
                              !can_write);
      },
      nb::sig("def _import_dlpack(capsule: object, /) -> tuple[object, int, list[int], list[int], "
              "int, int, bool]"));
  module.def(
      "_export_dlpack",
      [](const PySpan& span, nb::handle owner, uint8_t code, int device_type, int ordinal) {
        std::vector<size_t> shape;
        std::vector<int64_t> strides;
        for (const auto& [size, stride] : span.axes) {
          shape.push_back(size);
          strides.push_back(stride / static_cast<ptrdiff_t>(span.item_bytes));
        }
        const nb::ndarray<nb::array_api> array(
            span.data, shape.size(), shape.data(), owner, strides.data(),
            {code, static_cast<uint8_t>(8 * span.item_bytes), 1}, device_type, ordinal);
        return nb::cast(array);
      },
      nb::sig("def _export_dlpack(span: Span, owner: object, code: int, device_type: int, ordinal: "
              "int, /) -> typing.Any"));
}

void bind_peers(SpanClass& span, StreamClass& stream) {
  nb::enum_<PyStream::Life>(stream, "_Life")
      .value("for_good", PyStream::Life::kForGood)
      .value("with_lender", PyStream::Life::kWithLender)
      .value("one_operation", PyStream::Life::kOneOperation);
  stream.def_rw("_life", &PyStream::life)
      .def_ro("_native", &PyStream::native)
      .def("_using", using_spans)
      .def(
          "library_call",
          [](nb::handle self, const nb::args& arrays, size_t bytes) {
            return helper("rill._library_call", "library_call")(self, arrays, bytes);
          },
          "arrays"_a, "workspace_bytes"_a = 0,
          nb::sig("def library_call(self, *arrays: rill._types.Array, workspace_bytes: int = 0) -> "
                  "contextlib.AbstractContextManager[rill._library_call.LibraryCall]"),
          "A `with` block for a call into a vendor's library that uses those arrays. In it the "
          "context is current. It gives the native stream, a workspace and the arrays' addresses.");
  span.def("_add_peer",
           [](const PySpan& self, StreamObject peer) { self.storage->add_peer(peer.h); })
      .def("_meet", [](nb::handle self, StreamObject other) { meet(self, other.h); })
      .def("_declare", &PySpan::declare_use)
      .def(
          "_users",
          [](const PySpan& self) {
            const Storage& storage = *self.storage;
            return nb::make_tuple(storage.context ? nb::cast(storage.context) : nb::none(),
                                  storage.streams, storage.peers);
          },
          nb::sig("def _users(self) -> tuple[Context | None, list[Stream], list[Stream]]"))
      .def("_context_of_other_threads",
           [](const PySpan& self) -> std::optional<Context> {
             const auto& [context, thread] = self.storage->per_thread_work;
             if (!context || thread == std::this_thread::get_id()) return std::nullopt;
             return context;
           })
      .def("_note_export", [](const PySpan& self) {
        self.handle(0);
        self.storage->is_exported = true;
      });
}

}  // namespace

nb::object library_of(nb::handle array) {
  // An import lets other threads run, and they would wait for a static's initialiser with the GIL.
  static constinit PyObject* by_class = nullptr;
  if (!by_class) by_class = helper("rill._libraries", "by_class").release().ptr();
  return nb::handle(by_class)[array.type()];
}

nb::object as_span(nb::handle object, nb::handle stream) {
  if (nb::isinstance<PySpan>(object)) return nb::borrow(object);
  if (const nb::object library = library_of(object); !library.is_none())
    if (const nb::object found = library.attr("describe")(object, stream); !found.is_none())
      return nb::cast(library_array(object, nb::borrow<nb::tuple>(found)));
  return helper("rill._import", "import_array")(object, stream);
}

void bind_exchange(nb::module_& module, SpanClass& span, StreamClass& stream) {
  const auto forward = [](const char* name) {
    return [name](nb::handle self, const nb::kwargs& options) {
      return helper("rill._export", name)(self, **options);
    };
  };
  bind_dlpack(module);
  bind_peers(span, stream);
  span.def(
          "__init__",
          [](PySpan* self, const ArrayObject& array, StreamObject user) {
            const nb::object imported = as_span(array, user.h);
            meet(imported, user.h);
            span_in(imported).storage->is_imported_once = true;
            new (self) PySpan(span_in(imported));
          },
          "array"_a, "stream"_a,
          "Imports an array once. Work on the span stays ordered with the null stream, and with "
          "the stream that the array's library is using now.")
      .def_static(
          "from_address",
          [](Context context, uintptr_t address, const ShapeObject& shape, const TypeObject& type,
             const std::optional<std::vector<ptrdiff_t>>& strides, nb::handle owner) {
            PySpan made = span_at(storage_at(context, address, owner), address, shape,
                                  nb::cast(strides), type, false);
            if (address == 0 && made.size() > 0) throw nb::value_error("the address is null");
            if (made.storage->kind != MemoryKind::ordinary)
              made.storage->add_peer(null_stream(context));
            return made;
          },
          "context"_a, "address"_a, "shape"_a, "dtype"_a, "strides"_a = nb::none(), nb::kw_only(),
          "owner"_a = nb::none(),
          "Memory that other code has allocated, with strides in bytes. Work on it is ordered with "
          "the null stream, and keeps `owner`.")
      .def_static(
          "_foreign",
          [](nb::handle owner, uintptr_t address, nb::handle shape, nb::handle strides,
             nb::handle type, bool is_read_only, Context context) {
            return span_at(nb::isinstance<PySpan>(owner)
                               ? span_in(owner).storage
                               : storage_of(owner, kind_at(context, address)),
                           address, shape, strides, type, is_read_only);
          },
          "owner"_a, "address"_a, "shape"_a, "strides"_a.none(), "dtype"_a, "is_read_only"_a,
          "context"_a)
      .def(
          "__array__",
          [](nb::handle self, const nb::args& given, const nb::kwargs& options) {
            return helper("rill._export", "host_array")(self).attr("__array__")(*given, **options);
          },
          nb::sig(
              "def __array__(self, dtype: numpy.typing.DTypeLike | None = None, *, copy: bool | "
              "None = None) -> numpy.typing.NDArray[typing.Any]"))
      .def(
          "__dlpack__", forward("export_dlpack"),
          nb::sig("def __dlpack__(self, *, stream: int | None = None, max_version: tuple[int, int] "
                  "| None = None, dl_device: tuple[int, int] | None = None, copy: bool | None = "
                  "None) -> typing.Any"))
      .def("__dlpack_device__", forward("dlpack_device"),
           nb::sig("def __dlpack_device__(self) -> tuple[int, int]"))
      .def("__jax_array__", forward("jax_array"), nb::sig("def __jax_array__(self) -> typing.Any"))
      .def_prop_ro(
          "__cuda_array_interface__",
          [](nb::handle self) { return helper("rill._export", "cuda_array_interface")(self); },
          nb::sig("def __cuda_array_interface__(self) -> dict[str, typing.Any]"));
}

}  // namespace rill::python
