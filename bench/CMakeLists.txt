add_executable(rill-bench
  completion_rows.cpp
  copy_rows.cpp
  harness.cpp
  kernel_rows.cpp
  lumi_rows.cpp
  main.cpp
  pool_rows.cpp
  scratch_rows.cpp
  stream_rows.cpp
  sum_rows.cpp
  summary.cpp
  target.cpp
  vendor.cpp
  wait_rows.cpp)
target_include_directories(rill-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(rill-bench PRIVATE
  rill::rill benchmark::benchmark ${CMAKE_DL_LIBS} rill_fmt rill_warnings)

# An OpenMP loop is the baseline of for_each on the host.
find_package(OpenMP QUIET COMPONENTS CXX)
target_link_libraries(rill-bench PRIVATE $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)

# Where the toolkit is installed, so are <<<>>>, cuBLAS and CUB's caching allocator. Any GPU from
# Turing on can compile the older PTX.
find_path(CUB_INCLUDE_DIR cub/util_allocator.cuh HINTS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES cccl)
if(TARGET CUDA::cublas AND CUB_INCLUDE_DIR AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12)
  foreach(rows chain cuda_sum launch loop)
    add_cuda_object(rill-bench ${rows}_rows.cu -O3 -gencode=arch=compute_75,code=compute_75)
  endforeach()
  target_compile_definitions(rill-bench PRIVATE RILL_BENCH_TOOLKIT)
  target_include_directories(rill-bench SYSTEM PRIVATE ${CUB_INCLUDE_DIR})
  target_link_libraries(rill-bench PRIVATE CUDA::cudart_static CUDA::cublas)
endif()

if(TARGET CUDA::cudart_static AND TARGET rill_cuda_dropin AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12)
  add_subdirectory(batching)
endif()
