// Fails the k-th backend call or host allocation.
#pragma once

#include <rill/backend.h>

#include <rill/rill.hpp>

namespace test::failure {

enum class Target { backend_call, allocation };

struct Plan {
  Target target;
  size_t index;                            ///< from 0
  bool persists;                           ///< all later ones fail too
  rill_status status = RILL_ERROR_DRIVER;  ///< of a backend call
};

/// Starts counting. A plan whose index is never reached fails nothing.
void arm(const Plan& plan);
/// Returns what failed first ("allocation", or a function of the backend), or null.
const char* disarm();

/// While one exists, nothing that its thread does is counted or fails.
class Spared {
 public:
  Spared();
  ~Spared();
  Spared(const Spared&) = delete;
  Spared& operator=(const Spared&) = delete;
};

/// From now on only the plan's first failure happens, if it has yet to.
void relent();

/// Registers the host backend under a new name, behind calls that can fail, and returns the name.
/// A quirky one has every quirk, a short queue, and no graph ownership.
std::string register_backend(bool quirky);

}  // namespace test::failure
