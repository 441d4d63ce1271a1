# The frozen clients, as a project of their own over an installed rill. Only the files that
# SHA256SUMS lists are frozen.
cmake_minimum_required(VERSION 3.25...4.1)
project(frozen LANGUAGES C CXX)

find_package(rill 0.1 REQUIRED)
link_libraries(rill::rill)
set(CMAKE_C_STANDARD 99)

add_library(backend OBJECT backend.c)
add_executable(c_client client.c)
add_executable(cpp17_client client.cpp)
add_executable(cpp20_client client.cpp)  # which adds the coroutines
set_target_properties(cpp17_client PROPERTIES CXX_STANDARD 17)
set_target_properties(cpp20_client PROPERTIES CXX_STANDARD 20)

enable_testing()
foreach(client c_client cpp17_client cpp20_client)
  target_link_libraries(${client} PRIVATE backend)
  add_test(NAME frozen.${client} COMMAND ${client} ${client}.image)
  set_tests_properties(frozen.${client} PROPERTIES ENVIRONMENT RILL_HOST_DEVICES=2 TIMEOUT 60)
endforeach()
