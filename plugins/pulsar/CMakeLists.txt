add_library(pulsar-common STATIC
  common/mjd.cpp common/observation.cpp common/predictor.cpp common/text.cpp)
target_link_libraries(pulsar-common PUBLIC plugin-support)

add_library(pulsar-archive STATIC archive/archive.cpp)
target_link_libraries(pulsar-archive PUBLIC pulsar-common PRIVATE PkgConfig::Cfitsio)

add_library(pulsar-formats STATIC
  formats/byte_source.cpp formats/fields.cpp formats/sample_file.cpp formats/summary.cpp
  formats/dada.cpp formats/guppi.cpp formats/presto.cpp formats/psrfits.cpp formats/sigproc.cpp)
target_link_libraries(pulsar-formats PUBLIC pulsar-common PRIVATE fits-file)

feedhorn_add_plugin(stage-read-samples
  SOURCES read-samples/read_samples.cpp read-samples/sequence.cpp read-samples/share_reader.cpp
  LIBRARIES pulsar-formats)

foreach(part search fldo)
  if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt")
    add_subdirectory(${part})
  endif()
endforeach()
