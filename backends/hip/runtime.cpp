#include "backends/hip/runtime.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <string>
#include <thread>

#include "base/immortal.hpp"
#include "base/settings.hpp"

namespace rill::backends::rocm {

Runtime api;

namespace {

constexpr int version_of(int major, int minor, int patch = 0) {
  return major * 10'000'000 + minor * 100'000 + patch;
}

// ROCm 6.3.2 and 6.3.3 report 6.3.42134; 6.3.0 and 6.3.1 report less.
constexpr int kSoundUserObjects = version_of(6, 3, 42134);

void find_symbols(VendorLibrary& library) {
  decltype(&dlsym) look_up = dlsym;
  const auto find = [&]<class Function>(Function*& slot, const char* name) {
    slot = reinterpret_cast<Function*>(look_up(library.handle(), name));
    return slot != nullptr;
  };
#define RILL_FIND(name, parameters) find(api.name, #name);
#define RILL_REQUIRE(name, parameters)           \
  if (!find(api.name, #name) && library.ready()) \
    library.set_broken("lacks " #name "; rill needs HIP 5.2 or later");
  RILL_HIP_REQUIRED(RILL_REQUIRE)
  RILL_REQUIRE(hipGetErrorName, ())
  RILL_REQUIRE(hipGetDeviceProperties, ())
  RILL_REQUIRE(hipKernelNameRefByPtr, ())
  RILL_HIP_OPTIONAL(RILL_FIND)
#undef RILL_REQUIRE
#undef RILL_FIND
  if (void* bare = dlsym(RTLD_DEFAULT, "rill_dropin_bare_symbol"))
    look_up = reinterpret_cast<decltype(&dlsym)>(bare);
  find(api.probe_fill, "hipMemsetD8Async");
}

// hipGraphExecUpdate does not pass a graph's user objects on to the executable (seen on 6.3.3), so
// they can die while it still runs. Only the program can know that it never makes that call.
bool user_objects_trusted(int version) {
  const bool is_trusted =
      base::word_setting("RILL_HIP_USER_OBJECTS", false, {{"trust", true}, {"ignore", false}});
  return is_trusted && version >= kSoundUserObjects && api.hipUserObjectCreate &&
         api.hipGraphRetainUserObject;
}

struct Loaded {
  VendorLibrary library;
  int version = 0;
  int devices = 0;

  Loaded() {
    const std::string root = base::path_setting("ROCM_PATH");
    if (!library.open({"libamdhip64.so.8", "libamdhip64.so.7", "libamdhip64.so.6",
                       "libamdhip64.so.5", "libamdhip64.so"},
                      {root.empty() ? "" : root + "/lib"}, "/opt/rocm/lib"))
      return;
    find_symbols(library);
    if (!library.ready()) return;

    const int code = api.hipGetDeviceCount(&devices);
    if (api.hipRuntimeGetVersion(&version) == 0)
      library.set_version(fmt::format("{}.{}.{}", version / 10'000'000, version / 100'000 % 100,
                                      version % 100'000));
    if (code == kNoDevice || (code == 0 && devices == 0))
      library.set_no_device({"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES",
                             "GPU_DEVICE_ORDINAL"});
    else if (code != 0)
      library.set_broken(fmt::format("fails to start with {}", api.hipGetErrorName(code)));
    if (code != 0) forget_error();

    api.launches_escape_capture = api.forks_never_end = api.unregister_aborts =
        version < version_of(6, 0);
    api.branches_race = api.per_thread_crashes = version < version_of(6, 2);
    api.graphs_mix_arguments = version < version_of(6, 3);
    api.rectangles_misplace_pinned = version >= version_of(5, 7) && version < version_of(6, 1);
    api.other_gpus_code_aborts = version < version_of(5, 7);
    api.wide_pitches_wrap = version < version_of(6, 0);
    api.failed_end_frees_graph = api.executables_unlisted_late = version >= version_of(6, 4);
    api.null_query_adds_marker = version >= version_of(6, 3);
    api.branches_crash = version >= version_of(6, 4) && version < version_of(7, 2);
    api.roots_start_early = version >= version_of(7, 2);
    api.node_types_start_at_1 = version < version_of(5, 3);
    api.cooperative_escapes_capture = version < version_of(6, 4);
    api.errors_stick = api.faults_are_returned = version >= version_of(7, 0);
    api.host_memory_type = version < version_of(6, 0) ? 0 : 1;
  }
};

}  // namespace

int on_other_thread(const std::function<int()>& function) {
  int code = kOutOfMemory;
  try {
    std::thread([&] {
      int mode = kCaptureRelaxed;
      api.hipThreadExchangeStreamCaptureMode(&mode);
      code = function();
    }).join();
  } catch (const std::exception&) {
  }
  return code;
}

const VendorLibrary& runtime_library() { return base::immortal<Loaded>().library; }

void load_runtime(rill_driver_info& info) {
  const Loaded& loaded = base::immortal<Loaded>();
  loaded.library.describe(info);
  if (!loaded.library.ready()) return;
  info.devices = loaded.devices;
  info.capabilities = RILL_CAPABILITY_MODULES;
  if (user_objects_trusted(loaded.version)) info.capabilities |= RILL_CAPABILITY_GRAPH_OWNERSHIP;
  if (loaded.version >= version_of(6, 4)) info.capabilities |= RILL_CAPABILITY_FAST_GRAPHS;
  info.has_managed_memory = 1;
  info.quirks = RILL_QUIRK_DESTROY_WAITS;
  if (loaded.version >= version_of(5, 7)) info.quirks |= RILL_QUIRK_EVENTS_READ_STREAM;
  if (loaded.version >= version_of(7, 2)) info.quirks |= RILL_QUIRK_NULL_SEARCHES_USED_STREAMS;
  if (loaded.version < version_of(6, 0))
    info.quirks |=
        RILL_QUIRK_HOST_NODES_RUN_ONCE | RILL_QUIRK_NO_SHORT_FILLS | RILL_QUIRK_RECORDS_FILL_QUEUE;
  info.queue_depth = loaded.version < version_of(6, 0) ? 7 : 256;
}

}  // namespace rill::backends::rocm
