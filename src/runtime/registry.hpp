// The backends of the process, their devices, and the choice of one by name.
#pragma once

#include <optional>
#include <string_view>

#include "src/device/backend.hpp"

namespace rill::core {

std::vector<Backend*> all_backends();
Backend* find_backend(std::string_view name);
void register_backend(const rill_backend& table);

/// See rill_context_open.
Context& open_context(const char* device);
Context& open_context_for(const char* backend);
Context& open_context_for_rank(size_t rank);
/// See rill_local_rank.
std::optional<size_t> local_rank();

}  // namespace rill::core
