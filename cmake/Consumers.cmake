# What linking rill::rill gives a program, beside the headers.
#
#   RILL_CXX_RUNTIME  the libraries that a C program needs beside the static librill

# CMake refuses a C++ feature in a directory that has only C, if another directory has C++.
target_compile_features(rill INTERFACE $<$<BOOL:$<CXX_COMPILER_ID>>:cxx_std_17>)

set(RILL_CXX_RUNTIME ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM RILL_CXX_RUNTIME ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_DUPLICATES RILL_CXX_RUNTIME)
if(NOT BUILD_SHARED_LIBS)
  foreach(library IN LISTS RILL_CXX_RUNTIME)
    target_link_libraries(rill INTERFACE $<$<NOT:$<LINK_LANGUAGE:CXX>>:${library}>)
  endforeach()
endif()
