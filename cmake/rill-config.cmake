# find_package(rill) gives rill::rill and rill::hip_dropin.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/rill-targets.cmake)
