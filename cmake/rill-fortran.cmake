# Gives a project that has enabled Fortran the target rill::fortran. A module file works only with
# the compiler that made it, so the sources in rill_fortran_sources are built in that project.
if(CMAKE_Fortran_COMPILER_LOADED AND NOT TARGET rill_fortran)
  add_library(rill_fortran STATIC EXCLUDE_FROM_ALL)
  foreach(name IN ITEMS rill.f90 rill_arrays.F90 rill_c.f90 rill_callbacks.f90 rill_handles.f90 rill_kernels.f90
                        rill_transfers.f90 rill_typed.F90)
    target_sources(rill_fortran PRIVATE ${rill_fortran_sources}/${name})
  endforeach()
  add_library(rill::fortran ALIAS rill_fortran)
  set_target_properties(rill_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/rill-modules POSITION_INDEPENDENT_CODE ON)
  target_include_directories(rill_fortran
    PRIVATE ${rill_fortran_sources} INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/rill-modules)
  # Its procedures are called from several threads, and from its own callbacks.
  target_compile_options(rill_fortran PRIVATE $<$<Fortran_COMPILER_ID:GNU>:-frecursive>)
  if(CMAKE_Fortran_COMPILER_ID STREQUAL "LLVMFlang" AND CMAKE_Fortran_COMPILER_VERSION VERSION_LESS 20)
    target_compile_options(rill_fortran PRIVATE "SHELL:-mmlir -allow-assumed-rank")
  endif()
  target_link_libraries(rill_fortran PUBLIC rill::rill)
endif()
