add_library(timing-kernels-cpu STATIC
  bins.cpp corrections.cpp cpu/convolver.cpp cpu/kernels.cpp cpu/leaf_filter.cpp cpu/statistics.cpp)
target_link_libraries(timing-kernels-cpu PUBLIC pulsar-common PRIVATE simd-support)
if(FEEDHORN_HAVE_CUDA)
  add_library(timing-kernels-cuda STATIC cuda/convolver.cu cuda/kernels.cu cuda/statistics.cu)
  add_as_cuda(timing-kernels-cuda bins.cpp)
  add_as_cuda(timing-kernels-cuda corrections.cpp)
  target_link_libraries(timing-kernels-cuda PUBLIC pulsar-common cuda-support)
endif()
