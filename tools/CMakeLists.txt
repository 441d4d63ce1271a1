add_executable(rill-info rill_info.cpp)
target_link_libraries(rill-info PRIVATE rill::rill rill_warnings)
