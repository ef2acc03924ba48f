add_library(imaging-kernels-cpu STATIC kernels/kernels.cpp)
target_link_libraries(imaging-kernels-cpu PUBLIC direct-sums-cpu)
if(FEEDHORN_HAVE_CUDA)
  add_library(imaging-kernels-cuda STATIC)
  add_as_cuda(imaging-kernels-cuda kernels/kernels.cpp)
  target_link_libraries(imaging-kernels-cuda PUBLIC direct-sums-cuda)
endif()

add_plugin_on_each_device(stage-weight imaging-kernels weight/density.cpp weight/weight.cpp)
add_plugin_on_each_device(stage-make-image imaging-kernels
                          make-image/beam.cpp make-image/make_image.cpp)

add_library(simulated-array STATIC simulate/array.cpp)
target_link_libraries(simulated-array PUBLIC text-table)
feedhorn_add_plugin(stage-simulate-visibilities SOURCES simulate/simulate.cpp
                    LIBRARIES simulated-array direct-sums-cpu)
