// With RILL_CHECK nothing is held. Each call is described to librill's checker, which makes it.
#pragma once

#include "dropin/cuda/call.hpp"

namespace rill::dropin::cuda {

/// Throws if librill cannot be loaded.
void load_checker();
/// `caller` is the call's return address.
int check(const Call& call, const void* caller);

}  // namespace rill::dropin::cuda
