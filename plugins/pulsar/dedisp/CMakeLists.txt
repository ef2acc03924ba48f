# Host code of both devices' stages, compiled once.
add_library(coherent-stage OBJECT block_plan.cpp coherent.cpp)
target_link_libraries(coherent-stage PRIVATE pulsar-common)

add_plugin_on_each_device(stage-dedisp timing-kernels dedisp.cpp $<TARGET_OBJECTS:coherent-stage>)
foreach(device cpu cuda)
  if(TARGET stage-dedisp-${device})
    target_link_libraries(stage-dedisp-${device} PRIVATE incoherent-${device})
  endif()
endforeach()
