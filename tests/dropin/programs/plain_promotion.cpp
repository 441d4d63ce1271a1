// The control: makes blocking streams non-blocking and does nothing about their order.
#include <dlfcn.h>

namespace {

int create(void** stream, int priority) {
  static const auto next = reinterpret_cast<int (*)(void**, unsigned, int)>(
      dlsym(RTLD_NEXT, "hipStreamCreateWithPriority"));
  return next(stream, 1, priority);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int hipStreamCreate(void** stream) { return create(stream, 0); }

int hipStreamCreateWithFlags(void** stream, unsigned /*flags*/) { return create(stream, 0); }

int hipStreamCreateWithPriority(void** stream, unsigned /*flags*/, int priority) {
  return create(stream, priority);
}
}
#pragma GCC visibility pop
