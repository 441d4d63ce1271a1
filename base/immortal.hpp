#pragma once

namespace rill::base {

/// The one T of the process. Never destroyed: users' static destructors and the vendors' threads
/// still call in while the process exits.
template <class T>
T& immortal() {
  static T* const instance = new T;
  return *instance;
}

}  // namespace rill::base
