add_library(timing-kernels-cpu STATIC
  bins.cpp cpu/convolver.cpp cpu/kernels.cpp cpu/leaf_filter.cpp)
target_link_libraries(timing-kernels-cpu PUBLIC pulsar-common PRIVATE simd-support)
if(FEEDHORN_HAVE_CUDA)
  add_library(timing-kernels-cuda STATIC cuda/convolver.cu cuda/kernels.cu)
  add_as_cuda(timing-kernels-cuda bins.cpp)
  target_link_libraries(timing-kernels-cuda PUBLIC pulsar-common cuda-support)
endif()
