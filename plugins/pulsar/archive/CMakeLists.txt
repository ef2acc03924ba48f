add_library(pulsar-archive STATIC archive.cpp predictor_tables.cpp)
target_link_libraries(pulsar-archive PUBLIC pulsar-common PRIVATE PkgConfig::Cfitsio)
feedhorn_add_plugin(stage-write-archive SOURCES write_archive.cpp LIBRARIES pulsar-archive)
