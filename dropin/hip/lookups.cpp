// Leads every public route to HIP's entry points to their wrappers.
#include <dlfcn.h>

#include "dropin/common/first_use.hpp"
#include "dropin/hip/handlers.hpp"
#include "dropin/hip/wrappers.hpp"

namespace rill::dropin {
namespace {

void* stand_in_for(void* function) {
  for (size_t i = 0; function && i < std::size(originals); ++i)
    if (originals[i] == function) return wrapper_of(static_cast<Entry>(i));
  return function;
}

[[gnu::destructor]] void at_unload() {
  if (has_missed_library())
    say("the drop-in was not told when HIP was loaded, as in a program built with -pg; it did "
        "nothing");
}

}  // namespace

const char* const kVendorLibrary = "libamdhip64";

// A route that is left open would miss the order of promoted streams, so then nothing is promoted.
void meet(const LoadedLibrary& library, bool is_unused) {
  runtime_library = dlopen(library.path(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  library.for_each_export([](const char* name, void* function) {
    if (const std::optional<Entry> entry = find_entry(name))
      originals[static_cast<size_t>(*entry)] = function;
  });
  if (!is_unused)
    process.bypass = "it was loaded after HIP; link it into the program, or use rill-run";
  else if (!runtime_library || !library.redirect_exports(stand_in_for))
    process.bypass = "the system does not let it change HIP's symbols";
  if (process.bypass) say(std::string(process.bypass) + "; passing calls through");
}

// The runtime may give another function than was named, such as its per-thread form.
void handlers::cover(void*& function) { function = stand_in_for(function); }

/// The runtime's own `name`, or null. The drop-in does not see calls to that, so the caller has to
/// keep them apart from the null stream and the promoted streams.
extern "C" [[gnu::visibility("default")]] void* rill_dropin_bare_symbol(void* hip_library_handle,
                                                                        const char* name) {
  void* const symbol = name ? quiet_dlsym(hip_library_handle, name) : nullptr;
  const std::optional<Entry> entry = symbol ? find_entry(name) : std::nullopt;
  return entry && symbol == wrapper_of(*entry) ? original(*entry) : symbol;
}

}  // namespace rill::dropin
