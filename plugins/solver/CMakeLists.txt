find_package(ZLIB REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

add_library(linear-system STATIC system/matrix_market.cpp system/sparse.cpp system/text_stream.cpp)
target_link_libraries(linear-system PUBLIC plugin-support PRIVATE ZLIB::ZLIB)

add_library(lsqr-method STATIC lsqr/checkpoint.cpp lsqr/dense_inverse.cpp lsqr/iteration.cpp
  lsqr/side_solves.cpp lsqr/variances.cpp)
target_link_libraries(lsqr-method PUBLIC plugin-support)

add_library(lsqr-cpu OBJECT lsqr/vectors.cpp)
target_link_libraries(lsqr-cpu PUBLIC lsqr-method)
add_library(solve-operators-cpu STATIC
  solve/cpu/observation_run.cpp solve/cpu/observations.cpp solve/cpu/sparse.cpp)
target_link_libraries(solve-operators-cpu PUBLIC simd-support)

if(FEEDHORN_HAVE_CUDA)
  add_library(lsqr-cuda OBJECT)
  add_as_cuda(lsqr-cuda lsqr/vectors.cpp)
  target_link_libraries(lsqr-cuda PUBLIC lsqr-method cuda-support)
  add_library(solve-operators-cuda STATIC solve/cuda/observations.cu solve/cuda/sparse.cu)
  target_link_libraries(solve-operators-cuda PUBLIC cuda-support)
endif()

add_plugin_on_each_device(solver-lsqr lsqr lsqr/lsqr.cpp)
add_plugin_on_each_device(stage-solve solve-operators solve/solve.cpp)

feedhorn_add_plugin(format-matrix-market SOURCES formats/matrix_market.cpp LIBRARIES linear-system)
feedhorn_add_plugin(format-gaia-system SOURCES formats/gaia_system.cpp LIBRARIES plugin-support)
feedhorn_add_plugin(format-lsqr-checkpoint SOURCES formats/lsqr_checkpoint.cpp
                    LIBRARIES plugin-support)
feedhorn_add_plugin(stage-read-system SOURCES read-system/read_system.cpp LIBRARIES linear-system)
feedhorn_add_plugin(stage-simulate-gaia SOURCES simulate-gaia/simulate_gaia.cpp
                    LIBRARIES plugin-support)
feedhorn_add_plugin(stage-simulate-astrometry SOURCES simulate-astrometry/simulate_astrometry.cpp
                    LIBRARIES plugin-support)
feedhorn_add_plugin(stage-write-gaia-system SOURCES write-gaia-system/write_gaia_system.cpp
                    LIBRARIES plugin-support)
feedhorn_add_plugin(stage-arrange-system
  SOURCES arrange-system/arrange_system.cpp arrange-system/observations.cpp
          arrange-system/stream_check.cpp LIBRARIES linear-system)
feedhorn_add_plugin(stage-write-solution SOURCES write-solution/write_solution.cpp
                    LIBRARIES plugin-support nlohmann_json::nlohmann_json)
feedhorn_add_plugin(stage-plot-solution SOURCES plot-solution/plot_solution.cpp
                    LIBRARIES plugin-support)
