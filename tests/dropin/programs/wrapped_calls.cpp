// Makes only calls that the drop-in wraps, so --as-needed sees no use of HIP. Built as a program,
// and as a library for programs that make no HIP call of their own.
#include <hip/hip_runtime_api.h>

#ifndef ENTRY
#define ENTRY main
#else
extern "C" [[gnu::visibility("default")]] int ENTRY();
#endif

int ENTRY() {
  hipStream_t first = nullptr;
  hipStream_t second = nullptr;
  return hipStreamCreate(&first) || hipStreamCreate(&second) || hipStreamSynchronize(nullptr);
}
