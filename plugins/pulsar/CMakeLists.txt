foreach(folder common archive search fldo kernels dedisp fold)
  add_subdirectory(${folder})
endforeach()

add_library(pulsar-formats STATIC
  formats/byte_source.cpp formats/fields.cpp formats/sample_file.cpp formats/summary.cpp
  formats/recoding.cpp formats/signedness.cpp formats/dada.cpp formats/dada_header.cpp
  formats/guppi.cpp formats/guppi_blocks.cpp formats/presto.cpp formats/psrfits.cpp
  formats/psrfits_table.cpp formats/sigproc.cpp)
target_link_libraries(pulsar-formats PUBLIC pulsar-common PRIVATE fits-file)
foreach(format Dada Guppi Presto Psrfits Sigproc)
  string(TOLOWER ${format} name)
  feedhorn_add_plugin(format-${name} SOURCES formats/plugin.cpp LIBRARIES pulsar-formats)
  target_compile_definitions(format-${name} PRIVATE FEEDHORN_FORMAT=k${format})
endforeach()

feedhorn_add_plugin(stage-read-samples
  SOURCES read-samples/read_samples.cpp read-samples/sequence.cpp read-samples/share_reader.cpp
  LIBRARIES pulsar-formats)

foreach(stage detect downsample unpack)
  add_plugin_on_each_device(stage-${stage} timing-kernels stages/${stage}.cpp)
endforeach()

feedhorn_add_plugin(stage-write-filterbank
  SOURCES stages/sigproc_writer.cpp stages/write_filterbank.cpp LIBRARIES timing-kernels-cpu)
