// Stands in for NVTX and ROCTX, and prints what reaches it.
#include <cstdio>

#pragma GCC visibility push(default)

extern "C" {
int nvtxRangePushA(const char* name) { return std::printf("[nvtx push %s]", name); }
int nvtxRangePop() { return std::printf("[nvtx pop]"); }
int roctxRangePushA(const char* name) { return std::printf("[roctx push %s]", name); }
int roctxRangePop() { return std::printf("[roctx pop]"); }
}
