# Host code of both devices' stages, compiled once.
add_library(fold-sums OBJECT phase_choice.cpp phases.cpp profile_sums.cpp)
target_link_libraries(fold-sums PRIVATE pulsar-common)

add_plugin_on_each_device(stage-fold timing-kernels fold.cpp $<TARGET_OBJECTS:fold-sums>)
feedhorn_add_plugin(stage-plot-profiles SOURCES plot_profiles.cpp profile_views.cpp
                    LIBRARIES pulsar-common)
