include(${PROJECT_SOURCE_DIR}/cmake/HipRuntimes.cmake)

# Catch2 2 and 3 behind one target, with a main() of its own in catch_main.
find_package(Catch2 REQUIRED)
add_library(catch_main OBJECT support/catch_main.cpp)
target_include_directories(catch_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(catch_main PUBLIC RILL_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
target_compile_options(catch_main PRIVATE -O0)
target_link_libraries(catch_main PUBLIC Catch2::Catch2 rill_warnings)

if(RILL_HIP_VERSIONS)
  add_subdirectory(support/soft_hsa)
endif()
