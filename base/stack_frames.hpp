// Turns return addresses into function names and source lines, with addr2line.
#pragma once

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <sstream>
#include <vector>

#include "base/immortal.hpp"
#include "base/mutex.hpp"
#include "base/symbol_name.hpp"

namespace rill::base {

struct Frame {
  std::string symbol;       ///< mangled; empty if it is not known
  std::string place;        ///< file and line, or else module and offset
  bool in_library = false;  ///< in rill, or a library of CUDA's or the system's

  /// Whether the function's outermost namespace has this mangled name, such as "6Kokkos".
  bool is_in_namespace(std::string_view name) const {
    if (!symbol.starts_with("_Z")) return false;
    const size_t start = std::min(symbol.find_first_not_of("ZNKLRO", 2), symbol.size());
    return std::string_view(symbol).substr(start).starts_with(name);
  }

  bool is_rill_or_standard() const {
    return is_in_namespace("4rill") || is_in_namespace("St") || is_in_namespace("9__gnu_cxx") ||
           symbol.starts_with("rill_") || place.find("/include/rill/") != std::string::npos ||
           place.find("/include/c++/") != std::string::npos;
  }

  bool is_device_stub() const { return symbol.find("__device_stub_") != std::string::npos; }

  /// Whether this is the host function that nvcc makes under a kernel's name. Where that function
  /// is inlined its name is not mangled, and it is told by its call of the device stub.
  bool is_launcher_of(std::string_view kernel, bool calls_stub) const {
    if (symbol.empty()) return false;
    const std::string name = symbol.substr(0, symbol.find('<'));
    return symbol == kernel ||
           (calls_stub && kernel.find(std::to_string(name.size()) + name) != std::string::npos);
  }

  /// The CUDA runtime is usually linked statically, so its frames are in the program's own file.
  bool is_programs_own() const {
    const bool is_runtime = (symbol.starts_with("cuda") && std::isupper(symbol[4])) ||
                            symbol.starts_with("libcudart") || symbol.starts_with("__cuda") ||
                            is_device_stub() ||
                            place.find("/cuda_runtime.h") != std::string::npos ||
                            place.find("/include/crt/") != std::string::npos;
    return !in_library && !is_runtime && !is_rill_or_standard() && !is_in_namespace("6Kokkos") &&
           !is_in_namespace("6thrust") && !is_in_namespace("3cub");
  }

  /// For example "main.cpp:12 (solve)".
  std::string text() const {
    if (symbol.empty()) return place;
    constexpr size_t kLongestName = 120;  // a template's can fill pages
    const std::string name = plain_name(symbol.c_str());
    return place + " (" + name.substr(0, kLongestName) +
           (name.size() > kLongestName ? "...)" : ")");
  }
};

/// An address has several frames if calls were inlined there. The innermost is first.
using Frames = std::vector<Frame>;

namespace detail {

/// Whether a module's frames need no names.
inline bool is_library(std::string_view file) {
  return file.starts_with("libcu") || file.starts_with("libc.so") ||
         file.starts_with("libstdc++") || file.starts_with("libnccl") ||
         file.starts_with("librill") || file.starts_with("libtsan");
}

struct KnownFrames {
  Mutex mutex;
  std::map<void*, Frames> frames RILL_GUARDED_BY(mutex);
};

inline std::string hexadecimal(uintptr_t value) {
  char text[24];
  std::snprintf(text, sizeof text, "%#zx", value);
  return text;
}

/// Empty if it cannot be run. It gets no environment, since what was preloaded is not meant for it.
inline std::string output_of(std::vector<std::string> command) {
  std::vector<char*> arguments(command.size() + 1);
  std::ranges::transform(command, arguments.begin(), [](std::string& word) { return word.data(); });
  char* const no_environment[] = {nullptr};
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return "";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const bool started =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), no_environment) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output;
  char part[4096];
  for (ssize_t count = 0; (count = TEMP_FAILURE_RETRY(read(ends[0], part, sizeof part))) > 0;)
    output.append(part, count);
  close(ends[0]);
  if (started) TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return output;
}

inline Frames look_up(void* return_address) {
  const char* call = static_cast<const char*>(return_address) - 1;
  Dl_info info{};
  link_map* module = nullptr;
  if (!dladdr1(call, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP))
    return {{"", hexadecimal(reinterpret_cast<uintptr_t>(return_address))}};
  // Under an explicit loader, /proc/self/exe is that loader, and the program is named by argv[0].
  std::error_code ignored;
  std::filesystem::path file = module->l_name;
  if (file.empty()) file = std::filesystem::read_symlink("/proc/self/exe", ignored);
  if (file.filename().string().starts_with("ld-linux")) file = info.dli_fname;
  const std::string offset = hexadecimal(reinterpret_cast<uintptr_t>(call) - module->l_addr);
  const std::string unknown = file.string() + "+" + offset;
  if (is_library(file.filename().string())) return {{"", unknown, true}};

  Frames frames;
  std::istringstream lines(
      output_of({"addr2line", "--inlines", "--functions", "-e", file, offset}));
  for (std::string symbol, place; std::getline(lines, symbol) && std::getline(lines, place);) {
    const bool has_line = !place.starts_with("??") && !place.ends_with(":?");
    frames.push_back({symbol == "??" ? "" : symbol,
                      has_line ? place.substr(0, place.find(" (discriminator")) : unknown});
  }
  return frames.empty() ? Frames{{"", unknown}} : frames;
}

}  // namespace detail

/// The frames of a return address, or none for null. This runs addr2line once for each address.
inline Frames frames_at(void* address) {
  if (!address) return {};
  auto& known = immortal<detail::KnownFrames>();
  Lock lock(known.mutex);
  if (const auto found = known.frames.find(address); found != known.frames.end())
    return found->second;
  lock.unlock();
  Frames frames = detail::look_up(address);
  lock.lock();
  return known.frames[address] = std::move(frames);
}

}  // namespace rill::base
