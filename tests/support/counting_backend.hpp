// The backend under test, behind a table that counts each call and can fail some. It is registered
// as "counting", through the interface that any program has.
#pragma once

#include <rill/backend.h>

#include <functional>
#include <map>
#include <rill/rill.hpp>
#include <string>

namespace test::counting {

/// How often each function of the table was called, by its name. Uncalled ones are absent.
using Calls = std::map<std::string, size_t>;

rill::Context device();
/// The calls that all threads make while `action` runs. Swaps of the capture mode are left out.
Calls calls_during(const std::function<void()>& action);

/// Asked before each call, with the function's name. Anything but RILL_OK fails the call with that
/// status. It must not allocate. Null removes it.
void set_interceptor(rill_status (*interceptor)(std::string_view function));

}  // namespace test::counting
