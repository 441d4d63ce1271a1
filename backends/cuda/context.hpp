// An open device, and calling the driver in its primary context.
#pragma once

#include <string>

#include "backends/cuda/driver.hpp"

namespace rill::backends::cu {

inline Driver api;

struct Context {
  int device;
  Handle handle;
  unsigned long long id;     // changes when the primary context is reset
  Handle fill_kernels[5];    // by the logarithm of their stores' width; null until `prepare`
  Handle stream_for_frees;   // has no work once the context is open; null until `prepare`
  std::string empty_module;  // a cubin, from the first `load_empty_module`
};

inline Context& of(void* context) { return *static_cast<Context*>(context); }
inline Address address(const void* pointer) { return reinterpret_cast<Address>(pointer); }

template <class Function, class... Arguments>
[[gnu::noinline]] int in_context(void* context, Function function, Arguments... arguments) {
  Handle current = nullptr;
  api.cuCtxGetCurrent(&current);
  if (current == of(context).handle) return function(arguments...);
  if (const int code = api.cuCtxPushCurrent(of(context).handle)) return code;
  const int code = function(arguments...);
  api.cuCtxPopCurrent(&current);
  return code;
}

/// For a call that names a stream, an event or a graph of the context.
template <class Function, class... Arguments>
int on_handle(void* context, Function function, Arguments... arguments) {
  if (api.handles_bring_context) [[likely]]
    return function(arguments...);
  return in_context(context, function, arguments...);
}

/// The three special handles mean the current context.
template <class Function, class... Arguments>
int on_stream(void* context, void* stream, Function function, Arguments... arguments) {
  if (address(stream) > address(RILL_PER_THREAD_STREAM)) [[likely]]
    return on_handle(context, function, arguments...);
  return in_context(context, function, arguments...);
}

}  // namespace rill::backends::cu
