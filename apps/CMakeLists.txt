find_package(CLI11 2 REQUIRED)

add_executable(feedhorn feedhorn/commands.cpp feedhorn/compare.cpp feedhorn/comparison.cpp
  feedhorn/listings.cpp feedhorn/main.cpp feedhorn/new_plugin.cpp feedhorn/results.cpp
  feedhorn/test_plugin.cpp feedhorn/variants.cpp)
add_executable(Feedhorn::feedhorn ALIAS feedhorn)
target_link_libraries(feedhorn PRIVATE feedhorn-core feedhorn-conformance CLI11::CLI11)

# It finds the plugins and recipes from its own place, as the programs do.
add_library(feedhorn-run SHARED
  libfeedhorn/given_visibilities.cpp libfeedhorn/memory_stages.cpp libfeedhorn/run.cpp)
add_library(Feedhorn::run ALIAS feedhorn-run)
target_link_libraries(feedhorn-run PUBLIC feedhorn-abi PRIVATE feedhorn-core feedhorn-sdk OpenMP::OpenMP_CXX)
target_link_options(feedhorn-run PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libfeedhorn/exports.map"
  "LINKER:--no-undefined" "LINKER:-z,nodelete")
set_target_properties(feedhorn-run PROPERTIES
  OUTPUT_NAME feedhorn SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")

add_executable(feedhorn-manifest manifest/main.cpp)
add_executable(Feedhorn::manifest ALIAS feedhorn-manifest)
target_link_libraries(feedhorn-manifest PRIVATE feedhorn-core)

add_executable(feedhorn-bench
  feedhorn-bench/coherent_bench.cpp feedhorn-bench/stage_runs.cpp
  feedhorn-bench/facet_bench.cpp feedhorn-bench/predict_bench.cpp
  feedhorn-bench/imaging_bench.cpp feedhorn-bench/imaging_case.cpp feedhorn-bench/coverage.cpp
  feedhorn-bench/main.cpp feedhorn-bench/reduce_bench.cpp)
target_link_libraries(feedhorn-bench PRIVATE feedhorn-core simulated-array direct-sums-cpu CLI11::CLI11)
add_library(survey-case STATIC feedhorn-bench/survey_case.cpp)
target_link_libraries(survey-case PUBLIC pulsar-common)
feedhorn_add_plugin(bench-generate-survey SOURCES feedhorn-bench/survey_source.cpp
                    LIBRARIES survey-case FOLDER "${PROJECT_BINARY_DIR}/lib/feedhorn/bench")
target_sources(feedhorn-bench PRIVATE feedhorn-bench/search_bench.cpp)
target_link_libraries(feedhorn-bench PRIVATE survey-case)
target_sources(feedhorn-bench PRIVATE feedhorn-bench/lsqr_bench.cpp)
