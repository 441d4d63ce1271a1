#include "src/check/call_site.hpp"

#include <execinfo.h>

#include "base/stack_frames.hpp"

namespace rill::core::checker {

CallSite this_call_site() {
  CallSite site{};
  backtrace(site.data(), site.size());
  return site;
}

std::string describe(const CallSite& site, std::string_view kernel) {
  // Where rill is linked statically, its own frames are those up to the C entry point.
  bool has_left_core = false;
  bool calls_stub = false;
  for (void* address : site)
    for (const base::Frame& frame : base::frames_at(address)) {
      has_left_core |= frame.in_library || frame.symbol.starts_with("rill_");
      const bool is_launcher = frame.is_launcher_of(kernel, calls_stub);
      calls_stub = frame.is_device_stub();
      if (has_left_core && !is_launcher && frame.is_programs_own()) return frame.text();
    }
  return "an unknown place";
}

}  // namespace rill::core::checker
