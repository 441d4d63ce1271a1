// Prints what look-ups find from inside a privately loaded library. The first three depend on who
// asks, so they go wrong if dlsym takes the drop-in for its caller.
#include <dlfcn.h>

#include <cstdio>

#pragma GCC visibility push(default)

#ifdef DEPENDENCY

extern "C" int whose() { return 2; }
extern "C" int hip_in_dependency() { return 3; }

#else

extern "C" int whose() { return 1; }
extern "C" int hip_in_dependency();

extern "C" int run_plugin() {
  const auto show = [](const char* scope, void* handle, const char* name) {
    const auto function = reinterpret_cast<int (*)()>(dlsym(handle, name));
    const bool explained = dlerror() != nullptr;
    std::printf("%s %s: %d, error %d\n", scope, name, function ? function() : 0, explained);
  };
  show("default", RTLD_DEFAULT, "whose");
  show("next", RTLD_NEXT, "whose");
  show("next", RTLD_NEXT, "hip_in_dependency");
  show("default", RTLD_DEFAULT, "hipDeviceSynchronize");
  show("program", dlopen(nullptr, RTLD_LAZY), "hipDeviceSynchronize");
  return hip_in_dependency() - 3;
}

#endif

#pragma GCC visibility pop
