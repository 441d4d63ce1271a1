add_library(conjugate_gradients_main OBJECT main.cpp)
target_link_libraries(conjugate_gradients_main PUBLIC example_common)

find_package(BLAS QUIET)
if(BLAS_FOUND)
  add_executable(conjugate_gradients solver.cpp fused.cpp host.cpp)
  target_link_libraries(conjugate_gradients PRIVATE conjugate_gradients_main BLAS::BLAS)
  # By itself, a loop on the host stays eager.
  example_test(conjugate_gradients host COMMAND conjugate_gradients 1 2 40
    ENVIRONMENT RILL_LOOP=graph OPENBLAS_NUM_THREADS=1)
else()
  message(STATUS "Skipping the conjugate gradients example for the host: no BLAS")
endif()

if(TARGET CUDA::cublas)
  add_executable(conjugate_gradients_cuda)
  foreach(source solver.cpp fused.cpp cuda.cu)
    add_cuda_object(conjugate_gradients_cuda ${source} -O2)
  endforeach()
  target_link_libraries(conjugate_gradients_cuda
    PRIVATE conjugate_gradients_main CUDA::cublas CUDA::cudart_static)
  example_test(conjugate_gradients cuda COMMAND conjugate_gradients_cuda 2 128)
else()
  message(STATUS "Skipping the conjugate gradients example for CUDA: no cuBLAS")
endif()
