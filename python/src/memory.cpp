// Buffers, scratch, and memory that processes share.
#include <cstring>
#include <rill/ipc.hpp>
#include <rill/managed.hpp>

#include "work.hpp"

namespace rill::python {
namespace {

struct PyBuffer : PySpan {};
struct PyScratch : PySpan {};

template <class Owner>
void make_buffer(PyBuffer* self, const Owner& owner, Context context, nb::handle shape,
                 nb::handle type, MemoryKind kind) {
  PyBuffer made;
  made.lay_out(shape, type);
  Storage& storage = *(made.storage = std::make_shared<Storage>());
  storage.buffer.value = unlocked([&] { return Buffer<char>(owner, made.bytes(), kind); });
  storage.context = context;
  storage.kind = kind;
  made.data = storage.buffer.value.data();
  new (self) PyBuffer(std::move(made));
}

PyScratch make_scratch(StreamObject stream, nb::handle shape, nb::handle type, bool pinned) {
  PyScratch made;
  made.lay_out(shape, type);
  Storage& storage = *(made.storage = std::make_shared<Storage>());
  const StreamRef owner = stream.p->value;
  const size_t bytes = made.bytes();
  storage.scratch.value =
      unlocked([&] { return pinned ? owner.pinned_scratch(bytes) : owner.scratch(bytes); });
  storage.context = stream.p->context;
  storage.kind = pinned ? MemoryKind::pinned : MemoryKind::device;
  made.data = unlocked([&] { return storage.scratch.value.data<char>(); });
  storage.note_stream(stream.h);
  return made;
}

rill_span dense_handle(const char* operation, const PySpan& span) {
  if (!span.is_dense())
    throw nb::value_error((std::string(operation) + ": the span has gaps").c_str());
  return span.handle(span.bytes());
}

void prefetch_span(StreamObject stream, const ArrayObject& array, Location to) {
  const nb::object object = as_span(array, stream.h);
  const rill_span span = dense_handle("prefetch", span_in(object));
  Work work(stream.h);
  work.add(object);
  work.run([&] {
    detail::check(
        rill_stream_prefetch(stream.p->value.handle(), &span, static_cast<rill_location>(to)));
  });
}

nb::bytes export_span(Context context, const PySpan& memory) {
  const rill_span span = dense_handle("export memory", memory);
  IpcHandle handle{};
  call(rill_export_memory, context.handle(), &span, &handle);
  return nb::bytes(&handle, sizeof handle);
}

PySpan import_span(Context context, const nb::bytes& given, const TypeObject& type) {
  using Import = Held<std::unique_ptr<ImportedMemory<char>>>;
  IpcHandle handle{};
  if (given.size() != sizeof handle)
    throw nb::value_error("those bytes are not from export_memory");
  std::memcpy(&handle, given.data(), sizeof handle);
  auto import = std::make_unique<Import>(
      unlocked([&] { return std::make_unique<ImportedMemory<char>>(context, handle); }));
  const Span<char> bytes = import->value->span();
  const nb::capsule owner(import.release(),
                          [](void* own) noexcept { delete static_cast<Import*>(own); });
  return flat_span(context, bytes, type, owner);
}

void bind_buffer(nb::module_& module) {
  nb::class_<PyBuffer, PySpan>(
      module, "Buffer",
      "Uninitialised memory from the pool. It may be dropped while work still uses it.")
      .def(
          "__init__",
          [](PyBuffer* self, StreamObject owner, const ShapeObject& shape, const TypeObject& type,
             MemoryKind kind) {
            make_buffer(self, owner.p->value, owner.p->context, shape, type, kind);
            self->storage->note_stream(owner.h);
          },
          "owner"_a, "shape"_a, "dtype"_a, "kind"_a = MemoryKind::device,
          "In a stream's order, so that its next buffer can reuse it at once.")
      .def(
          "__init__",
          [](PyBuffer* self, Context owner, const ShapeObject& shape, const TypeObject& type,
             MemoryKind kind) { make_buffer(self, owner, owner, shape, type, kind); },
          "owner"_a, "shape"_a, "dtype"_a, "kind"_a = MemoryKind::device,
          "For any stream of the context.")
      .def_static(
          "from_array",
          [](StreamObject stream, nb::handle array, MemoryKind kind) {
            return helper("rill._blocking", "from_array")(stream.h, array, kind);
          },
          "stream"_a, "array"_a, "kind"_a = MemoryKind::device,
          nb::sig(
              "def from_array(stream: Stream, array: rill._types.Array | numpy.typing.ArrayLike, "
              "kind: MemoryKind = ...) -> Buffer"),
          "A buffer on that stream, into which the array has been copied in the stream's order.");
}

}  // namespace

PySpan flat_span(Context context, Span<char> bytes, nb::handle type, nb::handle owner) {
  PySpan span{.storage = std::make_shared<Storage>(), .data = bytes.data()};
  span.lay_out(nb::int_(0), type);
  span.axes[0].size = bytes.size() / span.item_bytes;
  span.storage->owner = nb::borrow(owner);
  span.storage->context = context;
  span.storage->kind = bytes.kind();
  return span;
}

void bind_memory(nb::module_& module, StreamClass& stream) {
  bind_buffer(module);
  nb::class_<PyScratch, PySpan>(
      module, "Scratch",
      "Temporary memory that is safe under capture. A `with` block releases it at its end.")
      .def(
          "__enter__", [](nb::handle self) { return self; },
          nb::sig("def __enter__(self) -> Scratch"))
      .def("__exit__", [](const PyScratch& self, const nb::args&) {
        self.storage->is_released = true;
        if (!self.storage->is_exported) self.storage->scratch.reset();
      });
  for (const bool pinned : {false, true})
    stream.def(
        pinned ? "pinned_scratch" : "scratch",
        [pinned](StreamObject self, const ShapeObject& shape, const TypeObject& type) {
          return make_scratch(self, shape, type, pinned);
        },
        "shape"_a, "dtype"_a = "uint8",
        "Temporary memory for work on this stream. Under capture it belongs to the graph.");
  nb::enum_<Location>(module, "Location", "Where managed memory is to go.")
      .value("device", Location::device)
      .value("host", Location::host);
  stream.def("prefetch", prefetch_span, "array"_a, "to"_a = Location::device,
             "Moves managed memory in stream order, as a hint.");
  module.def("export_memory", export_span, "context"_a, "span"_a,
             "Names device memory to another process on this machine. Keep the memory until that "
             "process has dropped its span.");
  module.def(
      "import_memory", import_span, "context"_a, "handle"_a, "dtype"_a,
      "Another process's memory, with one axis. rill does not order the two processes' work.");
}

}  // namespace rill::python
