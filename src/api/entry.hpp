// What every C entry point shares: checking handles, and turning exceptions into statuses.
#pragma once

#include <rill/rill.h>

#include <type_traits>

#include "base/thread_sanitizer.hpp"
#include "src/support/error.hpp"
#include "src/support/process.hpp"

namespace rill::core {

/// For a call that touches no driver, and so is legal anywhere.
template <class Function>
rill_status accessor(const char* operation, Function function) noexcept {
  const base::tsan::Hidden hidden;
  try {
    function();
    return RILL_OK;
  } catch (...) {
    return note_exception(operation).status;
  }
}

/// Turns the exception that is being handled into a status. It throws only if the thread is ending.
[[gnu::cold]] rill_status fail_call(const char* operation);

template <class Function>
[[gnu::always_inline]] inline rill_status entry(const char* operation, Function function) {
  const base::tsan::Hidden hidden;
  try {
    check_callable();
    function();
    return RILL_OK;
  } catch (...) {
    return fail_call(operation);
  }
}

/// For a destroy call.
inline bool may_destroy(const void* handle) noexcept {
  if (handle && abandoned()) [[unlikely]] {
    keep_reachable(handle);
    return false;
  }
  return handle;
}

/// For a call that ends a scope, and has no way to fail.
template <class Function>
void ending(const char* operation, Function function) noexcept {
  const base::tsan::Hidden hidden;
  if (!abandoned())
    or_report(operation, [&] {
      check_callable();
      function();
    });
}

/// The object behind a handle.
template <class Object, class Handle>
Object& object(Handle* handle, const char* noun) {
  if (!handle) [[unlikely]]
    fail(RILL_ERROR_INVALID_HANDLE, "the {} is empty or was moved from", noun);
  return static_cast<Object&>(*handle);
}

template <class T>
T& required(T* pointer, const char* noun = "result pointer") {
  if (!pointer) [[unlikely]]
    fail(RILL_ERROR_INVALID_ARGUMENT, "the {} is null", noun);
  return *pointer;
}

}  // namespace rill::core

// Macros, so that a file needs only the definitions of the classes that it uses.
#define RILL_CONTEXT(handle) object<Context>(handle, "context")
#define RILL_STREAM(handle) object<Stream>(handle, "stream")
#define RILL_EVENT(handle) object<Event>(handle, "event")
