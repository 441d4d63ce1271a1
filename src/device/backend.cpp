#include "src/device/backend.hpp"

#include <cstdio>

#include "src/support/error.hpp"
#include "src/support/process.hpp"

namespace rill::core {
namespace {

/// Gives each optional function that has a plain default that default, so that no caller asks.
void fill_absent_functions(rill_backend& table) {
  const auto fill = [](auto& slot, auto function) {
    if (!slot) slot = function;
  };
  // rill has set the results of these to the right values already.
  const auto do_nothing = [&](auto&... slots) { (fill(slots, [](auto...) { return 0; }), ...); };
  do_nothing(table.prepare, table.priority_range, table.native_context, table.enter, table.leave,
             table.check_context, table.can_access, table.enable_access, table.may_continue,
             table.advise, table.stream_synchronize, table.owns_stream, table.stream_id,
             table.module_diagnose, table.kernel_describe, table.kernel_set_carveout,
             table.capture_info, table.exchange_capture_mode, table.executable_update,
             table.graph_fingerprint, table.node_kernel_name);
  fill(table.kernel_argument, [](void*, void*, size_t, size_t* bytes) {
    *bytes = SIZE_MAX;
    return 0;
  });
}

}  // namespace

Backend::Backend(const rill_backend& source) : name(source.name), table(source) {
  table.name = name.c_str();
  fill_absent_functions(table);
}

void Backend::load() {
  driver_ = {.size = sizeof driver_};
  table.load(table.user, &driver_);
  reason_ = driver_.reason ? driver_.reason : "";
  version_ = driver_.version ? driver_.version : "";
  library_ = driver_.library ? driver_.library : "";
  if (!(table.module_load && table.module_unload && table.module_kernel))
    driver_.capabilities &= ~RILL_CAPABILITY_MODULES;
  if (!table.graph_retain) driver_.capabilities &= ~RILL_CAPABILITY_GRAPH_OWNERSHIP;
  info_ = {.size = sizeof info_,
           .state = driver_.state,
           .name = name.c_str(),
           .version = version_.c_str(),
           .library = library_.c_str(),
           .reason = reason_.c_str(),
           .devices = driver_.state == RILL_BACKEND_READY ? driver_.devices : 0};
  if (info_.devices > 0) watch_process();
}

const rill_backend_info& Backend::info() {
  if (loaded_) return info_;
  const base::Lock lock(loading_);
  if (!loaded_) load();
  loaded_ = true;
  return info_;
}

rill_device_info Backend::describe(int ordinal) {
  rill_device_info device{.size = sizeof device};
  if (const int code = table.describe(table.user, ordinal, &device)) raise(code, table.name);
  device.capabilities = driver_.capabilities;
  device.ordinal = ordinal;
  format_into(device.id, "{}:{}", table.name, ordinal);
  format_into(device.backend, "{}", table.name);
  return device;
}

std::vector<Context*> Backend::contexts() {
  const base::Lock lock(mutex_);
  return {contexts_.begin(), contexts_.end()};
}

int Backend::handled(int code) const {
  const char* ignored = nullptr;
  if (code != 0) table.explain(table.user, code, &ignored);
  return code;
}

void Backend::raise(int code, const char* device) const {
  const char* text = nullptr;
  const rill_status status = table.explain(table.user, code, &text);
  Failure failure{status == RILL_OK ? RILL_ERROR_DRIVER : status, code, device};
  const char* advice = "";
  if (status == RILL_ERROR_DEVICE_FAULT)
    advice = "; the device's work is lost, and it takes no more until the process restarts";
  if (status == RILL_ERROR_CONTEXT_LOST)
    advice = "; other code reset the device, so open the context again and remake its objects";
  format_into(failure.text, "{}: {} ({}){}", status_name(failure.status),
              text ? text : "unknown code", code, advice);
  throw Failure(failure);
}

}  // namespace rill::core
