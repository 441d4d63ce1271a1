# The images go beside the test programs, which find them there.
set(directory ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
set(images "")

if(RILL_HIP_VERSIONS)
  add_custom_command(OUTPUT ${directory}/kernels.hsaco DEPENDS kernels.hip
    COMMAND ${HIP_DEVICE_COMPILER} -x hip --cuda-device-only --offload-arch=gfx90a -nogpuinc
            -nogpulib -O1 ${CMAKE_CURRENT_SOURCE_DIR}/kernels.hip -o ${directory}/kernels.hsaco)
  list(APPEND images ${directory}/kernels.hsaco)
endif()

if(CUDAToolkit_NVCC_EXECUTABLE)
  foreach(format ptx cubin fatbin)
    add_custom_command(OUTPUT ${directory}/kernels.${format} DEPENDS kernels.cu
      COMMAND ${CUDAToolkit_NVCC_EXECUTABLE} -arch=sm_${RILL_CUDA_ARCHITECTURE} --${format}
              ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu -o ${directory}/kernels.${format})
    list(APPEND images ${directory}/kernels.${format})
  endforeach()
endif()

add_custom_target(test_kernels DEPENDS ${images})
