add_executable(tuner main.cpp)
target_link_libraries(tuner PRIVATE example_common)
example_gpu_code(tuner multiply.cu configurations.hpp)
example_test(tuner host COMMAND tuner 100)
example_test(tuner cuda COMMAND tuner 1000)

# A benchmark, so no test runs it.
add_executable(known_lengths known_lengths.cpp)
target_link_libraries(known_lengths PRIVATE example_common)
example_gpu_code(known_lengths known_lengths.cu)
