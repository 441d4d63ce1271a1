rill_test_program(counted allocations.cpp calls.cpp heap.cpp)
set_target_properties(counted PROPERTIES ENABLE_EXPORTS ON)  # its operator new serves librill too
add_test(NAME counted COMMAND counted)
set_tests_properties(counted PROPERTIES LABELS host ENVIRONMENT RILL_DEVICE=host)
