find_package(CLI11 2 REQUIRED)

add_executable(feedhorn feedhorn/commands.cpp feedhorn/compare.cpp feedhorn/comparison.cpp
  feedhorn/listings.cpp feedhorn/main.cpp feedhorn/results.cpp)
target_link_libraries(feedhorn PRIVATE feedhorn-core CLI11::CLI11)

add_executable(feedhorn-manifest manifest/main.cpp)
add_executable(Feedhorn::manifest ALIAS feedhorn-manifest)
target_link_libraries(feedhorn-manifest PRIVATE feedhorn-core)

add_executable(feedhorn-bench
  feedhorn-bench/coherent_bench.cpp feedhorn-bench/stage_runs.cpp
  feedhorn-bench/facet_bench.cpp feedhorn-bench/predict_bench.cpp
  feedhorn-bench/imaging_bench.cpp feedhorn-bench/imaging_case.cpp
  feedhorn-bench/main.cpp feedhorn-bench/reduce_bench.cpp)
target_link_libraries(feedhorn-bench PRIVATE feedhorn-core simulated-array direct-sums-cpu CLI11::CLI11)
add_library(survey-case STATIC feedhorn-bench/survey_case.cpp)
target_link_libraries(survey-case PUBLIC pulsar-common)
feedhorn_add_plugin(bench-generate-survey SOURCES feedhorn-bench/survey_source.cpp
                    LIBRARIES survey-case FOLDER "${CMAKE_BINARY_DIR}/lib/feedhorn/bench")
target_sources(feedhorn-bench PRIVATE feedhorn-bench/search_bench.cpp)
target_link_libraries(feedhorn-bench PRIVATE survey-case)
target_sources(feedhorn-bench PRIVATE feedhorn-bench/lsqr_bench.cpp)
