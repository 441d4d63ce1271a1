// The backends that are compiled in. Each is a table like one that a program registers.
#pragma once

#include <rill/backend.h>

namespace rill::backends {

const rill_backend& cuda();
const rill_backend& hip();
const rill_backend& host();

}  // namespace rill::backends
