feedhorn_add_plugin(device-cpu SOURCES cpu/cpu.cpp LIBRARIES simd-support)
if(FEEDHORN_HAVE_CUDA)
  feedhorn_add_plugin(device-cuda SOURCES cuda/cuda.cpp cuda/staged_copier.cpp
                      LIBRARIES cuda-support)
endif()
