# After k steps the peak is C(2k, k) / 4^k.
set(right "the peak is 0.01784")
foreach(program one_stream race)
  add_executable(tutorial_${program} ${program}.cpp)
  target_link_libraries(tutorial_${program} PRIVATE example_common)
endforeach()
target_compile_options(tutorial_race PRIVATE -g)  # for the files and lines in its report
example_with_kernels(tutorial_loop loop.cpp)

example_test(tutorial_one_stream host COMMAND tutorial_one_stream EXPECT ${right})
example_test(tutorial_loop host COMMAND tutorial_loop 10 EXPECT ${right} ENVIRONMENT RILL_LOOP=graph)
example_test(tutorial_loop cuda COMMAND tutorial_loop_cuda 10 EXPECT ${right})
example_test(tutorial_loop hip COMMAND tutorial_loop_hip 10 EXPECT ${right})

add_test(NAME example.tutorial_race COMMAND tutorial_race)
set_tests_properties(example.tutorial_race PROPERTIES LABELS example ENVIRONMENT "RILL_DEVICE=host;RILL_CHECK=1"
  PASS_REGULAR_EXPRESSION "make stream 'solve' wait for stream 'output'.*found 1 race and 0 possible")
