# Plain CUDA programs, run bare and under rill-run. They take whichever libcuda.so.1 the loader finds,
# so one build serves the simulated driver and a GPU.
find_path(RILL_CUDA_HEADERS cudaTypedefs.h
  HINTS ${CUDAToolkit_INCLUDE_DIRS} /usr/local/cuda/include)
if(RILL_CUDA_HEADERS)
  file(STRINGS ${RILL_CUDA_HEADERS}/cuda.h is_cuda_13 REGEX "^#define CUDA_VERSION 13")
endif()
if(NOT is_cuda_13)
  message(STATUS "rill: batching is not tested, for lack of CUDA 13's headers (RILL_CUDA_HEADERS)")
  return()
endif()

set(parts ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/batching)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${parts})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${parts})
include_directories(.. ${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${RILL_CUDA_HEADERS})
link_libraries(rill_warnings Threads::Threads ${CMAKE_DL_LIBS})

add_executable(batching_test behaviour_test.cpp checking_test.cpp device_wait_test.cpp engine_test.cpp harness.cpp
  loading_test.cpp roles_test.cpp ../support/child.cpp ../../dropin/cuda/roles.cpp ${parts}/cuda_api.txt)
target_link_libraries(batching_test PRIVATE catch_main rill_batch)
target_compile_options(batching_test PRIVATE -O0)
add_dependencies(batching_test rill-run rill)
if(RILL_SANITIZE)
  target_compile_definitions(batching_test PRIVATE RILL_SANITIZED)
endif()

# With this macro the header declares every version of each function.
add_custom_command(OUTPUT ${parts}/cuda_api.txt
  COMMAND ${CMAKE_C_COMPILER} -x c -E -P -D__CUDA_API_VERSION_INTERNAL ${RILL_CUDA_HEADERS}/cuda.h
          -o ${parts}/cuda_api.txt)

foreach(variant 0 1)
  set(file ${parts}/kernels${variant}.ptx)
  if(CUDAToolkit_NVCC_EXECUTABLE)
    add_custom_command(OUTPUT ${file} DEPENDS kernels.cu kernels.hpp
      COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -ptx -arch=compute_${RILL_CUDA_ARCHITECTURE}
              -DVARIANT=${variant} ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o ${file})
    target_sources(batching_test PRIVATE ${file})
  else()
    file(WRITE ${file} "")  # the simulated driver reads only the name
  endif()
endforeach()

# Something that a test starts or loads, under a name that the test can spell.
function(add_batching_part name type)
  if(type STREQUAL "PROGRAM")
    add_executable(batching_${name} ${ARGN})
  else()
    add_library(batching_${name} ${type} ${ARGN})
  endif()
  set_target_properties(batching_${name} PROPERTIES OUTPUT_NAME ${name} SKIP_BUILD_RPATH ON)
  add_dependencies(batching_test batching_${name})
endfunction()

add_batching_part(driver SHARED simulated_driver/checking.cpp simulated_driver/contexts.cpp simulated_driver/graphs.cpp
  simulated_driver/kernels.cpp simulated_driver/streams.cpp)
set_target_properties(batching_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${parts}/simulated)
target_compile_options(batching_driver PRIVATE -O1)
target_link_options(batching_driver PRIVATE LINKER:-Bsymbolic)

add_batching_part(rig OBJECT subject/subject.cpp)
target_compile_options(batching_rig PUBLIC -O0 -g1)
target_link_libraries(batching_rig PUBLIC batching_driver)
add_batching_part(subject PROGRAM subject/blocking.cpp subject/errors.cpp subject/observers.cpp
  subject/races.cpp subject/random_programs.cpp subject/routes.cpp)
target_link_libraries(batching_subject PRIVATE batching_rig)
target_link_options(batching_subject PRIVATE LINKER:-z,now,-z,relro)

add_batching_part(device_waits PROGRAM programs/device_waits.cpp)
target_link_libraries(batching_device_waits PRIVATE batching_rig rill::rill)
target_link_options(batching_device_waits PRIVATE "LINKER:-rpath,$<TARGET_FILE_DIR:rill>")

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_CXX_FOUND AND NOT RILL_SANITIZE)
  add_batching_part(two_ranks PROGRAM programs/two_ranks.cpp)
  target_link_libraries(batching_two_ranks PRIVATE batching_rig MPI::MPI_CXX)
endif()

add_batching_part(plugin MODULE programs/plugin.cpp)
target_link_libraries(batching_plugin PRIVATE batching_driver)
add_batching_part(interposer MODULE programs/interposer.cpp)
add_batching_part(plugin_host PROGRAM programs/plugin_host.c)
add_batching_part(linked_host PROGRAM programs/plugin_host.c)
target_link_libraries(batching_linked_host PRIVATE rill::cuda_dropin)
set_target_properties(batching_linked_host PROPERTIES SKIP_BUILD_RPATH OFF)

if(NOT RILL_SANITIZE)
  add_batching_part(failing_host MODULE programs/failing_host.c)
  add_batching_part(tracer PROGRAM programs/tracer.c)
  foreach(host profiled_host asan_host asan_host_with_options)
    add_batching_part(${host} PROGRAM programs/plugin_host.c)
  endforeach()
  target_link_options(batching_profiled_host PRIVATE -pg)
  target_link_libraries(batching_profiled_host PRIVATE -Wl,--no-as-needed stdc++)
  target_link_options(batching_asan_host PRIVATE -fsanitize=address)
  target_link_options(batching_asan_host_with_options PRIVATE -fsanitize=address)
  target_compile_definitions(batching_asan_host_with_options PRIVATE OWN_ASAN_OPTIONS)
endif()

add_test(NAME batching.simulated COMMAND batching_test)
set_tests_properties(batching.simulated PROPERTIES
  LABELS host ENVIRONMENT "RILL_DEVICE=host;${RILL_MPI_ENVIRONMENT}")

if(TARGET CUDA::cupti AND EXISTS ${RILL_CUDA_HEADERS}/cupti.h)
  add_batching_part(count_with_cupti MODULE programs/count_with_cupti.cpp)
  target_link_libraries(batching_count_with_cupti PRIVATE CUDA::cupti)
endif()
if(RILL_TEST_GPU)
  add_test(NAME batching.cuda COMMAND batching_test [device])
  set_tests_properties(batching.cuda PROPERTIES
    LABELS gpu RUN_SERIAL ON ENVIRONMENT "RILL_DEVICE=cuda:0;${RILL_MPI_ENVIRONMENT}")
  if(TARGET batching_count_with_cupti)
    add_test(NAME batching.libraries COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/libraries.py ${parts}/..)
    set_tests_properties(batching.libraries PROPERTIES LABELS gpu RUN_SERIAL ON SKIP_RETURN_CODE 77)
  endif()
endif()
