// Short programs that use each of rill's features between them, and check their results.
#pragma once

#include <span>

#include "support/rig.hpp"

namespace test::failure {

/// Scenarios run with this limit on scratch, and with staging at its limit.
inline constexpr size_t kScratchLimit = 4096;

/// What a scenario throws if rill succeeded and the result is wrong.
struct WrongResult {
  const char* what;
};

/// Keeps the first error of a run. It allocates nothing.
void note_error(rill_status status, const char* message) noexcept;
/// The same for the exception that is being handled, which is rethrown unless it is an error.
void note_exception();

/// A scenario makes each call through this.
struct Attempt {
  /// "A failure changes nothing", so a second try must give the right result.
  template <class Call>
  decltype(auto) operator()(Call call) const {
    try {
      return call();
    } catch (...) {
      note_exception();
      if (!retries) throw;
    }
    return call();
  }

  rill::Context context;
  bool retries;
};

/// Whether rill has destroyed every continuation, and every object that a stream was to keep.
bool all_given_back();

struct Scenario {
  const char* name;
  void (*run)(const Attempt& attempt);
};

std::span<const Scenario> scenarios();

}  // namespace test::failure
