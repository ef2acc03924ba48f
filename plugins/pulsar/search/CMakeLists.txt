add_library(pulsar-flagging STATIC flagging/channel_flags.cpp flagging/flag_map.cpp flagging/mask.cpp
  flagging/rfifind.cpp)
target_link_libraries(pulsar-flagging PUBLIC pulsar-common)

# Host code is compiled once, and linked with each device's kernels.
add_library(channels-host OBJECT channels/blocks.cpp channels/history.cpp)
add_library(incoherent-host OBJECT dedisp/incoherent.cpp)
add_library(search-planning STATIC dedisp/plan.cpp dedisp/stagings.cpp find-pulses/clusters.cpp
  find-pulses/findings.cpp find-pulses/sifting.cpp)
foreach(library channels-host incoherent-host search-planning)
  target_link_libraries(${library} PUBLIC pulsar-flagging)
endforeach()

function(add_search_kernels device suffix support)
  add_library(channels-${device} STATIC channels/kernels_${suffix} $<TARGET_OBJECTS:channels-host>)
  target_link_libraries(channels-${device} PUBLIC pulsar-flagging ${support})
  add_library(condition-${device} STATIC condition/kernels_${suffix} condition/conditioner.cpp)
  add_library(incoherent-${device} STATIC dedisp/dedisperser_${suffix} $<TARGET_OBJECTS:incoherent-host>)
  add_library(boxcars-${device} STATIC find-pulses/boxcars_${suffix} find-pulses/closeups.cpp)
  foreach(library condition incoherent boxcars)
    target_link_libraries(${library}-${device} PUBLIC channels-${device} search-planning)
  endforeach()
endfunction()

set(condition_loops condition/areas.cpp condition/bandpass.cpp condition/baselines.cpp
  condition/excision.cpp condition/flag_counts.cpp condition/masked_cells.cpp)
add_search_kernels(cpu cpu.cpp simd-support)
target_sources(condition-cpu PRIVATE ${condition_loops})
target_sources(boxcars-cpu PRIVATE find-pulses/portraits.cpp find-pulses/waterfall.cpp)
if(FEEDHORN_HAVE_CUDA)
  add_search_kernels(cuda cuda.cu cuda-support)
  foreach(source ${condition_loops})
    add_as_cuda(condition-cuda ${source})
  endforeach()
  add_as_cuda(boxcars-cuda find-pulses/portraits.cpp)
  add_as_cuda(boxcars-cuda find-pulses/waterfall.cpp)
endif()

add_plugin_on_each_device(stage-condition condition condition/condition.cpp)
add_plugin_on_each_device(stage-find-pulses boxcars find-pulses/find_pulses.cpp)
feedhorn_add_plugin(stage-write-series SOURCES write-series/write_series.cpp LIBRARIES pulsar-common)
