rill_test_program(load_test loop_test.cpp soak_test.cpp worker.cpp)
target_include_directories(load_test PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(load_test PRIVATE counted_heap)
rill_test_on_each_device(load load_test)
add_test(NAME load.host.checked COMMAND load_test "16 threads*")
set_tests_properties(load.host.checked PROPERTIES LABELS host ENVIRONMENT "RILL_DEVICE=host;RILL_CHECK=1")

rill_test_program(scale_test scale_test.cpp)
target_link_libraries(scale_test PRIVATE counted_heap)
add_test(NAME scale COMMAND scale_test)
# Without RILL_DEVICE it would make its 40,000 streams on the machine's GPU.
set_tests_properties(scale PROPERTIES LABELS host ENVIRONMENT RILL_DEVICE=host)
