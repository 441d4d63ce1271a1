if(NOT CUDAToolkit_NVCC_EXECUTABLE)
  message(STATUS "Skipping the PyTorch example: no CUDA toolkit")
  return()
endif()

# Python loads it with ctypes, so building it needs no PyTorch.
add_library(softmax MODULE softmax.cpp)
target_link_libraries(softmax PRIVATE rill::rill rill_warnings)
example_gpu_code(softmax softmax.cu)

if(RILL_TEST_GPU)
  execute_process(COMMAND python3 -c "import torch" RESULT_VARIABLE missing ERROR_QUIET)
  if(missing)
    message(STATUS "Skipping the PyTorch example's test: python3 has no PyTorch")
  else()
    example_test(pytorch cuda
      COMMAND python3 ${CMAKE_CURRENT_SOURCE_DIR}/beside_pytorch.py ${PROJECT_BINARY_DIR})
  endif()
endif()
