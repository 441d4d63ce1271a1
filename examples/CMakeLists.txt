add_executable(first_steps first_steps.cpp)
target_link_libraries(first_steps PRIVATE rill::rill rill_warnings)
add_test(NAME example.first_steps COMMAND first_steps)
set_tests_properties(example.first_steps PROPERTIES PASS_REGULAR_EXPRESSION "says 4.2")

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

# example_test(<name> host|cuda COMMAND ... [ENVIRONMENT ...]) adds example.<name>.<backend>.
function(example_test name backend)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "COMMAND;ENVIRONMENT")
  set(label example)
  if(backend STREQUAL "cuda")
    if(NOT RILL_TEST_GPU OR NOT CUDAToolkit_NVCC_EXECUTABLE)
      return()
    endif()
    set(label gpu)
  endif()
  add_test(NAME example.${name}.${backend} COMMAND ${arg_COMMAND})
  set_tests_properties(example.${name}.${backend} PROPERTIES
    LABELS ${label} TIMEOUT 120 ENVIRONMENT "RILL_DEVICE=${backend};${arg_ENVIRONMENT}")
endfunction()

add_subdirectory(cholesky)
add_subdirectory(halo)
add_subdirectory(pytorch)
add_subdirectory(tuner)

# The README shows this program whole.
file(READ first_steps.cpp program)
file(READ ${PROJECT_SOURCE_DIR}/README.md readme)
string(FIND "${readme}" "${program}" place)
if(place EQUAL -1)
  message(FATAL_ERROR "README.md no longer shows examples/first_steps.cpp as it is")
endif()
