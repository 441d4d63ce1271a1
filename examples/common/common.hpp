// What the examples share: their arguments, their GPU code and their way of failing.
#pragma once

#include <charconv>
#include <cstdio>
#include <filesystem>
#include <rill/rill.hpp>
#include <string_view>

namespace example {

inline int positive_number(const std::string& what, std::string_view text) {
  int value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc() || end != text.end() || value <= 0)
    throw std::invalid_argument(what + " is '" + std::string(text) +
                                "', not a positive whole number");
  return value;
}

inline bool is_host(rill::Context context) {
  return context.info().capabilities & RILL_CAPABILITY_HOST_KERNELS;
}

/// The build puts `name`.fatbin beside the programs.
inline rill::Module load_gpu_code(rill::Context context, const std::string& name) {
  const auto directory = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return rill::Module::load_file(context, directory / (name + ".fatbin"));
}

/// Runs `body`, and turns an exception into a message and an exit status.
template <class Body>
int run(Body body) {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}

}  // namespace example
