// Loads a plugin privately, as Python loads an extension, and runs it. Links no HIP.
#include <dlfcn.h>

#include <cstdio>

int main(int /*argc*/, char** argv) {
  void* plugin = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (!plugin) {
    std::fprintf(stderr, "%s\n", dlerror());
    return 2;
  }
  return reinterpret_cast<int (*)()>(dlsym(plugin, "run_plugin"))();
}
