# The tests start raw HIP programs with and without the drop-in, on each runtime over soft-hsa.

add_executable(dropin_tests
  behaviour_test.cpp harness.cpp loading_test.cpp parts_test.cpp table_test.cpp
  ../support/child.cpp)
target_include_directories(dropin_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(dropin_tests PRIVATE catch_main Threads::Threads)
target_compile_options(dropin_tests PRIVATE -O0)  # nearly all of its time goes to other processes
target_compile_definitions(dropin_tests PRIVATE
  BINARY_DIR="${CMAKE_CURRENT_BINARY_DIR}"
  SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
  DROPIN="$<TARGET_FILE:rill_hip_dropin>"
  SOFT_HSA="$<TARGET_FILE:soft_hsa>")

add_dependencies(dropin_tests rill_hip_dropin soft_hsa)

function(add_dropin_test name tags version)
  add_test(NAME dropin.${name} COMMAND dropin_tests ${tags})
  set_tests_properties(dropin.${name} PROPERTIES LABELS dropin TIMEOUT 300 ENVIRONMENT
    "RILL_TEST_HIP_VERSION=${version};RILL_TEST_HIP_LIBRARY=${RILL_HIP_LIBRARY_${version}};RILL_TEST_LOADER=${RILL_HIP_LOADER_${version}}")
endfunction()

# Something that a test starts or preloads, under a name that the test can spell.
function(add_dropin_part name type)
  if(type STREQUAL "PROGRAM")
    add_executable(dropin_${name} ${ARGN})
  else()
    add_library(dropin_${name} ${type} ${ARGN})
  endif()
  set_target_properties(dropin_${name} PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE CXX
    RUNTIME_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_BINARY_DIR}>
    LIBRARY_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_BINARY_DIR}>)
  target_include_directories(dropin_${name} SYSTEM PRIVATE ${HIP_INCLUDE_DIR})
  target_compile_definitions(dropin_${name} PRIVATE __HIP_PLATFORM_AMD__)
  target_link_libraries(dropin_${name} PRIVATE rill_warnings Threads::Threads ${CMAKE_DL_LIBS})
  # A runtime may bring a newer libstdc++ than the linker's.
  target_link_options(dropin_${name} PRIVATE LINKER:--as-needed LINKER:--allow-shlib-undefined)
  add_dependencies(dropin_tests dropin_${name})
endfunction()

list(GET RILL_HIP_VERSIONS 0 system_version)
set(system_hip ${RILL_HIP_LIBRARY_${system_version}})

add_dropin_part(future_version MODULE programs/future_version.cpp)
add_dropin_part(plugin_host PROGRAM programs/plugin_host.cpp)
add_dropin_part(dlsym_dependency SHARED programs/dlsym_plugin.cpp)
target_compile_definitions(dropin_dlsym_dependency PRIVATE DEPENDENCY)
add_dropin_part(dlsym_plugin MODULE programs/dlsym_plugin.cpp)
target_link_libraries(dropin_dlsym_plugin PRIVATE dropin_dlsym_dependency)
add_dropin_part(hip_plugin SHARED programs/wrapped_calls.cpp)
target_compile_definitions(dropin_hip_plugin PRIVATE ENTRY=run_plugin)
target_link_libraries(dropin_hip_plugin PRIVATE ${system_hip})
add_dropin_part(unlinked PROGRAM programs/wrapped_calls.cpp)
target_link_libraries(dropin_unlinked PRIVATE ${system_hip})
add_dropin_part(linked PROGRAM programs/wrapped_calls.cpp)
target_link_libraries(dropin_linked PRIVATE rill::hip_dropin ${system_hip})
add_dropin_part(linked_by_hand PROGRAM programs/wrapped_calls.cpp)
target_link_libraries(dropin_linked_by_hand PRIVATE -Wl,--no-as-needed $<TARGET_FILE:rill_hip_dropin> ${system_hip})
set_target_properties(dropin_linked_by_hand PROPERTIES BUILD_RPATH $<TARGET_FILE_DIR:rill_hip_dropin>)
add_dependencies(dropin_linked_by_hand rill_hip_dropin)
add_dropin_part(linked_for_library PROGRAM programs/through_library.cpp)
target_link_libraries(dropin_linked_for_library PRIVATE rill::hip_dropin dropin_hip_plugin)

add_dropin_test(parts "[parts]" ${system_version})
add_dropin_test(loading "[loading]" ${system_version})
foreach(version IN LISTS RILL_HIP_VERSIONS)
  set(tags "[exports]")
  if(RILL_HIP_INCLUDE_${version})
    # Only C declarations, so that each name has one signature.
    add_custom_command(OUTPUT hip_api-${version}.txt
      COMMAND ${HIP_DEVICE_COMPILER} -x c -E -P -D__HIP_PLATFORM_AMD__ -I${RILL_HIP_INCLUDE_${version}}
              ${RILL_HIP_INCLUDE_${version}}/hip/hip_runtime_api.h -o hip_api-${version}.txt)
    target_sources(dropin_tests PRIVATE hip_api-${version}.txt)
    string(APPEND tags ",[header]")
  endif()
  add_dropin_test(exports.hip-${version} ${tags} ${version})
endforeach()

function(add_hipcc_output output source)
  add_custom_command(OUTPUT ${output} DEPENDS ${source} subject/kernels.hpp
    COMMAND ${HIPCC} --offload-arch=gfx90a -fPIC -O1 -w ${ARGN}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${output})
endfunction()
add_hipcc_output(kernels.o subject/kernels.hip -c)
add_hipcc_output(kernels.hsaco subject/kernels.hip --genco)
add_hipcc_output(pipeline.o programs/pipeline.hip -c)
add_hipcc_output(pipeline_spt.o programs/pipeline.hip -c -fgpu-default-stream=per-thread)
add_custom_target(dropin_device_code DEPENDS kernels.o kernels.hsaco pipeline.o pipeline_spt.o)

add_dropin_part(plain_promotion MODULE programs/plain_promotion.cpp)
add_dropin_part(pipeline_bodies MODULE programs/pipeline_bodies.cpp)
target_link_libraries(dropin_pipeline_bodies PRIVATE soft_hsa)
add_dropin_part(subject OBJECT
  subject/bypass.cpp
  subject/capture_rules.cpp
  subject/device_rules.cpp
  subject/entry_points.cpp
  subject/random_programs.cpp
  subject/sharing.cpp
  subject/stream_rules.cpp
  subject/subject.cpp
  subject/threads.cpp)
target_include_directories(dropin_subject PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(dropin_subject PUBLIC soft_hsa)
target_compile_options(dropin_subject PRIVATE -O0)
target_compile_definitions(dropin_subject PRIVATE
  SUBJECT_MODULE="${CMAKE_CURRENT_BINARY_DIR}/kernels.hsaco")

foreach(version IN LISTS RILL_HIP_VERSIONS)
  add_dropin_part(subject-${version} PROGRAM kernels.o)
  target_link_libraries(dropin_subject-${version} PRIVATE dropin_subject)
  add_dropin_part(pipeline-${version} PROGRAM pipeline.o)
  add_dropin_part(pipeline_spt-${version} PROGRAM pipeline_spt.o)
  foreach(program subject pipeline pipeline_spt)
    target_link_libraries(dropin_${program}-${version} PRIVATE ${RILL_HIP_LIBRARY_${version}})
    add_dependencies(dropin_${program}-${version} dropin_device_code)
  endforeach()
  add_dropin_test(hip-${version} "[behaviour]" ${version})
endforeach()
