#include "src/runtime/registry.hpp"

#include <cstdio>
#include <deque>
#include <memory>
#include <mutex>

#include "backends/backend.hpp"
#include "base/immortal.hpp"
#include "base/settings.hpp"
#include "src/device/context.hpp"
#include "src/runtime/open.hpp"
#include "src/support/sized.hpp"

namespace rill::core {
namespace {

struct Registry {
  base::Mutex mutex;
  std::deque<Backend> list RILL_GUARDED_BY(mutex);

  Registry() {
    for (const auto& table : {backends::cuda(), backends::hip(), backends::host()})
      list.emplace_back(table);
  }
};

void check_table(const rill_backend& table) {
  const std::string_view name = table.name ? table.name : "";
  if (name.empty() || name.size() > 31 ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string_view::npos)
    fail(RILL_ERROR_INVALID_ARGUMENT,
         "a backend's name is 1 to 31 lower-case letters, digits and underscores");
#define RILL_NEED(slot) \
  if (!table.slot) fail(RILL_ERROR_INVALID_ARGUMENT, "backend '{}' lacks " #slot, table.name);
#define RILL_NEED_ALL(a, b, c, d, e) \
  RILL_NEED(a) RILL_NEED(b) RILL_NEED(c) RILL_NEED(d) RILL_NEED(e)
  RILL_NEED_ALL(load, describe, open, explain, available_memory)
  RILL_NEED_ALL(allocate, deallocate, describe_pointer, stream_create, stream_destroy)
  RILL_NEED_ALL(stream_query, event_create, event_destroy, record, wait)
  RILL_NEED_ALL(event_query, elapsed, copy, fill, call)
  RILL_NEED(launch)
  if (table.pin) RILL_NEED(unpin)
  if (table.record_device) RILL_NEED(event_synchronize)
  if (table.ipc_export) {
    RILL_NEED(ipc_open)
    RILL_NEED(ipc_close)
  }
  if (table.compile) RILL_NEED(compiler)
  if (table.record_external) RILL_NEED(wait_external)
  if (table.capture_node) {
    RILL_NEED(graph_list_nodes)
    RILL_NEED(graph_edges)
    RILL_NEED(graph_find_node)
    RILL_NEED(node_describe)
    RILL_NEED(node_set_launch)
  }
  if (!table.capture_begin) return;
  RILL_NEED_ALL(capture_end, capture_info, capture_graph, graph_clone, graph_destroy)
  RILL_NEED_ALL(graph_nodes, graph_instantiate, executable_launch, executable_destroy, wait)
}

std::string valid_choices() {
  std::string choices;
  for (Backend* backend : all_backends()) {
    const size_t devices = backend->info().devices;
    for (size_t i = 0; i < devices; ++i) {
      choices += (choices.empty() ? "" : ", ") + backend->name;
      if (backend->name != "host" || devices > 1) choices += ":" + std::to_string(i);
    }
  }
  return choices;
}

Context& open_for_rank(Backend& backend, size_t rank) {
  return open_device(backend, static_cast<int>(rank % backend.info().devices));
}

Context& open_default(std::initializer_list<const char*> gpu_backends, size_t rank = 0) {
  const char* broken = nullptr;
  for (const char* name : gpu_backends) {
    Backend& backend = *find_backend(name);
    if (backend.info().devices > 0) return open_for_rank(backend, rank);
    if (backend.info().state == RILL_BACKEND_BROKEN && !broken) broken = backend.info().reason;
  }
  if (broken) fail(RILL_ERROR_DRIVER, "{}. To run without a GPU, set RILL_DEVICE=host", broken);
  Backend& host = *find_backend("host");
  if (host.info().devices == 0) fail(RILL_ERROR_DRIVER, "{}", host.info().reason);
  return open_for_rank(host, rank);
}

void say_why_a_gpu_goes_unused() {
  static std::once_flag once;
  std::call_once(once, [] {
    for (const auto& [name, compiler] : {std::pair{"cuda", "nvcc"}, {"hip", "hipcc"}})
      if (find_backend(name)->info().devices > 0) {
        std::fprintf(stderr,
                     "rill: this program runs on the CPU and not on %s:0, because %s did not build "
                     "its kernels. RILL_DEVICE=host asks for the CPU without this line.\n",
                     name, compiler);
        return;
      }
  });
}

}  // namespace

std::vector<Backend*> all_backends() {
  auto& registry = base::immortal<Registry>();
  const base::Lock lock(registry.mutex);
  std::vector<Backend*> backends;
  for (Backend& backend : registry.list) backends.push_back(&backend);
  return backends;
}

Backend* find_backend(std::string_view name) {
  for (Backend* backend : all_backends())
    if (backend->name == name) return backend;
  return nullptr;
}

void register_backend(const rill_backend& table) {
  check_size(table);
  check_table(table);
  auto& registry = base::immortal<Registry>();
  const base::Lock lock(registry.mutex);
  for (const Backend& backend : registry.list)
    if (backend.name == table.name)
      fail(RILL_ERROR_INVALID_ARGUMENT, "there is a backend named '{}' already", table.name);
  registry.list.emplace_back(table);
}

Context& open_context(const char* device) {
  std::string_view typed = base::trimmed(device ? device : "");
  const char* source = typed.empty() ? "RILL_DEVICE" : "device";
  if (typed.empty()) typed = base::setting("RILL_DEVICE");
  if (typed.empty()) return open_default({"cuda", "hip"});

  const size_t colon = typed.find(':');
  Backend* backend = find_backend(base::lowered(base::trimmed(typed.substr(0, colon))));
  unsigned ordinal = 0;
  const bool well_formed =
      backend && (colon == std::string_view::npos ||
                  base::parse_number(base::trimmed(typed.substr(colon + 1)), ordinal));
  if (well_formed && ordinal < backend->info().devices) return open_device(*backend, ordinal);

  const bool unavailable = well_formed && backend->info().state != RILL_BACKEND_READY;
  const bool broken = unavailable && backend->info().state == RILL_BACKEND_BROKEN;
  fail(broken ? RILL_ERROR_DRIVER : RILL_ERROR_NO_DEVICE, "{} '{:.100}' {}{}. Valid choices: {}",
       source, typed, unavailable ? "is not available: " : "names no device",
       unavailable ? backend->info().reason : "", valid_choices());
}

Context& open_context_for_rank(size_t rank) {
  const std::string named = base::lowered(base::setting("RILL_DEVICE"));
  if (named.empty()) return open_default({"cuda", "hip"}, rank);
  Backend* backend = find_backend(named);
  return backend && backend->info().devices > 0 ? open_for_rank(*backend, rank)
                                                : open_context(nullptr);
}

std::optional<size_t> local_rank() {
  // The innermost launcher comes first, since its ranks all inherit one number from the outer one.
  // Job scripts set LOCAL_RANK too, so it is first only where torchrun has.
  const bool torchrun = !base::setting("TORCHELASTIC_RUN_ID").empty();
  for (const char* name :
       {torchrun ? "LOCAL_RANK" : "", "OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK",
        "MVP_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "PMI_LOCAL_RANK",
        "JSM_NAMESPACE_LOCAL_RANK", "FLUX_TASK_LOCAL_ID", "LOCAL_RANK", "SLURM_LOCALID"}) {
    const std::string_view text = base::setting(name);
    if (text.empty()) continue;
    if (unsigned rank = 0; base::parse_number(text, rank)) return rank;
    fail(RILL_ERROR_INVALID_ARGUMENT, "{} is '{:.100}' but must be a whole number from 0", name,
         text);
  }
  return std::nullopt;
}

Context& open_context_for(const char* backend) {
  const std::string name = base::lowered(base::trimmed(backend ? backend : ""));
  if (!name.empty() && !find_backend(name))
    fail(RILL_ERROR_INVALID_ARGUMENT, "there is no backend named '{:.100}'", name);
  if (base::setting("RILL_DEVICE").empty()) {
    Context& context = name.empty() ? open_default({}) : open_default({name.c_str()});
    if (context.can(RILL_CAPABILITY_HOST_KERNELS)) say_why_a_gpu_goes_unused();
    return context;
  }
  Context& context = open_context(nullptr);
  if (!context.can(RILL_CAPABILITY_HOST_KERNELS) && context.backend.name != name)
    fail(RILL_ERROR_WRONG_DEVICE,
         "RILL_DEVICE names {}, but this file's kernels were built for {}{}the host; build it with "
         "that device's compiler",
         context.id(), name, name.empty() ? "" : " and ");
  return context;
}

}  // namespace rill::core
