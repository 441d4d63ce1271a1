rill_test_program(counted calls.cpp containers.cpp full_queue.cpp heap.cpp held_up.cpp pool.cpp quirks.cpp vendor_wait.cpp)
target_include_directories(counted PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(counted PRIVATE counted_heap)
add_test(NAME counted COMMAND counted)
set_tests_properties(counted PROPERTIES LABELS host ENVIRONMENT RILL_DEVICE=host)
# In a process of its own, so that each of its calls is the first of its kind.
rill_test_on_each_device(first_use counted [first-use])
