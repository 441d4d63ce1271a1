// What cuda.hpp and hip.hpp share: native handles with their vendor's types, checked at run time.
#pragma once

#include <cstring>
#include <rill/stream.hpp>

namespace rill::detail {

/// `Vendor` gives the backend's name and its three handle types.
template <class Vendor>
struct Interop {
  using NativeStream = typename Vendor::Stream;
  using NativeEvent = typename Vendor::Event;
  using NativeGraph = typename Vendor::Graph;

  /// Throws RILL_ERROR_WRONG_DEVICE unless the context is this vendor's.
  static Context checked(Context context) {
    const DeviceInfo info = context.info();
    if (std::strcmp(info.backend, Vendor::kBackend) != 0)
      throw Error(RILL_ERROR_WRONG_DEVICE, std::string("native handle: ") + info.id + " is not a " +
                                               Vendor::kBackend + " device");
    return context;
  }

  static NativeStream native(StreamRef stream) { return unwrap<NativeStream>(stream); }
  static NativeStream native(const Loan& loan) { return unwrap<NativeStream>(loan); }
  static NativeEvent native(Event& event) { return unwrap<NativeEvent>(event); }
  static NativeGraph native(const Graph& graph) { return unwrap<NativeGraph>(graph); }

  static Stream borrow(Context context, NativeStream stream, const std::string& name = {}) {
    return Stream::borrow(checked(context), stream, name);
  }
  static Event borrow(Context context, NativeEvent event, Timing timing = Timing::off) {
    return Event::borrow(checked(context), event, timing);
  }
  static Stream adopt(Context context, NativeStream stream, const std::string& name = {}) {
    return Stream::adopt(checked(context), stream, name);
  }
  static Graph adopt(Context context, NativeGraph graph) {
    return Graph::adopt(checked(context), graph);
  }

 private:
  template <class Native, class Object>
  static Native unwrap(Object& object) {
    checked(object.context());
    return static_cast<Native>(object.native());
  }
};

}  // namespace rill::detail
