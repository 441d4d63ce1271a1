// Only the signatures matter: the software HSA layer runs the bodies in support/kernels.cpp.
#define KERNEL extern "C" __attribute__((global)) void

KERNEL affine(int* values, int count, int scale, int offset) {}
KERNEL hold(int* gate) {}
KERNEL measure(int* sizes) {}
KERNEL fault() {}
