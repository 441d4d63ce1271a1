// The bandwidth of for_each, and compiling at run time.
#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <rill/kernel.hpp>

#include "bench/triad.hpp"

namespace bench {
namespace {

Sample time_triad(const Triad& arrays, const Triad::Kernel& kernel, int runs) {
  const double start = now_ns();
  for (int run = 0; run < runs; ++run) kernel(arrays);
  arrays.stream.synchronize();
  const double time = (now_ns() - start) / runs;
  return {time, {{"GB/s", 3 * sizeof(double) * Triad::kCount / time}}};
}

void add_host_triad_rows(const Target& target) {
  std::vector<Triad::Kernel> by_hand;
#ifdef _OPENMP
  by_hand.emplace_back([](const Triad& arrays) {
    double *a = arrays.a.data(), *b = arrays.b.data(), *c = arrays.c.data();
#pragma omp parallel for simd
    for (size_t i = 0; i < Triad::kCount; ++i) a[i] = b[i] + 3 * c[i];
  });
#endif
  add_triad_rows(target, by_hand, [](const Triad& arrays) {
    double *a = arrays.a.data(), *b = arrays.b.data(), *c = arrays.c.data();
    rill::for_each(
        arrays.stream, Triad::kCount, RILL_LAMBDA(size_t i) { a[i] = b[i] + 3 * c[i]; });
  });
}

/// Each number gives another source, so that no cache has it: NVRTC has one of its own.
std::string source_number(size_t number) {
  return "extern \"C\" __global__ void flux(double* f, const double* u, int n) {\n"
         "  const int i = blockIdx.x * blockDim.x + threadIdx.x;\n"
         "  if (i < n) for (int k = 0; k < 5; ++k) f[k * n + i] = sqrt(u[k * n + i]) * exp(u[i]) "
         "+ " +
         std::to_string(number) + ".0;\n}\n";
}

std::string new_source() {
  return source_number(std::chrono::system_clock::now().time_since_epoch().count());
}

/// Compiles and loads by raw calls. rill has loaded NVRTC by then.
void compile_raw(const Target& target, const std::string& source) {
  static void* const library = [] {
    void* found = nullptr;
    for (int major = 20; !found && major > 10; --major)
      found = dlopen(("libnvrtc.so." + std::to_string(major)).c_str(), RTLD_NOW | RTLD_NOLOAD);
    return found;
  }();
  const auto call = []<class... Arguments>(const char* name, Arguments... arguments) {
    check(reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...));
  };
  const std::string flag = std::string("-arch=") + target.context.properties().architecture;
  const char* const flags[] = {flag.c_str()};
  Handle program = nullptr, module = nullptr, kernel = nullptr;
  size_t bytes = 0;
  call("nvrtcCreateProgram", &program, source.c_str(), "kernel", 0, Handle{}, Handle{});
  call("nvrtcCompileProgram", program, 1, flags);
  call("nvrtcGetCUBINSize", program, &bytes);
  std::string image(bytes, '\0');
  call("nvrtcGetCUBIN", program, image.data());
  call("nvrtcDestroyProgram", &program);
  check(target.vendor->module_load(&module, image.data()));
  check(target.vendor->module_kernel(&kernel, module, "flux"));
}

[[maybe_unused]] void add_compile_rows(const Target& target) {
  Group group{"compile", "", "raw", 15};
  group.surroundings = [&target] {
    std::string folder = std::filesystem::temp_directory_path() / "rill-bench-XXXXXX";
    setenv("RILL_CACHE", mkdtemp(folder.data()), 1);
    rill::Module::compile(target.context, source_number(0));
    return std::shared_ptr<void>(nullptr, [folder](void*) { std::filesystem::remove_all(folder); });
  };
  const auto add = [&](const char* name, const std::function<std::string()>& source, bool raw) {
    group.add(name, [=, &target]() -> Sampler {
      return [=, &target, kept = std::make_shared<std::vector<rill::Kernel>>()] {
        const std::string text = source();
        const double start = now_ns();
        if (raw)
          compile_raw(target, text);
        else
          kept->push_back(rill::Module::compile(target.context, text).kernel("flux"));
        return now_ns() - start;
      };
    });
  };
  add("raw", new_source, true);
  add("rill_cold", new_source, false);
  add(
      "rill_cached", [] { return source_number(0); }, false);
  register_group(std::move(group));
}

}  // namespace

void add_triad_rows(const Target& target, const std::vector<Triad::Kernel>& by_hand,
                    const Triad::Kernel& for_each) {
  const int runs = target.is("host") ? 1 : 20;
  const auto shared = std::make_shared<std::weak_ptr<Triad>>();
  Group group{"triad", "", "by_hand", 9};
  group.surroundings = [shared, &target] {
    std::shared_ptr<Triad> arrays(new Triad{rill::Stream(target.context)}, [&target](Triad* used) {
      delete used;
      rill_context_trim(target.context.handle(), nullptr);
    });
    for (const auto* array : {&arrays->a, &arrays->b, &arrays->c})
      arrays->stream.fill_blocking(*array, 1);
    *shared = arrays;
    return arrays;
  };
  const auto add = [&](const char* name, const std::vector<Triad::Kernel>& kernels) {
    group.add(name, [=]() -> Sampler {
      const std::shared_ptr<Triad> arrays = shared->lock();
      std::vector<double> times;
      for (const Triad::Kernel& kernel : kernels)
        kernel(*arrays), times.push_back(time_triad(*arrays, kernel, runs).nanoseconds);
      return [=, best = kernels[std::ranges::min_element(times) - times.begin()]] {
        return time_triad(*arrays, best, runs);
      };
    });
  };
  if (!by_hand.empty()) add("by_hand", by_hand);
  add("for_each", {for_each});
  register_group(std::move(group));
}

void add_kernel_rows(const Target& target) {
  if (target.is("host")) add_host_triad_rows(target);
#ifdef RILL_BENCH_TOOLKIT
  if (!target.is("cuda")) return;
  add_cuda_kernel_rows(target);
  add_compile_rows(target);
  add_chain_rows(target);
  add_loop_rows(target);
#endif
}

}  // namespace bench
