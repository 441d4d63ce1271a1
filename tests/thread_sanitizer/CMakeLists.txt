# Programs that are built with ThreadSanitizer, as a user's would be, on the host backend.
if(RILL_SANITIZE OR CMAKE_CROSSCOMPILING)  # the sanitizer cannot run under qemu
  return()
endif()
add_compile_options(-fsanitize=thread -O1 -g)
add_link_options(-fsanitize=thread)
link_libraries(rill::rill rill_warnings)

# test_sanitized(NAME REPORTED_FILE PROGRAM ARGUMENT...). With no file, the program has to be clean.
function(test_sanitized name file program)
  # Some kernels place memory where the sanitizer's runtime does not expect it.
  add_test(NAME thread_sanitizer.${name} COMMAND setarch --addr-no-randomize $<TARGET_FILE:${program}> ${ARGN})
  set_tests_properties(thread_sanitizer.${name} PROPERTIES LABELS host TIMEOUT 120 ENVIRONMENT RILL_DEVICE=host)
  if(file)
    set_tests_properties(thread_sanitizer.${name} PROPERTIES
      PASS_REGULAR_EXPRESSION "ThreadSanitizer: data race.*${file}:[0-9]+.*ThreadSanitizer: reported")
  endif()
endfunction()

add_executable(sanitized_programs programs.cpp)
foreach(name two_kernels fill_and_copy blocking_copy host_reads_a_download host_writes_an_upload
        snapshot_after_a_graph indices_of_one_kernel branches_of_a_graph two_threads the_null_stream
        a_continuation a_solver)
  test_sanitized(${name} "" sanitized_programs ${name})
  test_sanitized(${name}.forgotten programs.cpp sanitized_programs ${name} forget)
endforeach()

foreach(program race loop)
  add_executable(sanitized_tutorial_${program} ${PROJECT_SOURCE_DIR}/examples/tutorial/${program}.cpp)
  target_include_directories(sanitized_tutorial_${program} PRIVATE ${PROJECT_SOURCE_DIR}/examples)
endforeach()
test_sanitized(tutorial_race race.cpp sanitized_tutorial_race)
test_sanitized(tutorial_loop "" sanitized_tutorial_loop 10)
