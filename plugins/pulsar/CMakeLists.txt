add_library(pulsar-common STATIC
  common/ephemeris.cpp common/mjd.cpp common/observation.cpp common/phase_model.cpp
  common/polyco.cpp common/product_map.cpp common/text.cpp)
target_link_libraries(pulsar-common PUBLIC text-table)

add_library(pulsar-archive STATIC archive/archive.cpp)
target_link_libraries(pulsar-archive PUBLIC pulsar-common PRIVATE PkgConfig::Cfitsio)

add_library(pulsar-formats STATIC
  formats/byte_source.cpp formats/fields.cpp formats/sample_file.cpp formats/summary.cpp
  formats/dada.cpp formats/guppi.cpp formats/presto.cpp formats/psrfits.cpp formats/sigproc.cpp)
target_link_libraries(pulsar-formats PUBLIC pulsar-common PRIVATE fits-file)
foreach(format Dada Guppi Presto Psrfits Sigproc)
  string(TOLOWER ${format} name)
  feedhorn_add_plugin(format-${name} SOURCES formats/plugin.cpp LIBRARIES pulsar-formats)
  target_compile_definitions(format-${name} PRIVATE FEEDHORN_FORMAT=k${format})
endforeach()

feedhorn_add_plugin(stage-read-samples
  SOURCES read-samples/read_samples.cpp read-samples/sequence.cpp read-samples/share_reader.cpp
  LIBRARIES pulsar-formats)

add_subdirectory(search)
add_subdirectory(fldo)

add_library(timing-kernels-cpu STATIC
  kernels/bins.cpp kernels/cpu/convolver.cpp kernels/cpu/kernels.cpp kernels/cpu/leaf_filter.cpp)
target_link_libraries(timing-kernels-cpu PUBLIC pulsar-common PRIVATE simd-support)
if(FEEDHORN_HAVE_CUDA)
  add_library(timing-kernels-cuda STATIC kernels/cuda/convolver.cu kernels/cuda/kernels.cu)
  add_as_cuda(timing-kernels-cuda kernels/bins.cpp)
  target_link_libraries(timing-kernels-cuda PUBLIC pulsar-common cuda-support)
endif()

# Host code of both devices' stages, compiled once.
add_library(coherent-stage OBJECT dedisp/block_plan.cpp dedisp/coherent.cpp)
add_library(fold-sums OBJECT fold/phases.cpp fold/profile_sums.cpp)
target_link_libraries(coherent-stage PRIVATE pulsar-common)
target_link_libraries(fold-sums PRIVATE pulsar-common)

add_plugin_on_each_device(stage-dedisp timing-kernels dedisp/dedisp.cpp $<TARGET_OBJECTS:coherent-stage>)
foreach(device cpu cuda)
  if(TARGET stage-dedisp-${device})
    target_link_libraries(stage-dedisp-${device} PRIVATE incoherent-${device})
  endif()
endforeach()
add_plugin_on_each_device(stage-fold timing-kernels fold/fold.cpp $<TARGET_OBJECTS:fold-sums>)
foreach(stage detect downsample unpack)
  add_plugin_on_each_device(stage-${stage} timing-kernels stages/${stage}.cpp)
endforeach()

feedhorn_add_plugin(stage-write-filterbank
  SOURCES stages/sigproc_writer.cpp stages/write_filterbank.cpp LIBRARIES timing-kernels-cpu)
feedhorn_add_plugin(stage-write-archive SOURCES archive/write_archive.cpp LIBRARIES pulsar-archive)
feedhorn_add_plugin(stage-plot-profiles SOURCES fold/plot_profiles.cpp fold/profile_views.cpp
                    LIBRARIES pulsar-common)
