# The Python package, on rill's public API. In a build tree it is in python/rill, for PYTHONPATH.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind 2.10 CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/rill)
block()
  set(CMAKE_UNITY_BUILD OFF)  # for nanobind's own sources
  nanobind_add_module(rill_python NOMINSIZE NB_SUPPRESS_WARNINGS
    src/calls.cpp src/context.cpp src/copies.cpp src/exchange.cpp src/graphs.cpp src/kernels.cpp
    src/launches.cpp src/memory.cpp src/module.cpp src/spans.cpp src/streams.cpp src/work.cpp)
endblock()
target_link_libraries(rill_python PRIVATE rill::rill rill_warnings)
target_compile_options(rill_python PRIVATE -O2)
set_target_properties(rill_python PROPERTIES
  OUTPUT_NAME _rill LIBRARY_OUTPUT_DIRECTORY ${package} INSTALL_RPATH $ORIGIN UNITY_BUILD ${CMAKE_UNITY_BUILD})
file(GLOB files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/rill rill/*.py rill/py.typed)
foreach(file IN LISTS files)
  configure_file(rill/${file} ${package}/${file} COPYONLY)
endforeach()
nanobind_add_stub(rill_python_stubs MODULE rill._rill OUTPUT ${package}/_rill.pyi
  PYTHON_PATH ${CMAKE_CURRENT_BINARY_DIR} INCLUDE_PRIVATE DEPENDS rill_python)

if(SKBUILD)
  install(TARGETS rill_python LIBRARY DESTINATION rill)
  install(FILES ${package}/_rill.pyi DESTINATION rill)
  # A wheel has no links. Under this name, other extensions that link rill share the one library.
  install(FILES $<TARGET_FILE:rill> DESTINATION rill RENAME librill.so.${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

  # rill-run is a native program, so that no interpreter changes its signals or its environment.
  install(TARGETS rill-run RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})
  # Not in lib, which `pip install --target` leaves out.
  install(FILES $<TARGET_FILE:rill> DESTINATION ${SKBUILD_DATA_DIR}/libexec/rill  # for --check
    RENAME librill.so.${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  get_property(dropins GLOBAL PROPERTY RILL_DROPINS)
  foreach(dropin IN LISTS dropins)
    install(FILES $<TARGET_FILE:${dropin}> DESTINATION ${SKBUILD_DATA_DIR}/libexec/rill
      RENAME $<TARGET_SONAME_FILE_NAME:${dropin}>)
  endforeach()
endif()
