include(CheckCXXSourceCompiles)
block(PROPAGATE RILL_HAS_STATIC_LIBSTDCXX)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static-libstdc++ -static-libgcc)
  set(CMAKE_REQUIRED_QUIET ON)
  check_cxx_source_compiles("int main() { delete new int; }" RILL_HAS_STATIC_LIBSTDCXX)
endblock()

# add_dropin(VENDOR SOURCE...) makes rill::<vendor>_dropin, which exports what exports.map lists.
function(add_dropin vendor)
  set(target rill_${vendor}_dropin)
  add_library(${target} SHARED ${ARGN} ../common/first_use.cpp ../common/loaded_library.cpp ../common/settings.cpp)
  add_library(rill::${vendor}_dropin ALIAS ${target})
  set_property(GLOBAL APPEND PROPERTY RILL_DROPINS ${target})
  set_target_properties(${target} PROPERTIES
    EXPORT_NAME ${vendor}_dropin
    VERSION ${PROJECT_VERSION}
    SOVERSION 0
    VISIBILITY_INLINES_HIDDEN ON
    INTERPROCEDURAL_OPTIMIZATION OFF  # it would lose sight of the functions in assembly
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${target} PRIVATE
    Threads::Threads ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:rill_warnings>)
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
    LINKER:-Bsymbolic-functions LINKER:-z,nodelete)

  # A preloaded library's dependencies load first, and the program may need a newer libstdc++.
  if(RILL_HAS_STATIC_LIBSTDCXX AND NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  endif()

  # --as-needed would drop a drop-in, which the program does not call.
  target_link_options(${target} INTERFACE
    "LINKER:--no-as-needed,$<TARGET_FILE:rill::${vendor}_dropin>")
endfunction()

add_subdirectory(hip)
add_subdirectory(cuda)
