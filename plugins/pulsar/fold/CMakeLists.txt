# Host code of both devices' stages, compiled once.
add_library(fold-sums OBJECT phase_choice.cpp phases.cpp profile_sums.cpp
  flagging/baseline.cpp flagging/cell_review.cpp flagging/cells.cpp flagging/flag_record.cpp
  flagging/flagger.cpp flagging/gains.cpp flagging/groups.cpp flagging/pulse_history.cpp flagging/spikes.cpp
  flagging/sub_bands.cpp flagging/window.cpp)
target_link_libraries(fold-sums PRIVATE pulsar-common)

add_plugin_on_each_device(stage-fold timing-kernels fold.cpp $<TARGET_OBJECTS:fold-sums>)
foreach(device cpu cuda)
  if(TARGET stage-fold-${device})
    target_link_libraries(stage-fold-${device} PRIVATE pulsar-flagging)
  endif()
endforeach()
feedhorn_add_plugin(stage-plot-profiles SOURCES plot_profiles.cpp profile_views.cpp
                    LIBRARIES pulsar-flagging)
