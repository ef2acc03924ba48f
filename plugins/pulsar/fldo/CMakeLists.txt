add_library(fldo-host STATIC baseline.cpp candidate_table.cpp candidates.cpp coarse_search.cpp
  evidence.cpp findings.cpp fold_archive.cpp harmonics.cpp host_cube.cpp list_frame.cpp
  optimiser.cpp plan.cpp profile_sums.cpp refine.cpp second_look.cpp stack.cpp)
target_link_libraries(fldo-host PUBLIC pulsar-archive simd-support text-table)

add_library(fldo-cpu STATIC fold_cpu.cpp optimise_cpu.cpp)
target_link_libraries(fldo-cpu PUBLIC channels-cpu fldo-host)
if(FEEDHORN_HAVE_CUDA)
  add_library(fldo-cuda STATIC fold_cuda.cu optimise_cuda.cu)
  target_link_libraries(fldo-cuda PUBLIC channels-cuda fldo-host)
endif()

add_plugin_on_each_device(stage-fldo fldo fldo.cpp folded_cubes.cpp)
