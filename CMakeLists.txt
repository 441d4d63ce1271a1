cmake_minimum_required(VERSION 3.25...4.1)
project(rill VERSION 0.1.0 LANGUAGES C CXX
  DESCRIPTION "One stream, event and context API over CUDA, HIP and the host")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_library(rill_warnings INTERFACE)
target_compile_options(rill_warnings INTERFACE
  $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -Wno-missing-field-initializers>
  # g++ 12 sees an overlap in every "text" + std::string (GCC bug 105329).
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)

option(RILL_SHARED "Build librill as a shared library" ON)
add_subdirectory(src)
add_subdirectory(backends/hip/dropin)
add_subdirectory(tools)

option(BUILD_TESTING "Build rill's tests" ON)
if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  option(RILL_TEST_GPU "Also run the tests that need an NVIDIA GPU" OFF)
  set(RILL_CUDA_ARCHITECTURE 90 CACHE STRING "The GPU that tests and examples are compiled for")
  find_package(CUDAToolkit QUIET)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(examples)
endif()
