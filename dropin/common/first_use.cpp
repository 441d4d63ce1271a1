#include "dropin/common/first_use.hpp"

#include <atomic>

namespace rill::dropin {
namespace {

constinit std::atomic<bool> has_met{false};

}  // namespace

bool has_missed_library() { return !has_met && LoadedLibrary::find(kVendorLibrary); }

/// `hook` is the process's __gmon_start__. A library that refers to it was bound with that in
/// place.
extern "C" [[gnu::visibility("default")]] void rill_dropin_look_for_library(const void* hook) {
  if (has_met) return;
  const std::optional<LoadedLibrary> library = LoadedLibrary::find(kVendorLibrary);
  if (!library) return;
  has_met = true;
  meet(*library, library->refers_to(hook));
}

// The start-up code of each shared library calls this hook for gprof, if the process defines it. By
// then the loader has mapped and bound every new library, but has run no constructor that depends
// on this one, and holds its lock. Only one drop-in's definition is used, so it serves both.
extern "C" [[gnu::visibility("default")]] void __gmon_start__() {
  for (const char* name : {"librill_cuda_dropin.so", "librill_hip_dropin.so"})
    if (const std::optional<LoadedLibrary> dropin = LoadedLibrary::find(name))
      dropin->for_each_export([](std::string_view symbol, void* function) {
        if (symbol == "rill_dropin_look_for_library")
          reinterpret_cast<void (*)(const void*)>(function)(
              reinterpret_cast<void*>(&__gmon_start__));
      });
}

}  // namespace rill::dropin
