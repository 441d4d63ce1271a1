# Finds the real HIP runtimes that the tests run over the software HSA layer.
#
#   RILL_HIP_VERSIONS         for example 5.2;6.3; empty if the layer cannot be built
#   RILL_HIP_LIBRARY_<v>      the libamdhip64 of that version
#   RILL_HIP_ENVIRONMENT_<v>  the variables under which a program runs on it
#   HIP_INCLUDE_DIR           the system runtime's headers
#   HIP_DEVICE_COMPILER       a clang that builds code objects for gfx90a

set(RILL_HIP_PREFIXES "" CACHE STRING "Prefixes of more HIP runtimes to test, beside the system's")

find_path(HSA_INCLUDE_DIR hsa/hsa.h PATHS /opt/rocm/include)
find_path(HIP_INCLUDE_DIR hip/hip_runtime_api.h PATHS /opt/rocm/include)
find_library(HIP_SYSTEM_LIBRARY amdhip64 PATHS /opt/rocm/lib)
find_program(HIP_DEVICE_COMPILER NAMES clang-15 clang-17 amdclang clang PATHS /opt/rocm/bin)

set(RILL_HIP_VERSIONS "")
if(NOT (HSA_INCLUDE_DIR AND HIP_INCLUDE_DIR AND HIP_SYSTEM_LIBRARY AND HIP_DEVICE_COMPILER))
  message(STATUS "rill: no HIP tests, for lack of the HSA headers, HIP or clang")
  return()
endif()

list(TRANSFORM RILL_HIP_PREFIXES APPEND /lib/libamdhip64.so OUTPUT_VARIABLE libraries)
foreach(library IN LISTS HIP_SYSTEM_LIBRARY libraries)
  file(REAL_PATH ${library} file)
  if(NOT file MATCHES "\\.so\\.([0-9]+\\.[0-9]+)")
    message(FATAL_ERROR "RILL_HIP_PREFIXES: ${library} is not a HIP runtime")
  endif()
  set(version ${CMAKE_MATCH_1})
  cmake_path(GET file PARENT_PATH directory)
  list(APPEND RILL_HIP_VERSIONS ${version})
  set(RILL_HIP_LIBRARY_${version} ${library})
  # Preloaded, because a runtime's RPATH would find the real HSA library first.
  set(RILL_HIP_ENVIRONMENT_${version}
    "LD_PRELOAD=$<TARGET_FILE:soft_hsa>" "LD_LIBRARY_PATH=${directory}")
endforeach()
message(STATUS "rill: testing HIP ${RILL_HIP_VERSIONS} over the software HSA layer")
