// What librill needs beyond the rest, in order to check a program's raw calls.
#include <cstring>

#include "batching/simulated_driver/state.hpp"

using namespace sim;

extern "C" {

CUresult cuNotSimulated() { return CUDA_ERROR_NOT_SUPPORTED; }

CUresult cuGetErrorName(CUresult, const char** name) {
  *name = "a simulated error";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = 1;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int bytes, CUdevice) {
  std::strncpy(name, "simulated", bytes);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* id, int bytes, CUdevice) {
  std::strncpy(id, "0000:00:00.0", bytes);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice) {
  *uuid = {};
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = size_t{1} << 30;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute, CUdevice) {
  *value = 1;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  *least = *greatest = 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  SIM_ENTER();
  *device = current()->device;
  return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int) {
  SIM_ENTER();
  *stream = new_stream(current(), flags != CU_STREAM_NON_BLOCKING);
  return CUDA_SUCCESS;
}

CUresult cuStreamGetFlags(CUstream handle, unsigned* flags) {
  SIM_ENTER_STREAM(handle);
  *flags = stream->is_blocking ? 0 : CU_STREAM_NON_BLOCKING;
  return CUDA_SUCCESS;
}

CUresult cuFuncGetName(const char** name, CUfunction function) {
  *name = function->kernel->name;
  return CUDA_SUCCESS;
}

// Only the type is answered.
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* wanted, void** answers,
                                CUdeviceptr address) {
  const Lock lock(state().mutex);
  const auto above = state().pinned.upper_bound(address);
  const bool is_pinned = above != state().pinned.begin() && address < std::prev(above)->second;
  for (unsigned i = 0; i < count; ++i)
    if (wanted[i] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
      *static_cast<unsigned*>(answers[i]) = allocation_of(address, 1) ? CU_MEMORYTYPE_DEVICE
                                            : is_pinned               ? CU_MEMORYTYPE_HOST
                                                                      : 0;
  return CUDA_SUCCESS;
}

}  // extern "C"
