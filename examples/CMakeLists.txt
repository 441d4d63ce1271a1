add_executable(first_steps first_steps/first_steps.cpp)
target_link_libraries(first_steps PRIVATE rill::rill rill_warnings)
add_test(NAME example.first_steps COMMAND first_steps)
set_tests_properties(example.first_steps PROPERTIES
  PASS_REGULAR_EXPRESSION "says 4.2" FAIL_REGULAR_EXPRESSION "rill: [^R]" ENVIRONMENT RILL_CHECK=1)

add_library(example_common INTERFACE)
target_include_directories(example_common INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(example_common INTERFACE rill::rill rill_warnings)

# Where there is a CUDA compiler, builds <target>.fatbin beside the programs.
function(example_gpu_code target source)
  if(NOT CUDAToolkit_NVCC_EXECUTABLE)
    return()
  endif()
  set(image ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${target}.fatbin)
  add_custom_command(OUTPUT ${image} DEPENDS ${source} ${ARGN}
    COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -arch=sm_${RILL_CUDA_ARCHITECTURE} --fatbin
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${image})
  target_sources(${target} PRIVATE ${image})
endfunction()

# example_with_kernels(<name> <source> [<library>...]) adds <name>, built as C++, and <name>_cuda and
# <name>_hip where there are compilers for them. A project of your own calls rill_compile_kernels.
function(example_with_kernels name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE example_common ${ARGN})
  if(CUDAToolkit_NVCC_EXECUTABLE)
    add_executable(${name}_cuda)
    add_cuda_object(${name}_cuda ${source} -O2)
    target_link_libraries(${name}_cuda PRIVATE example_common ${ARGN} CUDA::cudart_static)
  endif()
  if(RILL_HIP_VERSIONS OR RILL_TEST_AMD_GPU)
    add_executable(${name}_hip)
    add_hip_object(${name}_hip ${source})
    target_link_libraries(${name}_hip PRIVATE example_common ${ARGN} ${HIP_SYSTEM_LIBRARY})
  endif()
endfunction()

# example_test(<name> host|cuda|hip COMMAND ... [EXPECT <output>] [ENVIRONMENT ...]) adds
# example.<name>.<backend>, and the same under RILL_CHECK.
function(example_test name backend)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" EXPECT "COMMAND;ENVIRONMENT")
  set(label example)
  set(suffix ${backend})
  if(backend STREQUAL "cuda")
    if(NOT RILL_TEST_GPU OR NOT CUDAToolkit_NVCC_EXECUTABLE)
      return()
    endif()
    set(label gpu)
  elseif(backend STREQUAL "hip" AND RILL_TEST_AMD_GPU)
    set(label amd-gpu)
  elseif(backend STREQUAL "hip")
    if(NOT RILL_HIP_VERSIONS)
      return()
    endif()
    set(label hip)
    list(GET RILL_HIP_VERSIONS 0 system)
    list(APPEND arg_ENVIRONMENT ${RILL_HIP_ENVIRONMENT_${system}})
    string(APPEND suffix -${system})
  endif()
  # Only the checker's summary and a loop's advice may come from rill.
  foreach(check 0 1)
    add_test(NAME example.${name}.${suffix} COMMAND ${arg_COMMAND})
    set_tests_properties(example.${name}.${suffix} PROPERTIES LABELS ${label} TIMEOUT 120
      FAIL_REGULAR_EXPRESSION "rill: [^Ra]"
      ENVIRONMENT "RILL_DEVICE=${backend};RILL_CHECK=${check};${arg_ENVIRONMENT}")
    if(arg_EXPECT)
      set_tests_properties(example.${name}.${suffix} PROPERTIES PASS_REGULAR_EXPRESSION ${arg_EXPECT})
    endif()
    string(APPEND suffix .checked)
  endforeach()
endfunction()

add_subdirectory(backend)
add_subdirectory(cholesky)
add_subdirectory(conjugate_gradients)
add_subdirectory(halo)
add_subdirectory(kokkos)
add_subdirectory(pytorch)
add_subdirectory(tuner)
add_subdirectory(tutorial)
