find_package(GTest REQUIRED)
include(GoogleTest)

add_executable(feedhorn-tests
  core/recipe_test.cpp
  plugins/device_test.cpp plugins/fft_test.cpp plugins/gridder_test.cpp plugins/tracks_test.cpp
  plugins/facets_test.cpp plugins/predictor_test.cpp ../plugins/imaging/clean/spectral_fit.cpp
  plugins/imaging_test.cpp plugins/ranks_test.cpp plugins/text_table_test.cpp
  support/operator_case.cpp
  ../plugins/imaging/make-image/beam.cpp)
target_include_directories(feedhorn-tests PRIVATE .)
target_link_libraries(feedhorn-tests PRIVATE
  feedhorn-core feedhorn-conformance simd-support simulated-array source-list wstack-planning GTest::gmock_main)
target_sources(feedhorn-tests PRIVATE plugins/pulsar_test.cpp)
target_link_libraries(feedhorn-tests PRIVATE timing-kernels-cpu)
target_sources(feedhorn-tests PRIVATE plugins/solver_test.cpp)
target_link_libraries(feedhorn-tests PRIVATE linear-system)
target_sources(feedhorn-tests PRIVATE plugins/search_test.cpp)
target_link_libraries(feedhorn-tests PRIVATE boxcars-cpu condition-cpu fldo-cpu incoherent-cpu)
gtest_discover_tests(feedhorn-tests DISCOVERY_MODE PRE_TEST)

if(MPI_C_FOUND)
  foreach(ranks 1 2 3 5)
    add_test(NAME "Collectives/${ranks}-ranks" COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/on-ranks" ${ranks}
             $<TARGET_FILE:feedhorn-tests> --gtest_filter=Collectives.* --gtest_brief=1)
    set_tests_properties("Collectives/${ranks}-ranks" PROPERTIES TIMEOUT 600)
  endforeach()
endif()

# Built here only to meet the warnings and the linter; the tests build them as a user would.
file(GLOB templates ../sdk/templates/*/*.cpp)
add_library(samples OBJECT ${templates} ../examples/c_gain.c ../examples/image_arrays.c)
target_link_libraries(samples PRIVATE Feedhorn::sdk)
target_compile_options(samples PRIVATE -O0)

# Plugins that exercise the runner, kept apart from the shipped plugins.
foreach(probe collect count faulty)
  feedhorn_add_plugin(probe-${probe} SOURCES probes/${probe}.cpp
                      FOLDER "${CMAKE_CURRENT_BINARY_DIR}/probes")
endforeach()

add_subdirectory(fuzz)
