// The program's progress hooks, which every wait keeps calling.
#pragma once

#include <atomic>

#include "src/support/error.hpp"

namespace rill::core {

/// What a wait is for: one context, as far as this layer needs to know it.
struct WaitScope {
  /// Throws a Failure that names the device.
  template <class... Arguments>
  [[noreturn, gnu::cold, gnu::noinline]] void fail(rill_status status,
                                                   fmt::format_string<const Arguments&...> format,
                                                   const Arguments&... arguments) const {
    vfail(device_id, status, view_of(format), fmt::make_format_args(arguments...));
  }

  const char* const device_id;
  std::atomic<rill_wait_policy> wait_policy;  // for waits that do not choose one
  const bool runs_on_host;  // its work needs the processors that a spinning wait would take
};

rill_progress_hook* add_hook(const WaitScope& scope, rill_progress_function function, void* user,
                             bool background);
void remove_hook(rill_progress_hook& hook) noexcept;

bool any_hooks();
/// Calls each of the scope's hooks that is not running already. Null means every scope's.
/// With `may_fail` it throws if one has failed.
void serve_hooks(const WaitScope* scope, bool may_fail = true);

}  // namespace rill::core
