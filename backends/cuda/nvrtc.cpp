#include "backends/cuda/nvrtc.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "backends/cuda/context.hpp"
#include "base/settings.hpp"

namespace rill::backends::cu {
namespace {

namespace fs = std::filesystem;

// nvcc takes these from the host's compiler, which NVRTC does not have. NVRTC declares the
// functions of the last three by itself. CCCL's headers declare these integers too, as the same
// types, and define the limits as macros.
constexpr const char* kIntegers = R"(#pragma once
typedef signed char int8_t; typedef short int16_t; typedef int int32_t; typedef long long int64_t;
typedef unsigned char uint8_t; typedef unsigned short uint16_t; typedef unsigned uint32_t;
typedef unsigned long long uint64_t; typedef int64_t intptr_t; typedef uint64_t uintptr_t;
#ifndef INT32_MAX
static const int32_t INT32_MAX = 2147483647, INT32_MIN = -INT32_MAX - 1;
static const int64_t INT64_MAX = 9223372036854775807, INT64_MIN = -INT64_MAX - 1;
static const uint32_t UINT32_MAX = ~0U;
static const uint64_t UINT64_MAX = ~0ULL;
#endif
)";
constexpr rill_header kStandardHeaders[] = {
    {"stdint.h", kIntegers},
    {"cstdint",
     "#include <stdint.h>\nnamespace std { using ::int8_t; using ::int16_t; using ::int32_t; "
     "using ::int64_t; using ::uint8_t; using ::uint16_t; using ::uint32_t; using ::uint64_t; "
     "using ::intptr_t; using ::uintptr_t; }\n"},
    {"stddef.h", "\n"},
    {"cstddef", "namespace std { using ::size_t; using ::ptrdiff_t; }\n"},
    {"assert.h", "\n"},
    {"math.h", "\n"},
    {"stdio.h", "\n"}};

/// The folder with the headers that belong to the NVRTC in `libraries`, or else a toolkit's.
fs::path find_headers(const fs::path& libraries, const std::vector<std::string>& roots) {
  std::vector<fs::path> candidates{libraries / "../include",
                                   libraries / "../../cuda_runtime/include"};  // from pip
  for (const fs::path root : roots) {
    candidates.push_back(root / "include");
    for (const char* target : {"x86_64-linux", "sbsa-linux"})  // from conda
      candidates.push_back(root / "targets" / target / "include");
  }
  std::error_code ignored;
  for (const fs::path& folder : candidates)
    if (fs::exists(folder / "cuda_fp16.h", ignored)) return fs::canonical(folder, ignored);
  return {};
}

}  // namespace

Nvrtc::Nvrtc() {
  // A driver loads no code from a later major version.
  std::vector<std::string> names, roots, folders;
  for (int major = api.version / 1000; major >= 11; --major)
    names.push_back(major == 11 ? "libnvrtc.so.11.2" : fmt::format("libnvrtc.so.{}", major));
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"})
    if (const std::string root = base::path_setting(variable); !root.empty()) {
      roots.push_back(root);
      folders.insert(folders.end(), {root + "/lib64", root + "/lib"});
    }
  roots.emplace_back("/usr/local/cuda");
  VendorLibrary library;
  if (!library.open(names, folders, "/usr/local/cuda/lib64") || !bind(library.handle(), "nvrtc")) {
    missing = fmt::format(
        "there is no NVRTC for this driver; install the CUDA toolkit's cuda-nvrtc, and put {} on "
        "the library path or set CUDA_HOME ({}{})",
        names.front(), library.path(), library.reason());
    return;
  }
  path_ = library.path();
  // NVRTC opens this library by its name alone, which finds it only if it is loaded or on the path.
  const fs::path folder = fs::path(path_).parent_path();
  dlopen((folder / ("libnvrtc-builtins.so." + version())).c_str(), RTLD_NOW);

  using List = int (*)(int*);
  const auto count_them =
      reinterpret_cast<List>(dlsym(library.handle(), "nvrtcGetNumSupportedArchs"));
  const auto list_them = reinterpret_cast<List>(dlsym(library.handle(), "nvrtcGetSupportedArchs"));
  if (int count = 0; count_them && list_them && count_them(&count) == 0) {
    architectures_.resize(count);
    list_them(architectures_.data());
  }

  const fs::path headers = find_headers(folder, roots);
  if (headers.empty()) return;
  include_flags_ = {"-I" + headers.string(), "-I" + (headers / "cccl").string()};
  headers_identity_ = headers;
  for (const char* file : {"cuda_fp16.h", "cub/version.cuh", "cccl/cub/version.cuh"})
    headers_identity_ += " " + identity_of_file(headers / file);
}

std::string Nvrtc::architecture_for(int device) const {
  const auto newer = std::ranges::upper_bound(architectures_, device);
  if (architectures_.empty() || (newer != architectures_.begin() && newer[-1] == device))
    return fmt::format("sm_{}", device);
  // The driver compiles PTX for any later device.
  return newer == architectures_.begin() ? "" : fmt::format("compute_{}", newer[-1]);
}

void Nvrtc::describe(int device, int* found, char* text, size_t bytes) const {
  const std::string architecture = architecture_for(device);
  RuntimeCompiler::describe(architecture + " " + headers_identity_, found, text, bytes);
  if (!architecture.empty()) return;
  *found = 0;
  std::snprintf(
      text, bytes, "%s",
      fmt::format("NVRTC {} ({}) compiles for sm_{} and later, but the GPU is sm_{}; put "
                  "an older NVRTC first on LD_LIBRARY_PATH, or set CUDA_HOME to its toolkit",
                  version(), path_, architectures_.front(), device)
          .c_str());
}

void Nvrtc::compile(int device, const rill_compilation& compilation) const {
  RuntimeCompiler::compile(compilation, "--gpu-architecture=" + architecture_for(device),
                           include_flags_, kStandardHeaders);
}

}  // namespace rill::backends::cu
