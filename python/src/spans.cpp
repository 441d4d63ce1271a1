// Spans: their layout, and views of them.
#include <algorithm>

#include "work.hpp"

namespace rill::python {
namespace {

constexpr size_t kMostKnownTypes = 256;

ptrdiff_t index_in(nb::handle number) {
  const ptrdiff_t value = PyNumber_AsSsize_t(number.ptr(), PyExc_OverflowError);
  if (value == -1 && PyErr_Occurred()) throw nb::python_error();
  return value;
}

template <class Field>
nb::tuple of_each_axis(const PySpan& span, Field field) {
  nb::list values;
  for (const rill_axis& axis : span.axes) values.append(axis.*field);
  return nb::tuple(values);
}

PySpan slice(const PySpan& span, const IndexObject& index) {
  const nb::tuple parts =
      nb::isinstance<nb::tuple>(index) ? nb::borrow<nb::tuple>(index) : nb::make_tuple(index);
  size_t named = 0, ellipses = 0;
  for (const nb::handle part : parts)
    if (!part.is_none()) ++(part.is(Py_Ellipsis) ? ellipses : named);
  if (named > span.axes.size()) throw nb::index_error("there are more indices than axes");
  if (ellipses > 1) throw nb::index_error("an index has more than one `...`");
  PySpan view = span;
  auto axis = view.axes.begin();
  for (const nb::handle part : parts) {
    if (part.is(Py_Ellipsis)) {
      axis += static_cast<ptrdiff_t>(span.axes.size() - named);
    } else if (part.is_none()) {
      axis = view.axes.insert(axis, {1, 0}) + 1;
    } else if (nb::isinstance<nb::slice>(part)) {
      const auto [start, stop, step, length] = nb::borrow<nb::slice>(part).compute(axis->size);
      if (length > 0) view.data += start * axis->stride;
      *axis = {length, length > 1 ? step * axis->stride : axis->stride};
      ++axis;
    } else {
      const ptrdiff_t place = index_in(part), size = static_cast<ptrdiff_t>(axis->size);
      if (place < -size || place >= size) throw nb::index_error("an index is beyond its axis");
      view.data += (place < 0 ? place + size : place) * axis->stride;
      axis = view.axes.erase(axis);
    }
  }
  return view;
}

PySpan reshape(const PySpan& span, const nb::args& sizes) {
  if (!span.is_dense())
    throw nb::value_error("reshape: the span has gaps, so no view has that shape");
  PySpan view = span;
  view.lay_out(helper("rill._interop", "full_shape")(span.size(), *sizes), span.dtype);
  return view;
}

PySpan view_as(const PySpan& span, const TypeObject& type) {
  PySpan view = span;
  view.set_type(type);
  if (view.item_bytes == span.item_bytes) return view;
  rill_axis* const last = view.axes.empty() ? nullptr : &view.axes.back();
  if (!last || (last->size > 1 && last->stride != static_cast<ptrdiff_t>(span.item_bytes)) ||
      last->size * span.item_bytes % view.item_bytes != 0)
    throw nb::value_error("view: the last axis has gaps, or holds no whole number of that type");
  *last = {last->size * span.item_bytes / view.item_bytes, static_cast<ptrdiff_t>(view.item_bytes)};
  return view;
}

// NumPy knows the format of each of its types.
int get_buffer(PyObject* self, Py_buffer* view, int flags) {
  try {
    return PyObject_GetBuffer(helper("rill._export", "host_array")(nb::handle(self)).ptr(), view,
                              flags);
  } catch (nb::python_error& error) {
    view->obj = nullptr;
    error.restore();
    return -1;
  }
}

}  // namespace

// What NumPy makes of it, with its size and kind. Asking takes longer than an allocation, so the
// answer is kept.
void PySpan::set_type(nb::handle type) {
  static constinit PyObject* types = nullptr;
  if (!types) types = nb::dict().release().ptr();
  const nb::handle known = types;
  // A dict's key has to be hashable, which a list of fields is not.
  const bool is_key = !nb::isinstance<nb::list>(type) && !nb::isinstance<nb::dict>(type);
  nb::object entry = is_key ? nb::borrow(PyDict_GetItem(known.ptr(), type.ptr())) : nb::object();
  if (!entry) {
    entry = helper("rill._interop", "element_type")(type);
    if (is_key && nb::len(known) < kMostKnownTypes) known[type] = entry;
  }
  const nb::tuple parts = nb::borrow<nb::tuple>(entry);
  dtype = parts[0];
  item_bytes = nb::cast<size_t>(parts[1]);
  item_kind = nb::cast<char>(parts[2]);
}

void PySpan::lay_out(nb::handle shape, nb::handle type) {
  set_type(type);
  axes.clear();
  const auto add = [&](nb::handle given) {
    const ptrdiff_t size = index_in(given);
    if (size < 0) throw nb::value_error("a size is negative");
    axes.push_back({static_cast<size_t>(size), 0});
  };
  if (PyIndex_Check(shape.ptr()) && !PySequence_Check(shape.ptr()))
    add(shape);
  else
    for (const nb::handle size : shape) add(size);
  auto stride = static_cast<ptrdiff_t>(item_bytes);
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
    if (__builtin_mul_overflow(axis->stride = stride, std::max<size_t>(axis->size, 1), &stride))
      throw Error(RILL_ERROR_OUT_OF_MEMORY, "no memory has room for that shape");
}

size_t PySpan::size() const {
  size_t count = 1;
  for (const rill_axis& axis : axes) count *= axis.size;
  return count;
}

bool PySpan::is_dense() const {
  size_t inner = item_bytes;
  for (auto axis = axes.rbegin(); axis != axes.rend(); inner *= axis++->size)
    if (axis->size > 1 && axis->stride != static_cast<ptrdiff_t>(inner)) return size() == 0;
  return true;
}

rill_span PySpan::handle(size_t bytes, rill_stream* stream) const {
  if (storage->is_released)
    throw Error(RILL_ERROR_INVALID_HANDLE,
                "the scratch was released at the end of its `with` block");
  if (rill_span whole{}; storage->scratch.value)
    call(rill_scratch_span, storage->scratch.value.handle(), stream, &whole);
  return unchecked_handle(bytes);
}

// rill finds out for itself where other libraries' memory is, and how far it goes.
rill_span PySpan::unchecked_handle(size_t bytes) const {
  const MemoryKind kind = storage->context ? storage->kind : MemoryKind::unknown;
  return {data, bytes, static_cast<rill_memory_kind>(kind), storage->context.handle()};
}

void PySpan::declare_use(const PyStream& user) const {
  const rill_span span = handle(size() == 0 ? 0 : 1);
  if (const Scratch& scratch = storage->scratch.value)
    unlocked([&] { scratch.use_on(user.value); });
  else
    call(rill_stream_use, user.value.handle(), &span);
}

SpanClass bind_spans(nb::module_& module) {
  static const PyType_Slot kSlots[] = {{Py_bf_getbuffer, reinterpret_cast<void*>(get_buffer)}, {}};
  SpanClass span(module, "Span", nb::type_slots(kSlots),
                 "An array in any memory: a buffer, scratch, a view of one, or another library's "
                 "array, which it keeps.");
  span.def_prop_ro(
          "address",
          [](const PySpan& self) { return reinterpret_cast<uintptr_t>(self.handle(0).data); },
          "Of the first element, as for ctypes.")
      .def_prop_ro(
          "shape", [](const PySpan& self) { return of_each_axis(self, &rill_axis::size); },
          nb::sig("def shape(self) -> tuple[int, ...]"), "The size of each axis.")
      .def_prop_ro(
          "strides", [](const PySpan& self) { return of_each_axis(self, &rill_axis::stride); },
          nb::sig("def strides(self) -> tuple[int, ...]"), "In bytes.")
      .def_prop_ro(
          "dtype", [](const PySpan& self) { return self.dtype; },
          nb::sig("def dtype(self) -> numpy.dtype[typing.Any]"), "The elements' type.")
      .def_prop_ro(
          "ndim", [](const PySpan& self) { return self.axes.size(); }, "The number of axes.")
      .def_prop_ro("size", &PySpan::size, "The number of elements.")
      .def_prop_ro("nbytes", &PySpan::bytes, "The bytes of all elements.")
      .def_prop_ro(
          "kind", [](const PySpan& self) { return self.storage->kind; }, "Where it is.")
      .def_ro("is_read_only", &PySpan::is_read_only,
              "Whether it is another library's array that must not be written.")
      .def("__len__",
           [](const PySpan& self) {
             if (self.axes.empty()) throw nb::type_error("a span with no axis has no length");
             return self.axes[0].size;
           })
      .def("__getitem__", slice, "index"_a.none(),
           "A view, by numbers, slices, `...` and None. It copies nothing.")
      .def(
          "__setitem__",
          [](const PySpan& self, const IndexObject& index, nb::handle value) {
            helper("rill._blocking", "assign")(slice(self, index), value);
          },
          "index"_a.none(), "value"_a,
          "Writes a number or an array after the work so far on this memory, and waits for that.")
      .def(
          "to_numpy", [](nb::handle self) { return helper("rill._blocking", "to_numpy")(self); },
          nb::sig("def to_numpy(self) -> numpy.typing.NDArray[typing.Any]"),
          "A copy on the host, after the work so far on this memory.")
      .def("reshape", reshape, nb::sig("def reshape(self, *shape: rill._types.Shape) -> Span"),
           "A view with another shape, in which one size may be -1.")
      .def("view", view_as, "dtype"_a, "A view of the same bytes as another type.")
      .def(
          "use_on",
          [](const PySpan& self, StreamObject user) {
            self.declare_use(*user.p);
            self.storage->note_stream(user.h);
            if (GraphUses* graph = OpenCapture::of(*user.p)) graph->add(self.storage);
          },
          "stream"_a,
          "Declares work that gets only the address: the stream follows the allocation, and the "
          "next reuse follows the stream.");
  return span;
}

}  // namespace rill::python
