add_library(direct-sums-cpu STATIC direct/sums_cpu.cpp)
target_link_libraries(direct-sums-cpu PUBLIC simd-support)

add_library(wstack-planning STATIC
  wstack/correction.cpp wstack/kernel.cpp wstack/layout.cpp wstack/occupancy.cpp wstack/plan.cpp
  wstack/planning.cpp wstack/scheme.cpp wstack/sectors.cpp wstack/slab_route.cpp
  wstack/tile_route.cpp wstack/tracks/compression.cpp)
target_link_libraries(wstack-planning PUBLIC plugin-support)

add_library(wstack-engine-cpu OBJECT wstack/moves.cpp wstack/sweeps.cpp wstack/windows.cpp
  wstack/tracks/survey.cpp wstack/cpu/factors.cpp wstack/cpu/patch.cpp wstack/cpu/planes.cpp
  wstack/cpu/resample.cpp wstack/cpu/row_screen.cpp wstack/cpu/run_index.cpp wstack/cpu/spreader.cpp)
target_link_libraries(wstack-engine-cpu PUBLIC wstack-planning simd-support)

if(FEEDHORN_HAVE_CUDA)
  add_library(direct-sums-cuda STATIC direct/sums_cuda.cu)
  target_link_libraries(direct-sums-cuda PUBLIC cuda-support)

  add_library(wstack-engine-cuda OBJECT
    wstack/cuda/planes.cu wstack/cuda/resample.cu wstack/cuda/sample_index.cu wstack/cuda/spreader.cu)
  add_as_cuda(wstack-engine-cuda wstack/moves.cpp)
  add_as_cuda(wstack-engine-cuda wstack/sweeps.cpp)
  add_as_cuda(wstack-engine-cuda wstack/tracks/survey.cpp)
  add_as_cuda(wstack-engine-cuda wstack/windows.cpp)
  target_link_libraries(wstack-engine-cuda PUBLIC wstack-planning cuda-support)
endif()

add_plugin_on_each_device(gridder-direct direct-sums direct/direct.cpp)
add_plugin_on_each_device(gridder-wstack wstack-engine wstack/wstack.cpp)

add_library(mosaic-cpu STATIC facet/mosaic.cpp)
target_link_libraries(mosaic-cpu PUBLIC plugin-support)
add_library(facet-engine-cpu STATIC facet/spread_cpu.cpp facet/sums.cpp)
target_link_libraries(facet-engine-cpu PUBLIC mosaic-cpu wstack-engine-cpu
                      INTERFACE $<TARGET_OBJECTS:wstack-engine-cpu>)
if(FEEDHORN_HAVE_CUDA)
  add_library(mosaic-cuda STATIC)
  add_as_cuda(mosaic-cuda facet/mosaic.cpp)
  target_link_libraries(mosaic-cuda PUBLIC cuda-support)
  add_library(facet-engine-cuda STATIC facet/spread_cuda.cu)
  add_as_cuda(facet-engine-cuda facet/sums.cpp)
  target_link_libraries(facet-engine-cuda PUBLIC mosaic-cuda wstack-engine-cuda
                        INTERFACE $<TARGET_OBJECTS:wstack-engine-cuda>)
endif()
add_plugin_on_each_device(gridder-facet facet-engine facet/design.cpp facet/facet.cpp)
