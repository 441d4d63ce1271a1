// Modules and kernels.
#include <cxxabi.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>

#include "launches.hpp"

namespace rill::python {
namespace {

/// None if the symbol is not C++'s.
nb::object demangled(const char* symbol) {
  const bool is_mangled = std::string_view(symbol).starts_with("_Z");
  const std::unique_ptr<char, void (*)(void*)> text(
      is_mangled ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr) : nullptr, std::free);
  return text ? nb::str(text.get()) : nb::none();
}

/// A *probe* is an empty kernel whose symbol spells another kernel's type. See _signatures.py.
struct Source {
  /// Nothing if the compiler refuses the probes.
  std::optional<Module> compile_with_probes(Context context, nb::handle kernels,
                                            std::string& log) const {
    const auto [added, probes] = nb::cast<std::pair<std::string, std::vector<std::string>>>(
        helper("rill._signatures", "probes_for")(kernels));
    CompileOptions probing = options;
    probing.instances.insert(probing.instances.end(), probes.begin(), probes.end());
    probing.log = &log;
    const std::string with_probes = text + added;
    try {
      return unlocked([&] { return Module::compile(context, with_probes, probing); });
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  std::string text;
  CompileOptions options;
};

nb::object probed_signature(const Module& module, const std::string& kernel) {
  const auto probe = nb::cast<std::string>(helper("rill._signatures", "probe_of")(kernel));
  const nb::object text =
      demangled(detail::get<const char*>(rill_module_symbol, module.handle(), probe.c_str()));
  return helper("rill._signatures", "without_probe")(text);
}

struct PyModule : Held<Module> {
  PyModule(Module&& module, Context context) : Held(std::move(module)), context(context) {}

  /// The kernel's type as text, or None.
  nb::object signature_of(const std::string& kernel) const {
    if (nb::object own = demangled(kernel.c_str()); !own.is_none() || !source) return own;
    if (nb::object probed = probed_signature(value, kernel); !probed.is_none()) return probed;
    // Its name is not in the source's own text, since a macro or a header makes the kernel.
    std::string ignored;
    Held<Module> second(
        source->compile_with_probes(context, nb::make_tuple(kernel), ignored).value_or(Module()));
    return second.value ? probed_signature(second.value, kernel) : nb::none();
  }

  Context context;
  std::string log;
  std::optional<Source> source;
};

PyModule compile(Context context, const std::string& text, const std::vector<std::string>& flags,
                 const std::map<std::string, std::string>& headers,
                 const std::vector<std::string>& instances, const std::string& name) {
  Source source{text, {.flags = flags, .instances = instances, .name = name}};
  for (const auto& [file, header] : headers) source.options.headers.push_back({file, header});
  std::string log;
  const nb::object kernels = helper("rill._signatures", "likely_kernels")(text, instances);
  std::optional<Module> module;
  if (nb::len(kernels) > 0) module = source.compile_with_probes(context, kernels, log);
  if (!module) {
    CompileOptions plain = source.options;
    plain.log = &log;
    module = unlocked([&] { return Module::compile(context, text, plain); });
  }
  PyModule made(std::move(*module), context);
  made.log = std::move(log);
  made.source = std::move(source);
  return made;
}

/// Its function is borrowed from the kernel's `body`.
struct HostKernel {
  static int run(const rill_launch_shape*, void* const* values, void* self) {
    const WithGil gil;
    if (!gil) return 0;
    const HostKernel& kernel = *static_cast<HostKernel*>(self);
    try {
      nb::list arguments;
      const nb::object unpack = helper("struct", "unpack");
      for (const Parameter& parameter : kernel.parameters)
        arguments.append(unpack(parameter.letter, nb::bytes(*values++, parameter.bytes))[0]);
      call_back(kernel.function, nb::tuple(arguments));
      return 0;
    } catch (nb::python_error& error) {
      error.discard_as_unraisable(kernel.function);
      return 1;
    }
  }

  nb::handle function;
  std::vector<Parameter> parameters;
  Held<detail::Owned<rill_module, rill_module_destroy>> module;
};

std::optional<std::vector<Parameter>> parameters_of(const std::string& kernel, nb::handle sizes,
                                                    nb::handle types, nb::handle signature) {
  const nb::object found =
      helper("rill._signatures", "parameters")(kernel, sizes, types, signature);
  if (found.is_none()) return std::nullopt;
  std::vector<Parameter> parameters;
  for (const nb::handle each : found) {
    const auto [letter, bytes, kind, element_bytes, spelling] =
        nb::cast<std::tuple<std::string, size_t, std::string, size_t, std::string>>(each);
    parameters.push_back({letter[0], bytes, kind[0], element_bytes, spelling});
  }
  return parameters;
}

PyKernel host_kernel(Context context, const nb::callable& function, const nb::str& types,
                     const std::string& name) {
  auto* body = new HostKernel{function};
  const nb::capsule owner(body, [](void* own) noexcept { delete static_cast<HostKernel*>(own); });
  body->parameters = parameters_of(name, nb::none(), types, nb::none()).value_or(body->parameters);
  std::vector<size_t> sizes;
  for (const Parameter& parameter : body->parameters) sizes.push_back(parameter.bytes);
  rill_module* module = nullptr;
  rill_kernel* kernel = nullptr;
  call(rill_module_create, context.handle(), &module);
  body->module.value.reset(module);
  call(rill_module_define, module, name.c_str(), HostKernel::run, body, sizes.data(), sizes.size());
  call(rill_module_kernel, module, name.c_str(), &kernel);
  PyKernel made(Kernel::view(kernel), context, types, nb::none());
  made.body = nb::make_tuple(function, owner);
  return made;
}

}  // namespace

PyKernel::PyKernel(Kernel&& kernel, Context context, nb::handle types, nb::handle signature)
    : Held(std::move(kernel)), context(context) {
  const KernelInfo info = unlocked([&] { return value.info(); });
  const DeviceInfo device = context.info();
  reaches_ordinary_memory = device.reaches_ordinary_memory != 0;
  ordinal = std::string_view(device.backend) == "host" ? -1 : device.ordinal;
  name = info.name;
  std::optional<std::vector<size_t>> sizes;
  if (info.argument_bytes)
    sizes.emplace(info.argument_bytes, info.argument_bytes + info.argument_count);
  parameters = parameters_of(name, nb::cast(sizes), types, signature);
}

void bind_kernels(nb::module_& module, StreamClass& stream) {
  nb::class_<KernelInfo>(module, "KernelInfo", "What a kernel takes of a multiprocessor.")
      .def_ro("registers", &KernelInfo::registers)
      .def_ro("max_block_threads", &KernelInfo::max_block_threads)
      .def_ro("shared_bytes", &KernelInfo::shared_bytes)
      .def_ro("local_bytes", &KernelInfo::local_bytes);
  KernelClass kernel(module, "Kernel", "A kernel, which keeps its module loaded.",
                     holding<PyKernel, &PyKernel::body>(), nb::is_weak_referenceable());
  kernel
      .def_static("host", host_kernel, "context"_a, "function"_a, "types"_a,
                  "name"_a = "host kernel",
                  "A kernel for the host backend, which calls `function` once for each launch. "
                  "Memory comes as its address. What it raises is a device fault.")
      .def_ro("name", &PyKernel::name, "For errors and traces.")
      .def(
          "info", [](const PyKernel& self) { return unlocked([&] { return self.value.info(); }); },
          "Its registers and memory.")
      .def(
          "native",
          [](const PyKernel& self) {
            return reinterpret_cast<uintptr_t>(unlocked([&] { return self.value.info().native; }));
          },
          "The CUfunction or hipFunction_t.")
      .def(
          "set_carveout",
          [](const PyKernel& self, int percent) {
            unlocked([&] { self.value.set_carveout(percent); });
          },
          "percent"_a,
          "Sets how much of the L1 cache is shared memory, or with -1 leaves it to the driver.")
      .def(
          "occupancy",
          [](const PyKernel& self, uint32_t threads, size_t bytes) {
            return unlocked([&] { return self.value.occupancy(threads, bytes); });
          },
          "block_threads"_a, "shared_bytes"_a = 0,
          "How many such blocks one multiprocessor runs at once.");
  nb::class_<PyModule>(module, "Module", "Loaded code.")
      .def_static("compile", compile, "context"_a, "source"_a, nb::kw_only(),
                  "flags"_a = nb::tuple(), "headers"_a = nb::dict(), "instances"_a = nb::tuple(),
                  "name"_a = "",
                  "Compiles CUDA or HIP source for the device, unless the cache on disk has it. "
                  "`instances` are the C++ names of kernels that are not extern \"C\".")
      .def_static(
          "load",
          [](Context context, const nb::bytes& image) {
            return PyModule(unlocked([&, data = image.data(), size = image.size()] {
                              return Module::load(context, data, size);
                            }),
                            context);
          },
          "context"_a, "image"_a, "Loads PTX, a cubin, a fatbin or an hsaco.")
      .def_static(
          "load_file",
          [](Context context, const std::filesystem::path& path) {
            return PyModule(unlocked([&] { return Module::load_file(context, path); }), context);
          },
          "context"_a, "path"_a, "The same from a file.")
      .def_ro("context", &PyModule::context, nb::rv_policy::copy, "Its device's context.")
      .def_ro("log", &PyModule::log, "The compiler's warnings.")
      .def(
          "kernel",
          [](const PyModule& self, const std::string& name,
             const std::optional<std::string>& types) {
            Held<Kernel> found(unlocked([&] { return self.value.kernel(name); }));
            const nb::object signature = self.signature_of(name);
            return PyKernel(std::move(found.value), self.context, nb::cast(types), signature);
          },
          "name"_a, "types"_a = nb::none(),
          "`types` has a letter of the struct module for each parameter, as in 'PPdi'. A kernel "
          "that rill has compiled does not need it.")
      .def(
          "variable",
          [](nb::pointer_and_handle<PyModule> self, const std::string& name,
             const TypeObject& type) {
            const Span<char> bytes = unlocked([&] { return self.p->value.variable<char>(name); });
            return flat_span(self.p->context, bytes, type, self.h);
          },
          "name"_a, "dtype"_a, "A __device__ or __constant__ variable, for copies and fills.");
  bind_launches(module, kernel, stream);
}

}  // namespace rill::python
