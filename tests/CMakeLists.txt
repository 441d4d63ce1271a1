include(${PROJECT_SOURCE_DIR}/cmake/HipRuntimes.cmake)

# Catch2 2 and 3 behind one target, with a main() of its own in catch_main.
find_package(Catch2 REQUIRED)
add_library(catch_main OBJECT support/catch_main.cpp)
target_include_directories(catch_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(catch_main PUBLIC RILL_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
target_compile_options(catch_main PRIVATE -O0)
target_link_libraries(catch_main PUBLIC Catch2::Catch2 rill_warnings)

add_library(test_support STATIC
  support/child.cpp support/counting_backend.cpp support/kernels.cpp support/rig.cpp)
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC rill::rill Threads::Threads ${CMAKE_DL_LIBS} rill_warnings)
add_library(counted_heap OBJECT support/heap.cpp)
target_link_libraries(counted_heap PUBLIC test_support)

add_subdirectory(kernels)
add_dependencies(test_support test_kernels)

# A Catch2 program over rill. Tests are built unoptimised, which halves their build time.
function(rill_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE catch_main test_support)
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
endfunction()

# Adds <name>.<device> for the host, each HIP runtime and, if asked for, the GPU. Each has two
# devices where it can, and enough hardware queues that a held stream holds no other.
function(rill_test_on_each_device name)
  add_test(NAME ${name}.host COMMAND ${ARGN})
  set_tests_properties(${name}.host PROPERTIES
    LABELS host ENVIRONMENT "RILL_DEVICE=host;RILL_HOST_DEVICES=2")
  foreach(version IN LISTS RILL_HIP_VERSIONS)
    add_test(NAME ${name}.hip-${version} COMMAND ${ARGN})
    set_tests_properties(${name}.hip-${version} PROPERTIES LABELS hip
      ENVIRONMENT "RILL_DEVICE=hip:0;GPU_MAX_HW_QUEUES=16;${RILL_HIP_ENVIRONMENT_${version}}")
  endforeach()
  if(RILL_TEST_GPU)
    add_test(NAME ${name}.cuda COMMAND ${ARGN})
    set_tests_properties(${name}.cuda PROPERTIES
      LABELS gpu RUN_SERIAL ON ENVIRONMENT "RILL_DEVICE=cuda:0;CUDA_DEVICE_MAX_CONNECTIONS=32")
  endif()
endfunction()

if(RILL_HIP_VERSIONS)
  add_subdirectory(support/soft_hsa)
endif()

add_subdirectory(conformance)
add_subdirectory(counted)
add_subdirectory(failure)
add_subdirectory(load)
add_subdirectory(ordering)
add_subdirectory(process)
add_subdirectory(vendor)
if(RILL_HIP_VERSIONS)
  add_subdirectory(dropin)
  add_subdirectory(${PROJECT_SOURCE_DIR}/bench/dropin ${PROJECT_BINARY_DIR}/bench/dropin)
endif()
