// Loading, contexts, memory and injected failures.
#include <dlfcn.h>
#include <sys/mman.h>

#include <cstring>

#include "batching/simulated_driver/state.hpp"

namespace sim {
namespace {

constexpr size_t kDeviceBytes = size_t{4} << 30;

thread_local CUcontext stack[8];
thread_local int depth = 0;

void activate(CUcontext context) {
  if (std::exchange(context->is_active, true)) return;
  static unsigned long long last_id = 0;
  context->id = ++last_id;
  context->null_stream = new_stream(context, true);
  state().contexts.insert(context);
}

void deactivate(Lock& lock, CUcontext context) {
  synchronize(lock, context);
  for (const auto& [executable, owner] : state().executables)
    if (owner == context) misuse("an executable outlives its context");
  std::erase_if(state().allocations, [&](const auto& a) { return a.second.context == context; });
  for (CUstream stream : context->streams) stream->is_destroyed = true;
  *context = {.device = context->device, .references = context->references};
  state().changed.notify_all();
}

}  // namespace

State& state() {
  static State& instance = *new State{.calls_until_failure = setting("SIM_FAILING_CALL", 0)};
  return instance;
}

long setting(const char* name, long fallback) {
  const char* text = std::getenv(name);
  return text ? std::atol(text) : fallback;
}

void misuse(const char* what) {
  std::fprintf(stderr, "simulated driver: %s\n", what);
  std::abort();
}

CUcontext current() { return depth > 0 ? stack[depth - 1] : nullptr; }

CUresult check(CUcontext context) {
  if (is_in_host_function) return CUDA_ERROR_NOT_PERMITTED;
  if (!context) return CUDA_ERROR_INVALID_CONTEXT;
  return context->is_active ? context->fault : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

bool is_to_fail(const char* name, bool counts) {
  if (!state().fail_next.empty() && state().fail_next.erase(name) > 0) return true;
  if (!counts || --state().calls_until_failure != 0) return false;
  std::fprintf(stderr, "injected: %s\n", name);
  return true;
}

uint64_t allocation_of(CUdeviceptr address, size_t bytes) {
  auto found = state().allocations.upper_bound(address);
  if (found == state().allocations.begin()) return 0;
  --found;
  return address + bytes <= found->first + found->second.bytes ? found->second.number : 0;
}

}  // namespace sim

using namespace sim;

#undef cuGetProcAddress

extern "C" {

void sim_fail_next(const char* name) {
  const Lock lock(state().mutex);
  state().fail_next.insert(name);
}

size_t sim_live_graphs() {
  const Lock lock(state().mutex);
  return state().graphs.size() + state().executables.size();
}

/// A reset that the drop-in does not see.
void sim_reset_privately() {
  Lock lock(state().mutex);
  static auto& lost = *new decltype(State::executables);
  lost.merge(state().executables);
  deactivate(lock, current());
  activate(current());
}

CUresult cuInit(unsigned) { return CUDA_SUCCESS; }

CUresult cuDriverGetVersion(int* version) {
  *version = setting("SIM_DRIVER_VERSION", 13000);
  return CUDA_SUCCESS;
}

// The driver's own look-up knows nothing of the symbol table.
CUresult cuGetProcAddress_v2(const char* name, void** function, int, cuuint64_t flags,
                             CUdriverProcAddressQueryResult*) {
  const bool is_per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;
  *function = nullptr;
  if (std::strcmp(name, "cuLaunchKernel") == 0 && !is_per_thread)
    *function = reinterpret_cast<void*>(cuLaunchKernel);
  if (std::strcmp(name, "cuGetProcAddress") == 0)
    *function = reinterpret_cast<void*>(cuGetProcAddress_v2);
  if (std::strcmp(name, "cuNotExported") == 0) *function = reinterpret_cast<void*>(current);
  // librill asks for all that it could use.
  if (!*function && !is_per_thread && (std::getenv("RILL_CHECK") || setting("SIM_LIBRILL", 0))) {
    void* const self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    for (const std::string& symbol :
         {name + std::string("_v2"), std::string(name), std::string("cuNotSimulated")})
      if (!*function) *function = dlsym(self, symbol.c_str());
  }
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char* name, void** function, int version, cuuint64_t flags) {
  return cuGetProcAddress_v2(name, function, version, flags, nullptr);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  const Lock lock(state().mutex);
  *context = &state().primary[device];
  (*context)->device = device;
  ++(*context)->references;
  activate(*context);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  Lock lock(state().mutex);
  if (--state().primary[device].references == 0) deactivate(lock, &state().primary[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice device) {
  Lock lock(state().mutex);
  deactivate(lock, &state().primary[device]);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned* flags, int* is_active) {
  const Lock lock(state().mutex);
  *flags = 0;
  *is_active = state().primary[device].is_active;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext* context, CUctxCreateParams*, unsigned, CUdevice device) {
  const Lock lock(state().mutex);
  *context = nullptr;
  for (CUcontext old : state().contexts)
    if (!old->is_active && old != &state().primary[old->device]) *context = old;
  if (!*context) *context = new CUctx_st{.device = device};
  activate(*context);
  return cuCtxPushCurrent(*context);
}

CUresult cuCtxDestroy(CUcontext context) {
  Lock lock(state().mutex);
  deactivate(lock, context);
  if (current() == context) --depth;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current();
  return is_in_host_function ? CUDA_ERROR_NOT_PERMITTED : CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long* id) {
  const Lock lock(state().mutex);
  *id = context->id;
  return check(context);
}

CUresult cuCtxPushCurrent(CUcontext context) {
  stack[depth++] = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  *context = stack[--depth];
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  depth -= depth > 0;
  return context ? cuCtxPushCurrent(context) : CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  SIM_ENTER();
  synchronize(lock, current());
  return current()->fault;
}

CUresult cuCtxSetLimit(CUlimit, size_t) {
  SIM_ENTER();
  synchronize_alone(lock, current());
  ++current()->limits_version;
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCacheConfig(CUfunc_cache) {
  SIM_ENTER();
  return CUDA_SUCCESS;
}

/// Stands for an entry point of a later driver: it reads a cell, and changes how kernels run.
CUresult cuLaterDriverCall(int, int, int, int, int, int, double real, int, int, int seventh,
                           CUdeviceptr address, kernels::Cell* result) {
  if (const CUresult error = cuCtxSetLimit({}, 0)) return error;
  *result = *reinterpret_cast<kernels::Cell*>(address) + seventh + static_cast<int>(real);
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx*, CUdevResourceDesc, CUdevice, unsigned) {
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  SIM_ENTER();
  SIM_MAY_FAIL();
  *total = kDeviceBytes;
  *free = kDeviceBytes - state().allocated_bytes;
  return CUDA_SUCCESS;
}

// Memory is mapped, so that a freed address comes back and a full device costs nothing.
CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  SIM_ENTER();
  if (const CUresult error = check_captures()) return error;
  if (bytes > kDeviceBytes - state().allocated_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = reinterpret_cast<CUdeviceptr>(mmap(
      nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  state().allocations[*address] = {bytes, ++state().allocations_made, current()};
  state().allocated_bytes += bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  SIM_ENTER();
  if (const CUresult error = check_captures()) return error;
  synchronize(lock, current());
  const auto removed = state().allocations.extract(address);
  if (!removed) return CUDA_ERROR_INVALID_VALUE;
  state().allocated_bytes -= removed.mapped().bytes;
  munmap(reinterpret_cast<void*>(address), removed.mapped().bytes);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** address, size_t bytes, unsigned) {
  *address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const Lock lock(state().mutex);
  const auto begin = reinterpret_cast<CUdeviceptr>(*address);
  state().pinned[begin] = begin + bytes;
  return CUDA_SUCCESS;
}

}  // extern "C"
