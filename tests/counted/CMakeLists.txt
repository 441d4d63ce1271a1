rill_test_program(counted calls.cpp heap.cpp)
target_link_libraries(counted PRIVATE counted_heap)
add_test(NAME counted COMMAND counted)
set_tests_properties(counted PROPERTIES LABELS host ENVIRONMENT RILL_DEVICE=host)
