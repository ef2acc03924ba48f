add_library(imaging-kernels-cpu STATIC kernels/kernels.cpp)
target_link_libraries(imaging-kernels-cpu PUBLIC direct-sums-cpu)
if(FEEDHORN_HAVE_CUDA)
  add_library(imaging-kernels-cuda STATIC)
  add_as_cuda(imaging-kernels-cuda kernels/kernels.cpp)
  target_link_libraries(imaging-kernels-cuda PUBLIC direct-sums-cuda)
endif()

add_plugin_on_each_device(stage-weight imaging-kernels weight/density.cpp weight/weight.cpp)

add_subdirectory(sky)

add_library(clean-kernels-cpu STATIC clean/clark_cpu.cpp clean/pixels.cpp clean/smoother.cpp)
target_link_libraries(clean-kernels-cpu PUBLIC simd-support)

# Host code, compiled once for both devices. Its objects go into each plugin.
add_library(imager OBJECT
  clean/cleaner.cpp clean/components.cpp clean/minor_cycle.cpp clean/spectral_fit.cpp
  make-image/beam.cpp make-image/beam_fit.cpp make-image/data_sample.cpp
  make-image/deconvolution.cpp make-image/frequency_bins.cpp make-image/given_files.cpp
  make-image/held_data.cpp make-image/imager.cpp make-image/products.cpp make-image/setup.cpp)
target_link_libraries(imager PUBLIC sky-model)
add_library(imager-cpu INTERFACE)
target_link_libraries(imager-cpu INTERFACE clean-kernels-cpu mosaic-cpu imaging-kernels-cpu sky-model)

if(FEEDHORN_HAVE_CUDA)
  add_library(clean-kernels-cuda STATIC clean/clark_cuda.cu)
  add_as_cuda(clean-kernels-cuda clean/pixels.cpp)
  add_as_cuda(clean-kernels-cuda clean/smoother.cpp)
  target_link_libraries(clean-kernels-cuda PUBLIC cuda-support)
  add_library(imager-cuda INTERFACE)
  target_link_libraries(imager-cuda INTERFACE clean-kernels-cuda mosaic-cuda imaging-kernels-cuda sky-model)
endif()
add_plugin_on_each_device(stage-make-image imager make-image/make_image.cpp $<TARGET_OBJECTS:imager>)

add_library(simulated-array STATIC simulate/array.cpp)
target_link_libraries(simulated-array PUBLIC text-table)
feedhorn_add_plugin(stage-simulate-visibilities SOURCES simulate/simulate.cpp
                    LIBRARIES simulated-array direct-sums-cpu)
add_subdirectory(predict)
