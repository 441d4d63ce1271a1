rill_test_program(failure_test failure_test.cpp injector.cpp scenarios.cpp)
target_link_libraries(failure_test PRIVATE counted_heap)
add_test(NAME failure COMMAND failure_test)
set_tests_properties(failure PROPERTIES LABELS host TIMEOUT 600 ENVIRONMENT RILL_HOST_THREADS=8)
