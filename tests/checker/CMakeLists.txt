# RILL_CHECK. Its agreement with the tests' own checker is in ../ordering.
rill_test_program(checker kernels.cpp memory.cpp order.cpp regions.cpp reports.cpp)
target_include_directories(checker PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(checker PRIVATE counted_heap)
set_source_files_properties(reports.cpp PROPERTIES COMPILE_OPTIONS -g)
rill_test_on_each_device(checker checker "~[.]")
