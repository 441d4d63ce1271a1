// The moment between the loading of a vendor's library and its first use.
#pragma once

#include <optional>

#include "dropin/common/loaded_library.hpp"

namespace rill::dropin {

/// The start of the library's soname. Each drop-in defines this and the next.
extern const char* const kVendorLibrary;
/// Called once, under the loader's lock. With `is_unused`, nobody can have called the library yet.
void meet(const LoadedLibrary& library, bool is_unused);

/// Whether the library is loaded, and `meet` was not called, as in a program built with -pg.
bool has_missed_library();

}  // namespace rill::dropin
