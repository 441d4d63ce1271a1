#include "backends/cuda/empty_module.hpp"

#include <memory>
#include <thread>

#include "backends/cuda/context.hpp"

namespace rill::backends::cu {
namespace {

// A cubin loads in half the time of PTX, and needs no compiler cache for that.
int link_empty_module(std::string& image) try {
  constexpr int kInputPtx = 1;
  char ptx[] = ".version 6.0\n.target sm_35\n.address_size 64\n";
  Handle link = nullptr;
  if (const int code = api.cuLinkCreate(0, nullptr, nullptr, &link)) return code;
  const std::unique_ptr<void, int (*)(Handle)> owner(link, api.cuLinkDestroy);
  void* cubin = nullptr;
  size_t bytes = 0;
  int code = api.cuLinkAddData(link, kInputPtx, ptx, sizeof ptx, "rill", 0, nullptr, nullptr);
  if (!code) code = api.cuLinkComplete(link, &cubin, &bytes);
  if (!code) image.assign(static_cast<const char*>(cubin), bytes);
  return code;
} catch (const std::bad_alloc&) {
  return kOutOfMemory;
}

// CUDA does not promise that an unload waits for the device, so each context tries that once.
int check_that_unload_waits(const Context& context) {
  const auto nap = [](void*) { std::this_thread::sleep_for(std::chrono::microseconds(500)); };
  Handle module = nullptr;
  if (!context.stream_for_frees) return kNotSupported;
  if (const int code = api.cuModuleLoadData(&module, context.empty_module.data())) return code;
  const int launched = api.cuLaunchHostFunc(context.stream_for_frees, nap, nullptr);
  const int unloaded = api.cuModuleUnload(module);
  return launched ? launched : unloaded ? unloaded : api.cuStreamQuery(context.stream_for_frees);
}

}  // namespace

int load_empty_module(void* context, void** module) {
  return in_context(context, [&] {
    std::string& image = of(context).empty_module;
    if (image.empty()) {
      if (const int code = link_empty_module(image)) return code;
      if (const int code = check_that_unload_waits(of(context))) return code;
    }
    return api.cuModuleLoadData(module, image.data());
  });
}

}  // namespace rill::backends::cu
