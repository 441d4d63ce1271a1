// Crossing between Python and rill, in both directions.
//
// Any call into the driver can wait for a host function, and that may need the GIL. So the GIL is
// released over every call of rill's that could reach the driver, destroy calls too.
#pragma once

#include <nanobind/nanobind.h>

#include <optional>
#include <rill/rill.hpp>

namespace rill::python {

namespace nb = nanobind;
using namespace nb::literals;

class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

 private:
  PyThreadState* thread_;
};

/// For a callback, on any thread. It is false once the interpreter is exiting, and then the
/// callback must leave Python alone.
class WithGil {
 public:
  WithGil();
  ~WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

  explicit operator bool() const { return state_.has_value(); }

 private:
  std::optional<PyGILState_STATE> state_;
};

/// Lets Python's signal handlers interrupt the main thread's waits, and the exit any other's.
class Signals {
 public:
  Signals();
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  /// Throws what a handler has raised, if one has.
  void rethrow() const;

 private:
  static int look(void* self);

  rill_interrupt outer_{};
  bool is_main_;
  unsigned looks_ = 0;
  std::exception_ptr raised_;
};

/// Runs `function`, which calls rill and not Python, and never waits inside rill.
template <class Function>
auto unlocked_briefly(Function function) {
  const WithoutGil released;
  return function();
}

template <class Function>
auto interruptibly(Function function) {
  const Signals signals;
  try {
    return function();
  } catch (const Error&) {
    signals.rethrow();
    throw;
  }
}

/// The same for one that may wait.
template <class Function>
auto unlocked(Function function) {
  return interruptibly([&] { return unlocked_briefly(function); });
}

/// Calls a function of the C API so.
template <class... Parameters, class... Arguments>
void call(rill_status (*function)(Parameters...), Arguments... arguments) {
  unlocked([&] { detail::check(function(arguments...)); });
}

/// Holds one of rill's owners, and destroys it without the GIL.
template <class Owner>
struct Held {
  Held() = default;
  explicit Held(Owner&& owner) : value(std::move(owner)) {}
  Held(Held&&) noexcept = default;
  ~Held() { reset(); }

  void reset() {
    if (!value) return;
    Owner last = std::move(value);
    const WithoutGil released;
    last = Owner();
  }

  Owner value;
};

/// Calls the program's function. If the interpreter ends the thread meanwhile, it sleeps for good.
nb::object call_back(nb::handle function, const nb::tuple& arguments = nb::tuple());
/// A rill_callback for a reference that rill has kept.
void release_reference(void* object);

/// In seconds.
using Timeout = std::optional<double>;
Wait wait_for(Timeout timeout);

/// A function of the package's Python part.
nb::object helper(const char* module, const char* name);
nb::object exception_for(const Error& error);

void bind_calls(nb::module_& module);

}  // namespace rill::python
