// The objects that more than one file of the binding uses. Each is touched only with the GIL.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <thread>

#include "calls.hpp"

namespace rill::python {

// ---- Any object, which the stubs name as rill/_types.py does

inline bool is_anything(PyObject*) { return true; }

#define RILL_NAMED_OBJECT(Class, name)                  \
  struct Class : nb::object {                           \
    NB_OBJECT_DEFAULT(Class, object, name, is_anything) \
  }
RILL_NAMED_OBJECT(ArrayObject, "rill._types.Array");
RILL_NAMED_OBJECT(ShapeObject, "rill._types.Shape");
RILL_NAMED_OBJECT(TypeObject, "numpy.typing.DTypeLike");
RILL_NAMED_OBJECT(IndexObject, "rill._types.Index");
RILL_NAMED_OBJECT(ArgumentObject, "rill._types.Argument");
#undef RILL_NAMED_OBJECT

// ---- Streams

struct PyStream : Held<Stream> {
  /// For another library's stream that rill orders shared memory with: how long it may be used.
  enum class Life { kForGood, kWithLender, kOneOperation };

  explicit PyStream(Stream&& stream, nb::object lender = {})
      : Held(std::move(stream)), context(value.context()), lender(std::move(lender)) {}
  ~PyStream() { reset(); }
  PyStream(PyStream&&) = default;

  Context context;
  nb::object lender;                // of a borrowed stream
  std::optional<uintptr_t> native;  // of a borrowed stream, and 0 for the null stream
  Life life = Life::kForGood;
  bool orders_shared_memory = true;
  nb::object
      last_kernel;  // or a weak reference to a host kernel, whose function may hold the stream
  bool has_launched_graphs = false, is_per_thread = false;
  Py_ssize_t notes = 0;  // how many of its references are in a Storage's `streams`

  /// Other libraries' arrays that the stream keeps. See `limit_kept`.
  struct {
    size_t bytes = 0, count = 0;
    std::array<const void*, 8> latest{};
    Held<Event> earlier;
  } kept;
};

using StreamClass = nb::class_<PyStream>;
/// An argument that must be a Stream, where its Python object is needed too.
using StreamObject = nb::pointer_and_handle<PyStream>;
inline PyStream& stream_in(nb::handle object) { return *nb::inst_ptr<PyStream>(object); }

// ---- Memory

/// What a buffer and its slices share.
struct Storage {
  ~Storage() {
    for (const nb::object& stream : streams) --stream_in(stream).notes;
  }
  /// Notes that the stream has work on it, which an export has to follow.
  void note_stream(nb::handle stream);
  void add_peer(nb::handle stream);

  /// The streams on which other libraries may use it. They outlast the memory's release.
  std::vector<nb::object> peers;
  std::vector<nb::object> streams;
  /// Only its own thread can wait for a per-thread stream. `thread` is none if several had work.
  struct {
    Context context;
    std::thread::id thread;
  } per_thread_work;
  Held<Buffer<char>> buffer;
  Held<Scratch> scratch;
  nb::object owner;  // of memory that is not the pool's
  Context context;   // empty if that memory is not rill's
  MemoryKind kind = MemoryKind::unknown;
  /// Its owner reuses it only in the order of one of the peers.
  bool is_reused_in_order = false;
  /// The program has a Span of this array of another library, and may read through that.
  bool is_imported_once = false;
  bool is_exported = false, is_released = false;
};

/// An array of any layout.
struct PySpan {
  void set_type(nb::handle type);
  /// Gives it that shape and type, in C's order.
  void lay_out(nb::handle shape, nb::handle type);
  size_t size() const;
  size_t bytes() const { return size() * item_bytes; }
  /// Whether it has no gaps, and its axes are in C's order.
  bool is_dense() const;
  /// From the first element on, for work on that stream. It fails for scratch that the stream
  /// cannot use.
  rill_span handle(size_t bytes, rill_stream* stream = nullptr) const;
  rill_span unchecked_handle(size_t bytes) const;
  rill_array array(rill_stream* stream) const {
    return {handle(item_bytes, stream), axes.data(), axes.size()};
  }
  /// For work that gets only the address.
  void declare_use(const PyStream& user) const;

  std::shared_ptr<Storage> storage;
  char* data = nullptr;
  std::vector<rill_axis> axes;
  nb::object dtype;
  size_t item_bytes = 1;
  char item_kind = 'V';  // NumPy's letter
  bool is_read_only = false;
};

using SpanClass = nb::class_<PySpan>;
/// The `Library` of _libraries.py whose array it is, or None.
nb::object library_of(nb::handle array);
/// The one Stream object that stands for the context's null stream among peers.
inline nb::object null_stream(Context context) {
  return helper("rill._libraries", "null_stream")(context);
}
/// The object itself if it is a Span, and else a Span of it, for work on the stream.
nb::object as_span(nb::handle object, nb::handle stream);
/// Device memory of rill's that `owner` keeps, with one axis.
PySpan flat_span(Context context, Span<char> bytes, nb::handle type, nb::handle owner);
inline PySpan& span_in(nb::handle object) { return *nb::inst_ptr<PySpan>(object); }

/// A `with` block.
struct Scope {
  std::function<nb::object()> enter;
  std::function<void(bool has_failed)> exit;
};

/// The slots with which Python's collector sees the objects that `kMembers` hold.
template <class Class, auto... kMembers>
nb::type_slots holding() {
  static const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (!nb::inst_ready(self)) return 0;
    for (PyObject* held : {std::invoke(kMembers, nb::inst_ptr<Class>(self)).ptr()...})
      Py_VISIT(held);
    return 0;
  };
  static const PyType_Slot kSlots[] = {{Py_tp_traverse, reinterpret_cast<void*>(traverse)}, {}};
  return nb::type_slots(kSlots);
}

void bind_context(nb::module_& module);
StreamClass bind_streams(nb::module_& module);
SpanClass bind_spans(nb::module_& module);
void bind_exchange(nb::module_& module, SpanClass& span, StreamClass& stream);
void bind_memory(nb::module_& module, StreamClass& stream);
void bind_copies(StreamClass& stream);
void bind_kernels(nb::module_& module, StreamClass& stream);
void bind_graphs(nb::module_& module, StreamClass& stream);

}  // namespace rill::python
