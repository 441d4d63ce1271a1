# Optimised, unlike other tests: a long run spends its time here.
add_library(ordering_simulation OBJECT
  driver.cpp host_side.cpp machine.cpp races.cpp
  program.cpp program_graphs.cpp program_memory.cpp program_streams.cpp)
target_link_libraries(ordering_simulation PUBLIC test_support)
target_compile_options(ordering_simulation PRIVATE -O1)
# Its memcpy must not be compiled into a call to memcpy, and runs before a sanitizer has started.
set_source_files_properties(host_side.cpp PROPERTIES
  COMPILE_OPTIONS "-fno-builtin;-U_FORTIFY_SOURCE;-fno-sanitize=all")

rill_test_program(ordering_test random_programs_test.cpp rare_cases_test.cpp single_faults_test.cpp)
target_include_directories(ordering_test PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(ordering_test PRIVATE ordering_simulation)
add_test(NAME ordering COMMAND ordering_test)
set_tests_properties(ordering PROPERTIES LABELS host TIMEOUT 600)
add_test(NAME ordering.checker COMMAND ordering_test [checker])
set_tests_properties(ordering.checker PROPERTIES LABELS host TIMEOUT 600 ENVIRONMENT RILL_CHECK=1)
