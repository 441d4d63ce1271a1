// Inside the library a failure is an exception. The C entry points turn it into a status.
#pragma once

#include <fmt/core.h>
#include <rill/rill.h>

#include <exception>
#include <span>

#include "base/lock_order.hpp"

namespace rill::core {

/// fmt 9 has only the conversion, which fmt 12 deprecates.
template <class Format>
fmt::string_view view_of(const Format& format) {
  if constexpr (requires { format.get(); })
    return format.get();
  else
    return format;
}

/// Needs no heap, so it can describe running out of memory.
struct Failure {
  rill_status status = RILL_OK;
  int vendor_code = 0;
  const char* device = "";  // lasts as long as the process
  char text[1500] = {};
  rill_context* dead_context = nullptr;  // if the failure is fatal
};

/// Writes as much as fits, and a zero behind it.
void vformat_into(std::span<char> text, fmt::string_view format, fmt::format_args arguments);
template <class... Arguments>
void format_into(std::span<char> text, fmt::format_string<const Arguments&...> format,
                 const Arguments&... arguments) {
  vformat_into(text, view_of(format), fmt::make_format_args(arguments...));
}

[[noreturn, gnu::cold]] void vfail(const char* device, rill_status status, fmt::string_view format,
                                   fmt::format_args arguments);

/// Throws a Failure that concerns no one device.
template <class... Arguments>
[[noreturn, gnu::cold, gnu::noinline]] void fail(rill_status status,
                                                 fmt::format_string<const Arguments&...> format,
                                                 const Arguments&... arguments) {
  vfail("", status, view_of(format), fmt::make_format_args(arguments...));
}

/// Makes the exception that is being handled the thread's last error.
[[gnu::cold]] const rill_error& note_exception(const char* operation) noexcept;
/// Gives the exception that is being handled to the error handler.
[[gnu::cold]] void report_exception(const char* operation) noexcept;

/// Whether what a `catch (...)` has caught is pthread_exit or a cancellation, unwinding the thread.
/// Unless that is thrown on, the process aborts.
inline bool thread_is_ending() noexcept { return !std::current_exception(); }

/// For work with no caller to fail to. Returns whether it succeeded. If the work ends the thread,
/// which cannot unwind from here, the thread sleeps for good instead.
template <class Function>
bool or_report(const char* operation, Function function) noexcept {
  try {
    function();
    return true;
  } catch (...) {
    report_exception(operation);
    return false;
  }
}

/// Like `or_report`, for callers that the end of a thread can unwind.
template <class Function>
bool or_report_unwinding(const char* operation, Function function) {
  try {
    function();
    return true;
  } catch (...) {
    if (thread_is_ending()) throw;
    report_exception(operation);
    return false;
  }
}

/// Call before running any of the program's code, which may take locks of its own and call rill.
inline void assert_no_lock() { assert(!base::holds_lock() && "the program's code runs unlocked"); }

const rill_error& last_error();
void set_error_handler(rill_error_handler handler, void* user);
void report(const rill_error& error) noexcept;
const char* status_name(rill_status status);

inline bool is_fatal(rill_status status) {
  return status == RILL_ERROR_DEVICE_FAULT || status == RILL_ERROR_CONTEXT_LOST;
}

/// A failure with the text that goes with it, for keeping.
class ErrorRecord {
 public:
  const rill_error& error() const { return error_; }
  /// From the exception that is being handled.
  void assign_exception(const char* operation) noexcept;

 private:
  rill_error error_{RILL_OK, 0, "", "", ""};
  char message_[sizeof(Failure::text) + 128];
};

}  // namespace rill::core
