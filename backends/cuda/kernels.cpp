#include "backends/cuda/kernels.hpp"

#include <cstdio>
#include <cstdlib>

#include "backends/backend.hpp"
#include "backends/cuda/nvrtc.hpp"
#include "base/immortal.hpp"

namespace rill::backends::cu {
namespace {

// A kernel has to opt in to more than 48 KiB of shared memory. That is only a limit, so it is
// raised all the way, and once: a limit set for each launch would race with other threads'
// launches.
int allow_all_shared_memory(void* context, Handle kernel) {
  int most = 0, own = 0;
  int code = api.cuDeviceGetAttribute(&most, kMostShared, of(context).device);
  if (!code) code = api.cuFuncGetAttribute(&own, kStaticShared, kernel);
  return code ? code : api.cuFuncSetAttribute(kernel, kMaxDynamicShared, most - own);
}

int kernel_argument(void* context, void* kernel, size_t index, size_t* bytes) {
  *bytes = SIZE_MAX;
  // Only an error tells where the parameters end, and compute-sanitizer would blame the program.
  if (!api.cuFuncGetParamInfo || std::getenv("NV_SANITIZER_INJECTION_PORT_BASE")) return 0;
  size_t offset = 0;
  const int code = in_context(context, api.cuFuncGetParamInfo, kernel, index, &offset, bytes);
  if (code == kInvalidValue) *bytes = 0;
  return code == kInvalidValue ? 0 : code;
}

/// 0 if the driver does not know it.
uint32_t attribute(void* context, int which) {
  int value = 0;
  api.cuDeviceGetAttribute(&value, which, of(context).device);
  return value;
}

int compute_capability(void* context) {
  return static_cast<int>(10 * attribute(context, kComputeMajor) +
                          attribute(context, kComputeMinor));
}

bool has_clusters(void* context) {
  return api.cuLaunchKernelEx && attribute(context, kComputeMajor) >= 9;
}

[[gnu::noinline]] int launch_with_attributes(void* context, void* stream,
                                             const rill_launch& launch) {
  const uint32_t *grid = launch.shape.grid, *block = launch.shape.block, *cluster = launch.cluster;
  const bool clustered = cluster[0] != 0;
  if (!api.cuLaunchKernelEx || (clustered && !has_clusters(context))) return kNotSupported;
  LaunchAttribute attributes[2];
  unsigned count = 0;
  if (launch.cooperative || launch.programmatic)
    attributes[count++] = {launch.cooperative ? kCooperative : kProgrammatic, {1}};
  if (clustered) attributes[count++] = {kCluster, {cluster[0], cluster[1], cluster[2]}};
  const LaunchConfig config{{grid[0], grid[1], grid[2]},
                            {block[0], block[1], block[2]},
                            launch.shape.shared_bytes,
                            stream,
                            attributes,
                            count};
  return on_stream(context, stream, api.cuLaunchKernelEx, &config, launch.kernel,
                   const_cast<void**>(launch.arguments), nullptr);
}

[[gnu::hot]] int launch(void* context, void* stream, const rill_launch* launch) {
  if (launch->programmatic || launch->cooperative || launch->cluster[0] != 0)
    return launch_with_attributes(context, stream, *launch);
  const auto& [size, grid, block, shared_bytes] = launch->shape;
  return on_stream(context, stream, api.cuLaunchKernel, launch->kernel, grid[0], grid[1], grid[2],
                   block[0], block[1], block[2], shared_bytes, stream,
                   const_cast<void**>(launch->arguments), nullptr);
}

int kernel_describe(void* context, void* kernel, rill_kernel_info* info) {
  int code = 0;
  const auto ask = [&](int which) {
    int value = 0;
    if (!code) code = in_context(context, api.cuFuncGetAttribute, &value, which, kernel);
    return value;
  };
  info->registers = ask(kRegisters);
  info->max_block_threads = ask(kKernelThreads);
  info->shared_bytes = ask(kStaticShared);
  info->local_bytes = ask(kLocalBytes);
  // Code that was compiled for an older GPU has no instruction to wait with. Graphs have
  // programmatic edges from CUDA 12.3.
  info->has_programmatic_launch = api.cuGraphAddDependencies && ask(kPtxVersion) >= 90;
  return code;
}

int module_diagnose(void* context, const void* image, char* text, size_t bytes) {
  int options[] = {kErrorLog, kErrorLogBytes};
  void* values[] = {text, reinterpret_cast<void*>(bytes)};  // NOLINT(performance-no-int-to-ptr)
  Handle module = nullptr;
  return in_context(context, [&] {
    return api.cuModuleLoadDataEx(&module, image, 2, options, values) ? 0
                                                                      : api.cuModuleUnload(module);
  });
}

}  // namespace

void describe_limits(int device, rill_device_info& info) {
  Context unopened{};
  unopened.device = device;
  void* const context = &unopened;
  std::snprintf(info.architecture, sizeof info.architecture, "sm_%d%d", info.compute_major,
                info.compute_minor);
  info.warp_size = attribute(context, kWarpSize);
  info.max_block_threads = attribute(context, kBlockThreads);
  for (int axis = 0; axis < 3; ++axis) {
    info.max_block[axis] = attribute(context, kBlockX + axis);
    info.max_grid[axis] = attribute(context, kGridX + axis);
  }
  info.max_multiprocessor_threads = attribute(context, kMultiprocessorThreads);
  info.reaches_ordinary_memory = attribute(context, kReachesPageable);
  info.has_cooperative_launch = api.cuLaunchKernelEx && attribute(context, kHasCooperative);
  info.has_cluster_launch = has_clusters(context);
  info.max_block_shared_bytes = attribute(context, kMostShared);
  info.multiprocessor_shared_bytes = attribute(context, kMultiprocessorShared);
  info.cache_bytes = attribute(context, kCacheBytes);
}

void add_kernel_functions(rill_backend& table) {
  table.launch = launch;
  table.module_load = [](void* context, const void* image, size_t, void** module) {
    return in_context(context, api.cuModuleLoadData, module, image);
  };
  table.module_diagnose = module_diagnose;
  table.module_unload = [](void* context, void* module) {
    return in_context(context, api.cuModuleUnload, module);
  };
  table.module_kernel = [](void* context, void* module, const char* name, void** kernel) {
    const int code = in_context(context, api.cuModuleGetFunction, kernel, module, name);
    return code ? code : in_context(context, allow_all_shared_memory, context, *kernel);
  };
  table.module_variable = [](void* context, void* module, const char* name, void** pointer,
                             size_t* bytes) {
    return in_context(context, api.cuModuleGetGlobal, reinterpret_cast<Address*>(pointer), bytes,
                      module, name);
  };
  table.kernel_borrow = [](void* context, void* native, void** kernel, const char** name) {
    if (api.cuFuncGetName) in_context(context, api.cuFuncGetName, name, native);
    return in_context(context, allow_all_shared_memory, context, *kernel = native);
  };
  table.kernel_argument = kernel_argument;
  table.kernel_describe = kernel_describe;
  table.kernel_occupancy = [](void* context, void* kernel, uint32_t threads, size_t bytes,
                              uint32_t* blocks) {
    return in_context(context, api.cuOccupancyMaxActiveBlocksPerMultiprocessor,
                      reinterpret_cast<int*>(blocks), kernel, static_cast<int>(threads), bytes);
  };
  table.kernel_set_carveout = [](void* context, void* kernel, int percent) {
    return in_context(context, api.cuFuncSetAttribute, kernel, kCarveout, percent);
  };
  table.compiler = [](void* context, int* found, char* text, size_t bytes) {
    return or_out_of_memory<kOutOfMemory>([&] {
      base::immortal<Nvrtc>().describe(compute_capability(context), found, text, bytes);
      return 0;
    });
  };
  table.compile = [](void* context, const rill_compilation* job) {
    return or_out_of_memory<kOutOfMemory>([&] {
      base::immortal<Nvrtc>().compile(compute_capability(context), *job);
      return 0;
    });
  };
}

}  // namespace rill::backends::cu
