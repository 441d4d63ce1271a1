find_path(HSA_INCLUDE_DIR hsa/hsa.h PATHS /opt/rocm/include REQUIRED)

add_library(soft_hsa SHARED
  src/agent.cpp
  src/blit_kernels.cpp
  src/code_object.cpp
  src/copy.cpp
  src/executable.cpp
  src/kernels.cpp
  src/memory.cpp
  src/queue.cpp
  src/rocm6.cpp
  src/signal.cpp
  src/unsupported.cpp)
target_include_directories(soft_hsa PUBLIC include)
target_include_directories(soft_hsa SYSTEM PRIVATE ${HSA_INCLUDE_DIR})
target_link_libraries(soft_hsa PRIVATE Threads::Threads rill_warnings)
# Its threads outlive dlclose, hence nodelete.
target_link_options(soft_hsa PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/exports.map LINKER:-z,nodelete)
set_target_properties(soft_hsa PROPERTIES
  OUTPUT_NAME hsa-runtime64 SOVERSION 1
  CXX_VISIBILITY_PRESET default
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
