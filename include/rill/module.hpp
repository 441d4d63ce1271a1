/// @file
/// Modules, kernels and the shape of a launch.
#pragma once

#include <array>
#include <rill/memory.hpp>
#include <type_traits>
#include <utility>

namespace rill {

/// A size in up to three dimensions.
struct Dim3 {
  /// Throws for a size that is negative or beyond 32 bits. @local
  template <class X = int, class Y = int, class Z = int,
            class = std::enable_if_t<std::is_integral_v<X> && std::is_integral_v<Y> &&
                                     std::is_integral_v<Z>>>
  Dim3(X along_x = 1, Y along_y = 1, Z along_z = 1)
      : x(narrow(along_x)), y(narrow(along_y)), z(narrow(along_z)) {}
  /// From the vendors' `dim3`. @local
  template <class Vendor, class = std::enable_if_t<std::is_integral_v<decltype(Vendor::z)>>>
  Dim3(const Vendor& other) : Dim3(other.x, other.y, other.z) {}

  uint32_t x;  ///< the dimension that varies fastest
  uint32_t y;  ///< 1 if there is no second one
  uint32_t z;  ///< 1 if there is no third

 private:
  template <class Integer>
  static uint32_t narrow(Integer size) {
    if (static_cast<uint64_t>(size) > UINT32_MAX)
      throw Error(RILL_ERROR_OUT_OF_RANGE,
                  "launch: " + std::to_string(size) + " is not a grid or block size");
    return static_cast<uint32_t>(size);
  }
};

/// The size of a launch.
struct LaunchShape {
  Dim3 grid;                  ///< in blocks
  Dim3 block;                 ///< in threads
  uint32_t shared_bytes = 0;  ///< of dynamic shared memory, for each block

  /// The C API's shape. @local
  rill_launch_shape handle() const noexcept {
    return {sizeof(rill_launch_shape),
            {grid.x, grid.y, grid.z},
            {block.x, block.y, block.z},
            shared_bytes};
  }
};

/// A shape, and how its blocks are scheduled. `{blocks, threads}` gives the usual way.
struct LaunchConfig {
  /// The usual way. @local
  LaunchConfig(const LaunchShape& given) : shape(given) {}
  /// Throws for an amount of shared memory that is negative or beyond 32 bits. @local
  template <class Bytes = int, class = std::enable_if_t<std::is_integral_v<Bytes>>>
  LaunchConfig(Dim3 grid, Dim3 block, Bytes shared_bytes = 0)
      : shape{grid, block, Dim3(shared_bytes).x} {}

  LaunchShape shape;          ///< the size of the launch
  bool cooperative = false;   ///< whether all blocks run at once
  Dim3 cluster;               ///< in blocks
  bool programmatic = false;  ///< whether the kernel itself waits for the one before it
};

/// All blocks run at once, so they may wait for each other. Kernel::occupancy says how many fit.
/// @local
inline LaunchConfig cooperative(LaunchConfig config) {
  config.cooperative = true;
  return config;
}

/// The blocks run in clusters of this size, which must divide the grid. @local
inline LaunchConfig clustered(LaunchConfig config, Dim3 blocks) {
  config.cluster = blocks;
  return config;
}

/// The launch may overlap the end of the kernel before it. Each of the kernel's threads has to call
/// wait_for_previous_kernel before it touches memory. @local
inline LaunchConfig programmatic(LaunchConfig config) {
  config.programmatic = true;
  return config;
}

/// Describes a kernel.
using KernelInfo = rill_kernel_info;

/// For Module::compile.
struct CompileOptions {
  /// A header in memory.
  struct Header {
    std::string name;  ///< as the source includes it
    std::string text;  ///< its content
  };

  std::vector<std::string> flags = {};  ///< the compiler's own: "-DN=4", "-Iinclude"
  std::vector<Header> headers = {};     ///< that the source may include
  /// Kernels and variables to find later by their C++ names: "flux<double>", "&tables::weights".
  std::vector<std::string> instances = {};
  std::string name = {};       ///< of the source, in the log
  std::string* log = nullptr;  ///< gets the compiler's whole log, with its warnings
};

namespace detail {

/// How the C API calls a host kernel that takes these parameters, and the shape first if wanted.
template <bool kWantsShape, class... Parameters>
struct HostKernel {
  static_assert((std::is_trivially_copyable_v<Parameters> && ...),
                "a kernel takes trivially copyable parameters, by value");

  static void define(rill_module* module, const std::string& name, void* function) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a pointer's own size is meant
    const std::array<size_t, sizeof...(Parameters)> sizes{sizeof(Parameters)...};
    check(rill_module_define(module, name.c_str(), run, function, sizes.data(), sizes.size()));
  }

  static int run(const rill_launch_shape* shape, void* const* arguments, void* function) {
    try {
      invoke(*shape, arguments, function, std::index_sequence_for<Parameters...>{});
      return 0;
    } catch (...) {
      rethrow_if_thread_ends();
      report_exception("a host kernel");
      return 1;
    }
  }

  template <size_t... kIndex>
  static void invoke([[maybe_unused]] const rill_launch_shape& shape,
                     [[maybe_unused]] void* const* arguments, void* function,
                     std::index_sequence<kIndex...>) {
    if constexpr (kWantsShape)
      reinterpret_cast<void (*)(const LaunchShape&, Parameters...)>(function)(
          {{shape.grid[0], shape.grid[1], shape.grid[2]},
           {shape.block[0], shape.block[1], shape.block[2]},
           shape.shared_bytes},
          *static_cast<Parameters*>(arguments[kIndex])...);
    else
      reinterpret_cast<void (*)(Parameters...)>(function)(
          *static_cast<Parameters*>(arguments[kIndex])...);
  }
};

template <class... Parameters>
void define(rill_module* module, const std::string& name, void (*function)(Parameters...)) {
  HostKernel<false, Parameters...>::define(module, name, reinterpret_cast<void*>(function));
}

template <class... Parameters>
void define(rill_module* module, const std::string& name,
            void (*function)(const LaunchShape&, Parameters...)) {
  HostKernel<true, Parameters...>::define(module, name, reinterpret_cast<void*>(function));
}

}  // namespace detail

/// A kernel to launch. It keeps its module loaded. Copy it freely.
class Kernel {
 public:
  /// An empty one. @local
  Kernel() = default;

  /// A kernel for the host backend. `function` is a function, or a lambda that captures nothing,
  /// with parameters by value. It is called once per launch, and gets the shape if its first
  /// parameter is a `const LaunchShape&`. An exception from it is a device fault.
  /// @blocks No. @threads Any. @capture Legal.
  template <class Function>
  static Kernel host(Context context, Function function, const std::string& name = "host kernel");

  /// A view of a handle from the C API, whose module must outlive it. @local
  static Kernel view(rill_kernel* handle) { return Kernel({std::shared_ptr<void>(), handle}); }

  /// Its name, native handle, registers, and shared and local memory.
  /// @blocks Possibly, in the driver. @threads Any. @capture Legal.
  KernelInfo info() const { return detail::describe<KernelInfo>(rill_kernel_describe, handle()); }
  /// How many such blocks one multiprocessor runs at once.
  /// @blocks Possibly, in the driver. @threads Any. @capture Legal.
  uint32_t occupancy(uint32_t block_threads, size_t shared_bytes = 0) const {
    return detail::get<uint32_t>(rill_kernel_occupancy, handle(), block_threads, shared_bytes);
  }
  /// Sets the percentage of the L1 cache to use as shared memory, or with -1 leaves it to the
  /// driver. It is a hint, which only CUDA takes.
  /// @blocks Possibly, in the driver. @threads Any. @capture Legal.
  void set_carveout(int percent) const {
    detail::check(rill_kernel_set_carveout(handle(), percent));
  }

  /// The C API's handle. @local
  rill_kernel* handle() const noexcept { return handle_.get(); }
  /// False if it is empty. @local
  explicit operator bool() const noexcept { return handle_ != nullptr; }

 private:
  friend class Module;
  explicit Kernel(std::shared_ptr<rill_kernel> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<rill_kernel> handle_;
};

/// Loaded device code. Copies share one module.
class Module {
 public:
  /// An empty one. @local
  Module() = default;

  /// Loads PTX, a cubin, a fatbin or an hsaco. The image is copied.
  /// @blocks Possibly, in the driver. @threads Any. @capture Legal.
  static Module load(Context context, const void* image, size_t bytes) {
    return Module(detail::get<rill_module*>(rill_module_load, context.handle(), image, bytes));
  }
  /// The same from a file.
  /// @blocks Possibly, in the driver. @threads Any. @capture Legal.
  static Module load_file(Context context, const std::string& path) {
    return Module(detail::get<rill_module*>(rill_module_load_file, context.handle(), path.c_str()));
  }
  /// Compiles CUDA or HIP source for the context's device, with NVRTC or HIPRTC, unless the cache
  /// on disk has it. A mistake throws RILL_ERROR_COMPILATION with the compiler's log.
  /// @blocks While it compiles, and possibly in the driver. @threads Any. @capture Legal.
  static Module compile(Context context, const std::string& source,
                        const CompileOptions& options = {});

  /// A `__device__` or `__constant__` variable, for copies and fills. It lasts as long as the
  /// module.
  /// @blocks Possibly, in the driver. @threads Any. @capture Legal.
  template <class T>
  Span<T> variable(const std::string& name) const RILL_LIFETIME_BOUND {
    return Span<T>(detail::get<rill_span>(rill_module_variable, handle(), name.c_str()));
  }
  /// Finds a kernel by its name, and loads its code.
  /// @blocks Possibly, in the driver. @threads Any. @capture Legal.
  Kernel kernel(const std::string& name) const {
    return Kernel({handle_, detail::get<rill_kernel*>(rill_module_kernel, handle(), name.c_str())});
  }

  /// The C API's handle. @local
  rill_module* handle() const noexcept { return handle_.get(); }
  /// False if it is empty. @local
  explicit operator bool() const noexcept { return handle_ != nullptr; }

 private:
  friend class Kernel;
  explicit Module(rill_module* handle) : handle_(handle, rill_module_destroy) {}

  std::shared_ptr<rill_module> handle_;
};

inline Module Module::compile(Context context, const std::string& source,
                              const CompileOptions& options) {
  // The C API would see only the text before the first zero byte. Some zeros at the end do no harm.
  const auto check_text = [](const std::string& text, const std::string& what) {
    if (text.find_first_not_of('\0', text.find('\0')) != std::string::npos)
      throw Error(RILL_ERROR_INVALID_ARGUMENT,
                  "compile: " + what + " has zero bytes, as UTF-16 text does; save it as UTF-8");
  };
  check_text(source, "the source");
  for (const auto& header : options.headers) check_text(header.text, "header " + header.name);
  std::vector<const char*> flags(options.flags.size()), instances(options.instances.size());
  std::vector<rill_header> headers(options.headers.size());
  for (size_t i = 0; i < flags.size(); ++i) flags[i] = options.flags[i].c_str();
  for (size_t i = 0; i < instances.size(); ++i) instances[i] = options.instances[i].c_str();
  for (size_t i = 0; i < headers.size(); ++i)
    headers[i] = {options.headers[i].name.c_str(), options.headers[i].text.c_str()};
  const auto keep_log = [](const char* text, void* log) {
    if (log) *static_cast<std::string*>(log) = text;
  };
  keep_log("", options.log);
  const rill_compile_options given{
      sizeof given,   options.name.c_str(), flags.data(),     flags.size(), headers.data(),
      headers.size(), instances.data(),     instances.size(), keep_log,     options.log};
  return Module(
      detail::get<rill_module*>(rill_module_compile, context.handle(), source.c_str(), &given));
}

template <class Function>
Kernel Kernel::host(Context context, Function function, const std::string& name) {
  const Module holder(detail::get<rill_module*>(rill_module_create, context.handle()));
  detail::define(holder.handle(), name, +function);
  return holder.kernel(name);
}

}  // namespace rill
