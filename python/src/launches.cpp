#include "launches.hpp"

#include <cmath>
#include <cstring>
#include <rill/check.hpp>

#include "work.hpp"

namespace rill::python {
namespace {

[[noreturn]] void refuse(nb::handle kind, const PyKernel& kernel, size_t index,
                         const std::string& problem) {
  PyErr_Format(kind.ptr(), "argument %zu of kernel '%s' %s", index + 1, kernel.name.c_str(),
               problem.c_str());
  throw nb::python_error();
}

/// `letter` is 0 if only the size is known, and then either signedness will do.
void store_integer(Argument& argument, const PyKernel& kernel, size_t index, nb::handle given,
                   char letter) {
  if (!PyIndex_Check(given.ptr()) || argument.bytes > 8)
    refuse(PyExc_TypeError, kernel, index,
           std::string("is not of the type ") + nb::inst_name(given).c_str());
  const nb::object number = nb::steal(PyNumber_Index(given.ptr()));
  if (!number) throw nb::python_error();
  int overflow = 0;
  __int128 value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow > 0) {
    value = PyLong_AsUnsignedLongLong(number.ptr());
    overflow = PyErr_Occurred() != nullptr;
    PyErr_Clear();
  }
  const __int128 half = __int128{1} << (8 * argument.bytes - 1);
  const bool is_signed = std::islower(letter) != 0, is_unsigned = letter != 0 && !is_signed;
  if (overflow != 0 || value < (is_unsigned ? 0 : -half) || value >= (is_signed ? half : 2 * half))
    refuse(PyExc_OverflowError, kernel, index,
           "has " + std::to_string(argument.bytes) + " bytes, in which " + nb::str(number).c_str() +
               " does not fit");
  std::memcpy(argument.small, &value, sizeof argument.small);
}

void store_real(Argument& argument, const PyKernel& kernel, size_t index, nb::handle given) {
  const double value = PyFloat_AsDouble(given.ptr());
  const bool is_real = !PyErr_Occurred();
  PyErr_Clear();
  if (!is_real || (argument.bytes != 4 && argument.bytes != 8))
    refuse(PyExc_TypeError, kernel, index,
           std::string("is not of the type ") + nb::inst_name(given).c_str());
  const auto narrow = static_cast<float>(value);
  if (argument.bytes == 4 && std::isinf(narrow) && !std::isinf(value))
    refuse(PyExc_OverflowError, kernel, index, "is a float, in which the value does not fit");
  argument.bytes == 4 ? std::memcpy(argument.small, &narrow, 4)
                      : std::memcpy(argument.small, &value, 8);
}

/// A NumPy scalar, a ctypes value or `bytes`. False for anything else.
bool try_store_bytes(Argument& argument, nb::handle given) {
  Py_buffer view;
  if (!PyObject_CheckBuffer(given.ptr()) ||
      PyObject_GetBuffer(given.ptr(), &view, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return false;
  }
  const bool is_value = view.ndim == 0 || nb::isinstance<nb::bytes>(given);
  if (is_value) {
    argument.large.assign(static_cast<const char*>(view.buf), view.len);
    argument.bytes = view.len;
  }
  PyBuffer_Release(&view);
  return is_value;
}

/// A complex array passes for pairs of reals. Records, and scratch's plain bytes, pass for
/// anything.
bool fits(const PySpan& span, const Parameter& parameter) {
  const char kind = span.item_kind;
  if (parameter.element_kind == 0 || kind == 'V' ||
      (span.storage && span.storage->scratch.value && span.item_bytes == 1))
    return true;
  if (kind == 'c')
    return parameter.element_kind == 'f' && 2 * parameter.element_bytes == span.item_bytes;
  return parameter.element_kind == (kind == 'u' || kind == 'b' ? 'i' : kind) &&
         parameter.element_bytes == span.item_bytes;
}

/// False for an array that needs a Span, if only for the error.
bool try_store_by_shortcut(Argument& argument, const PyKernel& kernel, size_t index,
                           nb::handle given, nb::handle stream, Shortcut& shortcut) {
  const nb::object library = library_of(given);
  if (library.is_none() || kernel.ordinal < 0) return false;
  const auto calls = nb::borrow<nb::tuple>(library);
  const auto found = nb::borrow<nb::tuple>(calls[0](given));
  PySpan element;
  element.set_type(found[2]);
  if (nb::cast<int>(found[1]) != kernel.ordinal || !nb::cast<bool>(found[3]) ||
      (kernel.parameters && !fits(element, (*kernel.parameters)[index])))
    return false;
  if (!library.is(shortcut.library)) shortcut = {library, calls[1](stream, found[1])};
  argument.array = given;
  argument.peers = shortcut.peers;
  const auto address = nb::cast<uintptr_t>(found[0]);
  std::memcpy(argument.small, &address, argument.bytes = sizeof address);
  return true;
}

void store_address(Argument& argument, const PyKernel& kernel, size_t index, nb::handle given,
                   nb::handle stream) {
  argument.span = as_span(given, stream);
  const PySpan& span = span_in(argument.span);
  if (!span.is_dense())
    refuse(PyExc_ValueError, kernel, index,
           "has gaps or is transposed, which a kernel cannot know from an address; copy it, or "
           "pass its address and strides");
  if (kernel.parameters && !fits(span, (*kernel.parameters)[index]))
    refuse(PyExc_TypeError, kernel, index,
           "is a " + (*kernel.parameters)[index].spelling + ", and the array holds " +
               nb::str(span.dtype).c_str() + "; to pass its bytes, give a view of the right type");
  if (span.storage->kind == MemoryKind::ordinary && span.size() > 0 &&
      !kernel.reaches_ordinary_memory)
    refuse(PyExc_TypeError, kernel, index,
           "is pageable memory, which the device cannot reach; copy it to a Buffer");
  const void* address = span.handle(0).data;
  std::memcpy(argument.small, &address, argument.bytes = sizeof address);
}

/// A number whose type is not known could be stored as an integer or as a real. Only for a 0, and
/// for a single byte, does that make no difference.
void store_untyped(Argument& argument, const PyKernel& kernel, size_t index, nb::handle given) {
  const bool is_integer = PyLong_Check(given.ptr());
  const bool is_zero =
      !PyObject_IsTrue(given.ptr()) && (is_integer || !std::signbit(PyFloat_AsDouble(given.ptr())));
  if (argument.bytes == 0 || argument.bytes > 8 ||
      !(is_zero || (is_integer && argument.bytes == 1)))
    refuse(PyExc_TypeError, kernel, index,
           "is a Python number, and rill does not know how the kernel would read it; give the "
           "kernel its types, or pass a NumPy scalar");
  store_integer(argument, kernel, index, is_zero ? nb::int_(0) : given, 0);
}

Dim3 dim3_of(nb::handle given) {
  if (PyLong_Check(given.ptr())) return nb::cast<int64_t>(given);
  std::vector<int64_t> sizes(1);
  if (!(nb::try_cast(given, sizes[0]) || nb::try_cast(given, sizes)) || sizes.empty() ||
      sizes.size() > 3)
    throw nb::type_error("a grid or a block is a whole number, or up to three");
  sizes.resize(3, 1);
  return {sizes[0], sizes[1], sizes[2]};
}

/// A launch with its arguments converted.
class Launch {
 public:
  /// `stream` is the one for which other libraries' arrays are imported.
  Launch(nb::handle kernel, LaunchConfig shape, const nb::args& values, nb::handle stream,
         Shortcut* shortcut = nullptr)
      : kernel_object(nb::borrow(kernel)), config(shape), arguments_(values.size()) {
    const auto& parameters = this->kernel().parameters;
    if (parameters && parameters->size() != values.size())
      throw nb::type_error(nb::str("kernel '{}' takes {} arguments, not {}")
                               .format(this->kernel().name, parameters->size(), values.size())
                               .c_str());
    for (size_t i = 0; i < values.size(); ++i)
      arguments_[i].assign(this->kernel(), i, values[i], stream, shortcut);
  }

  const PyKernel& kernel() const { return *nb::inst_ptr<PyKernel>(kernel_object); }

  void set_argument(size_t index, nb::handle value, nb::handle stream) {
    if (index >= arguments_.size()) throw nb::index_error("the launch has no such argument");
    Argument argument;
    argument.assign(kernel(), index, value, stream);
    arguments_[index] = std::move(argument);
  }

  void submit(StreamObject stream) {
    const size_t count = arguments_.size();
    rill_stream* const handle = stream.p->value.handle();
    std::vector<void*> values(count);
    std::vector<size_t> sizes(count);
    std::vector<rill_span> memory(count);
    Work work(stream.h);
    for (size_t i = 0; i < count; ++i) {
      Argument& argument = arguments_[i];
      values[i] = argument.value();
      sizes[i] = argument.bytes;
      if (argument.array) work.add(argument.array, argument.peers);
      if (!argument.span) continue;
      const PySpan& span = span_in(argument.span);
      memory[i] = span.handle(span.bytes(), handle);
      if (span.storage->kind == MemoryKind::ordinary) memory[i].kind = RILL_MEMORY_ORDINARY;
      work.add(argument.span);
    }
    work.run([&] {
      detail::launch(handle, kernel().value.handle(), config, memory.data(), values.data(),
                     sizes.data(), count);
    });
    if (kernel().body) keep_alive(*stream.p, kernel_object);
    stream.p->last_kernel = kernel().body ? nb::weakref(kernel_object) : kernel_object;
  }

  nb::object kernel_object;
  LaunchConfig config;

 private:
  std::vector<Argument> arguments_;
};

/// A launch is replaced, and never changed, since another thread may be submitting it.
struct PyBoundLaunch {
  template <class Change>
  void change(Change function) {
    if (launch.use_count() > 1) launch = std::make_shared<Launch>(*launch);
    function(*launch);
  }

  /// A host kernel's function may hold the launch.
  nb::handle kernel() const { return launch->kernel_object; }

  std::shared_ptr<Launch> launch;
  nb::object null_stream;
};

LaunchConfig config_of(nb::handle grid, nb::handle block, uint32_t shared_bytes, bool cooperative,
                       nb::handle cluster) {
  LaunchConfig config = shape_of(grid, block, shared_bytes);
  config.cooperative = cooperative;
  if (!cluster.is_none()) config.cluster = dim3_of(cluster);
  return config;
}

}  // namespace

void Argument::assign(const PyKernel& kernel, size_t index, nb::handle given, nb::handle stream,
                      Shortcut* shortcut) {
  const char letter = kernel.parameters ? kernel.parameters->at(index).letter : '\0';
  const size_t wanted = bytes = kernel.parameters ? (*kernel.parameters)[index].bytes : 0;
  const bool is_number = PyLong_Check(given.ptr()) || PyFloat_CheckExact(given.ptr());
  if (letter == 'f' || letter == 'd') {
    store_real(*this, kernel, index, given);
  } else if (letter != '\0' && (letter != 'P' || is_number)) {
    store_integer(*this, kernel, index, given, letter);
  } else if (is_number) {
    store_untyped(*this, kernel, index, given);
  } else if (given.is_none()) {
    std::memset(small, 0, bytes = sizeof(void*));
  } else if (nb::isinstance<PySpan>(given)) {
    store_address(*this, kernel, index, given, stream);
  } else if (!shortcut || !try_store_by_shortcut(*this, kernel, index, given, stream, *shortcut)) {
    if (nb::hasattr(given, "__dlpack__") || !try_store_bytes(*this, given))
      store_address(*this, kernel, index, given, stream);
  }
  if (wanted != 0 && bytes != wanted)
    refuse(PyExc_TypeError, kernel, index,
           "has " + std::to_string(wanted) + " bytes, and the " + nb::inst_name(given).c_str() +
               " gives " + std::to_string(bytes));
}

void check_index(const PyKernel& kernel, size_t index) {
  if (kernel.parameters && index >= kernel.parameters->size())
    throw nb::index_error(nb::str("kernel '{}' has {} arguments")
                              .format(kernel.name, kernel.parameters->size())
                              .c_str());
}

LaunchShape shape_of(nb::handle grid, nb::handle block, uint32_t shared_bytes) {
  return {dim3_of(grid), dim3_of(block), shared_bytes};
}

#define RILL_LAUNCH_PARAMETERS                                                            \
  "grid: rill._types.Shape, block: rill._types.Shape, *arguments: rill._types.Argument, " \
  "shared_bytes: int = 0, cooperative: bool = False, cluster: rill._types.Shape | None = None"

void bind_launches(nb::module_& module, KernelClass& kernel, StreamClass& stream) {
  using KernelObject = nb::pointer_and_handle<PyKernel>;
  nb::class_<PyBoundLaunch>(module, "BoundLaunch",
                            "A kernel with its shape and arguments, which it keeps.",
                            holding<PyBoundLaunch, &PyBoundLaunch::kernel>())
      .def(
          "launch",
          [](const PyBoundLaunch& self, StreamObject on) {
            std::shared_ptr(self.launch)->submit(on);
          },
          "stream"_a, "Launches it.")
      .def(
          "set_argument",
          [](PyBoundLaunch& self, size_t index, const ArgumentObject& value) {
            self.change(
                [&](Launch& launch) { launch.set_argument(index, value, self.null_stream); });
          },
          "index"_a, "value"_a.none(), "Changes an argument, counted from 0, for later launches.")
      .def(
          "set_shape",
          [](PyBoundLaunch& self, const ShapeObject& grid, const ShapeObject& block,
             uint32_t bytes) {
            self.change(
                [&](Launch& launch) { launch.config.shape = shape_of(grid, block, bytes); });
          },
          "grid"_a, "block"_a, "shared_bytes"_a = 0, "Changes the shape likewise.")
      .def_prop_ro(
          "kernel", [](const PyBoundLaunch& self) { return self.launch->kernel_object; },
          nb::sig("def kernel(self) -> Kernel"), "What it launches.");
  kernel.def(
      "bind",
      [](KernelObject self, nb::handle grid, nb::handle block, const nb::args& values,
         uint32_t shared_bytes, bool cooperative, nb::handle cluster) {
        const nb::object null = null_stream(self.p->context);
        const LaunchConfig config = config_of(grid, block, shared_bytes, cooperative, cluster);
        return PyBoundLaunch{std::make_shared<Launch>(self.h, config, values, null), null};
      },
      "grid"_a, "block"_a, "arguments"_a, "shared_bytes"_a = 0, "cooperative"_a = false,
      "cluster"_a = nb::none(),
      nb::sig("def bind(self, " RILL_LAUNCH_PARAMETERS ") -> BoundLaunch"),
      "Converts and checks the arguments once, for a launch that is made many times.");
  stream.def(
      "launch",
      [](StreamObject self, KernelObject given, nb::handle grid, nb::handle block,
         const nb::args& values, uint32_t shared_bytes, bool cooperative, nb::handle cluster) {
        Shortcut shortcut;
        const bool needs_spans = !self.p->orders_shared_memory || is_checking();
        Launch(given.h, config_of(grid, block, shared_bytes, cooperative, cluster), values, self.h,
               needs_spans ? nullptr : &shortcut)
            .submit(self);
      },
      "kernel"_a, "grid"_a, "block"_a, "arguments"_a, "shared_bytes"_a = 0, "cooperative"_a = false,
      "cluster"_a = nb::none(),
      nb::sig("def launch(self, kernel: Kernel, " RILL_LAUNCH_PARAMETERS ") -> None"),
      "Launches a kernel. An array becomes its address.");
}

#undef RILL_LAUNCH_PARAMETERS

}  // namespace rill::python
