set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND OR NOT MPIEXEC_EXECUTABLE)
  message(STATUS "Skipping the halo example: no MPI")
  return()
endif()

add_executable(halo exchange.cpp main.cpp solver.cpp)
target_link_libraries(halo PRIVATE example_common MPI::MPI_CXX)
example_gpu_code(halo diffuse.cu diffuse.hpp)

# Open MPI as root, with more ranks than cores, over shared memory and loopback alone.
set(environment
  OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  OMPI_MCA_rmaps_base_oversubscribe=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
  OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_plm=isolated
  OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none
  OMPI_MCA_oob_tcp_if_include=lo)
foreach(ranks 2 4)
  foreach(backend host cuda)
    example_test(halo.${ranks} ${backend}
      COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:halo> 1201 203 30
      ENVIRONMENT ${environment} RILL_HOST_DEVICES=2)
  endforeach()
endforeach()
