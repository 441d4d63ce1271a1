#pragma once

#include "dropin/hip/runtime.hpp"

namespace rill::dropin {

void* wrapper_of(Entry entry);

}  // namespace rill::dropin
