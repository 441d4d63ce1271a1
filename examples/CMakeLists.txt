add_executable(first_steps first_steps.cpp)
target_link_libraries(first_steps PRIVATE rill::rill rill_warnings)
add_test(NAME example.first_steps COMMAND first_steps)
set_tests_properties(example.first_steps PROPERTIES PASS_REGULAR_EXPRESSION "says 4.2")
