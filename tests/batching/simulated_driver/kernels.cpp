// Modules, functions and launches.
#include <cstring>

#include "batching/simulated_driver/state.hpp"

namespace sim {
namespace {

using kernels::Block;
using kernels::Cell;
using namespace std::chrono_literals;

template <class T>
T read(const std::byte* arguments, size_t offset) {
  T value;
  std::memcpy(&value, arguments + offset, sizeof(T));  // NOLINT(bugprone-sizeof-expression)
  return value;
}

template <int kVariant>
bool mix(const Block& block, const std::byte* a) {
  const Cell salt = read<Cell>(a, 16) + (kVariant == 1 ? read<Cell>(a, 24) + 1 : 0);
  kernels::mix(block, read<Cell*>(a, 0), read<Cell*>(a, 8), salt);
  return true;
}

bool mix_struct(const Block& block, const std::byte* a) {
  kernels::mix_struct(block, read<kernels::Salts>(a, 0), read<Cell*>(a, 48), read<Cell*>(a, 56));
  return true;
}

bool post(const Block&, const std::byte* a) {
  auto* flag = read<std::atomic<unsigned>*>(a, 0);
  if (flag) *flag = read<unsigned>(a, 8);
  return flag != nullptr;
}

bool await(const Block&, const std::byte* a) {
  auto& timed_out = *read<std::atomic<unsigned>*>(a, 16);
  const auto deadline = std::chrono::steady_clock::now() + 10s;
  while (*read<std::atomic<unsigned>*>(a, 0) < read<unsigned>(a, 8) && !timed_out) {
    if (std::chrono::steady_clock::now() > deadline) timed_out = 1;
    std::this_thread::yield();
  }
  return true;
}

constexpr size_t kKernels = 5;

const Kernel& kernel_of(size_t index, bool is_variant) {
  static const auto& table =
      *new std::vector<Kernel>{{"mix", {{0, 8}, {8, 8}, {16, 8}}, mix<0>},
                               {"mix_struct", {{0, 48}, {48, 8}, {56, 8}}, mix_struct},
                               {"nothing", {}, [](const Block&, const std::byte*) { return true; }},
                               {"post", {{0, 8}, {8, 4}}, post},
                               {"await", {{0, 8}, {8, 4}, {16, 8}}, await},
                               {"mix", {{0, 8}, {8, 8}, {16, 8}, {24, 8}}, mix<1>}};
  return table[index == 0 && is_variant ? kKernels : index];
}

/// A module or a library. Each kernel is followed by its function.
struct Code {
  CUfunc_st entries[2 * kKernels];
};

Code* load(Lock& lock, std::string_view file) {
  static Code slots[256];
  synchronize_alone(lock, current());
  Code* code = slots;
  while (code->entries[0].kernel) ++code;
  for (size_t i = 0; i < 2 * kKernels; ++i)
    code->entries[i] = {&kernel_of(i / 2, file.ends_with("1.ptx")), i % 2 == 0, 48 << 10,
                        code->entries[i].version + 1};
  return code;
}

CUresult unload(void* code) {
  SIM_ENTER();
  synchronize_alone(lock, current());
  for (CUfunc_st& entry : static_cast<Code*>(code)->entries) entry = {.version = entry.version + 1};
  return CUDA_SUCCESS;
}

CUfunction find(void* code, const char* name) {
  CUfunction entry = static_cast<Code*>(code)->entries;
  while (std::strcmp(entry->kernel->name, name) != 0) ++entry;
  return entry;
}

CUresult launch_on(const CUlaunchConfig& config, CUfunction function, void** values, void** extra,
                   bool per_thread) {
  static const std::chrono::microseconds cost(setting("SIM_LAUNCH_US", 0));
  if (cost.count() > 0) std::this_thread::sleep_for(cost);
  SIM_ENTER_STREAM(config.hStream, per_thread);
  Launch launch{function + function->is_kernel,
                {config.gridDimX, config.gridDimY, config.gridDimZ},
                {config.blockDimX, config.blockDimY, config.blockDimZ},
                config.sharedMemBytes};
  for (unsigned i = 0; i < config.numAttrs; ++i)
    if (config.attrs[i].id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
      launch.cluster = config.attrs[i].value.clusterDim.x;
  if (const CUresult error = validate(launch)) return error;
  if (const CUresult error = take_arguments(launch, values, extra)) return error;
  if (!stream->capture) return submit(lock, stream, work_of(launch));
  stream->capture->nodes.push_back({.launch = launch});
  return CUDA_SUCCESS;
}

}  // namespace

CUresult validate(const Launch& launch) {
  if (!launch.function->kernel || launch.function->is_kernel) return CUDA_ERROR_INVALID_HANDLE;
  const unsigned threads = launch.block[0] * launch.block[1] * launch.block[2];
  if (threads == 0 || threads > 1024 || launch.grid[0] == 0 || launch.grid[1] == 0 ||
      launch.grid[1] > 65535 ||
      launch.shared_bytes > static_cast<unsigned>(launch.function->most_shared_bytes))
    return CUDA_ERROR_INVALID_VALUE;
  if (launch.cluster && launch.grid[0] % launch.cluster) return CUDA_ERROR_INVALID_CLUSTER_SIZE;
  return CUDA_SUCCESS;
}

CUresult take_arguments(Launch& launch, void** values, void** extra) {
  const auto& parameters = launch.function->kernel->parameters;
  if (parameters.empty()) return CUDA_SUCCESS;
  if ((values != nullptr) == (extra != nullptr)) return CUDA_ERROR_INVALID_VALUE;
  launch.arguments.resize(parameters.back().first + parameters.back().second);
  if (extra) std::memcpy(launch.arguments.data(), extra[1], launch.arguments.size());
  for (size_t i = 0; values && i < parameters.size(); ++i)
    std::memcpy(&launch.arguments[parameters[i].first], values[i], parameters[i].second);
  return CUDA_SUCCESS;
}

Work work_of(const Launch& launch) {
  return [launch, kernel = launch.function->kernel] {
    Block block{0, launch.grid[0], launch.block[0], launch.shared_bytes,
                std::max(launch.cluster, 1U)};
    for (; block.index < block.grid; ++block.index)
      if (!kernel->run(block, launch.arguments.data())) return false;
    return true;
  };
}

}  // namespace sim

using namespace sim;

extern "C" {

CUresult cuModuleLoad(CUmodule* module, const char* file) {
  SIM_ENTER();
  *module = reinterpret_cast<CUmodule>(load(lock, file));
  return CUDA_SUCCESS;
}

CUresult cuLibraryLoadFromFile(CUlibrary* library, const char* file, CUjit_option*, void**,
                               unsigned, CUlibraryOption*, void**, unsigned) {
  SIM_ENTER();
  *library = reinterpret_cast<CUlibrary>(load(lock, file));
  return CUDA_SUCCESS;
}

size_t sim_empty_modules_loaded() {
  const Lock lock(state().mutex);
  return state().empty_modules_loaded;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  static Code empty;
  if (std::strstr(static_cast<const char*>(image), ".entry")) return CUDA_ERROR_NOT_SUPPORTED;
  SIM_ENTER();
  synchronize_alone(lock, current());
  ++state().empty_modules_loaded;
  *module = reinterpret_cast<CUmodule>(&empty);
  return CUDA_SUCCESS;
}

// Linking gives back the text that it was given.
CUresult cuLinkCreate(unsigned, CUjit_option*, void**, CUlinkState* link) {
  *link = reinterpret_cast<CUlinkState>(new std::string);
  return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState link, CUjitInputType, void* data, size_t bytes, const char*,
                       unsigned, CUjit_option*, void**) {
  reinterpret_cast<std::string*>(link)->append(static_cast<const char*>(data), bytes);
  return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState link, void** image, size_t* bytes) {
  *image = reinterpret_cast<std::string*>(link)->data();
  *bytes = reinterpret_cast<std::string*>(link)->size();
  return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState link) {
  delete reinterpret_cast<std::string*>(link);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunctionCount(unsigned* count, CUmodule module) {
  SIM_ENTER();
  *count = reinterpret_cast<Code*>(module)->entries[0].kernel ? kKernels : 0;
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule module) { return unload(module); }
CUresult cuLibraryUnload(CUlibrary library) { return unload(library); }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  SIM_ENTER();
  *function = find(module, name) + 1;
  return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel* kernel, CUlibrary library, const char* name) {
  SIM_ENTER();
  *kernel = reinterpret_cast<CUkernel>(find(library, name));
  return CUDA_SUCCESS;
}

CUresult cuKernelGetFunction(CUfunction* function, CUkernel kernel) {
  SIM_ENTER();
  SIM_MAY_FAIL();
  if (!reinterpret_cast<CUfunction>(kernel)->is_kernel) return CUDA_ERROR_INVALID_HANDLE;
  *function = reinterpret_cast<CUfunction>(kernel) + 1;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute, CUfunction function) {
  SIM_ENTER();
  SIM_MAY_FAIL();
  *value = 0;
  return function->is_kernel ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t* offset, size_t* bytes) {
  SIM_ENTER();
  SIM_MAY_FAIL();
  if (index >= function->kernel->parameters.size()) return CUDA_ERROR_INVALID_VALUE;
  std::tie(*offset, *bytes) = function->kernel->parameters[index];
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute, int value) {
  SIM_ENTER();
  function->version += std::exchange(function->most_shared_bytes, value) != value;
  return CUDA_SUCCESS;
}

CUresult cuKernelSetAttribute(CUfunction_attribute attribute, int value, CUkernel kernel,
                              CUdevice) {
  return cuFuncSetAttribute(reinterpret_cast<CUfunction>(kernel) + 1, attribute, value);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                        unsigned by, unsigned bz, unsigned shared, CUstream stream, void** values,
                        void** extra) {
  return launch_on({gx, gy, gz, bx, by, bz, shared, stream}, function, values, extra, false);
}

CUresult cuLaunchKernel_ptsz(CUfunction function, unsigned gx, unsigned gy, unsigned gz,
                             unsigned bx, unsigned by, unsigned bz, unsigned shared,
                             CUstream stream, void** values, void** extra) {
  return launch_on({gx, gy, gz, bx, by, bz, shared, stream}, function, values, extra, true);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** values,
                          void** extra) {
  if (const Lock lock(state().mutex); is_to_fail(__func__, false))
    return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
  return launch_on(*config, function, values, extra, false);
}

}  // extern "C"
