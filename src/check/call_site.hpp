// Where the program called rill.
#pragma once

#include <array>
#include <string>

namespace rill::core::checker {

/// Return addresses, innermost first. There are enough to get out of an unoptimised C++ layer.
using CallSite = std::array<void*, 28>;

CallSite this_call_site();

/// The first frame outside rill and the standard library: "solve (main.cpp:12)" if the program has
/// debug information, else its module and offset. This runs addr2line, once for each address.
std::string describe(const CallSite& site, std::string_view kernel = {});

}  // namespace rill::core::checker
