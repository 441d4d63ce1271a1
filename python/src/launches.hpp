// Kernels, their arguments and their launches.
#pragma once

#include "objects.hpp"

namespace rill::python {

/// What is known of one parameter of a kernel.
struct Parameter {
  char letter = 0;   // of the struct module, or 0 if only the size may be known
  size_t bytes = 0;  // or 0 if that is not known either
  /// For a pointer to numbers: NumPy's letter for their kind, with `i` for `u` too, and their size.
  char element_kind = 0;
  size_t element_bytes = 0;
  std::string spelling;  // in the source
};

struct PyKernel : Held<Kernel> {
  /// `types` is the program's string, and `signature` the compiler's text. Either may be None.
  PyKernel(Kernel&& kernel, Context context, nb::handle types, nb::handle signature);
  ~PyKernel() { reset(); }
  PyKernel(PyKernel&&) = default;

  Context context;
  bool reaches_ordinary_memory;
  int ordinal;  // of its GPU, or -1
  std::string name;
  std::optional<std::vector<Parameter>> parameters;
  /// For a host kernel: its function, and its module. Each launch keeps the kernel.
  nb::object body;
};

using KernelClass = nb::class_<PyKernel>;

/// Lets a launch that is made at once take PyTorch's and CuPy's arrays with no Span, and ask each
/// library for its current stream only once.
struct Shortcut {
  nb::object library, peers;
};

/// One argument of a kernel, as the driver takes it.
struct Argument {
  void assign(const PyKernel& kernel, size_t index, nb::handle given, nb::handle stream,
              Shortcut* shortcut = nullptr);
  void* value() { return large.empty() ? small : large.data(); }

  alignas(8) char small[8];
  std::string large;
  size_t bytes = 0;
  nb::object span;  // if it is memory
  /// In place of that, by the shortcut.
  nb::handle array;
  nb::object peers;
};

/// Fails unless the kernel may have an argument with that index.
void check_index(const PyKernel& kernel, size_t index);
LaunchShape shape_of(nb::handle grid, nb::handle block, uint32_t shared_bytes);
void bind_launches(nb::module_& module, KernelClass& kernel, StreamClass& stream);

}  // namespace rill::python
