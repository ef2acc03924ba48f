add_library(pulsar-common STATIC
  barycentre.cpp ephemeris.cpp mjd.cpp observation.cpp par_file.cpp phase_model.cpp
  polyco.cpp predictor.cpp product_map.cpp telescopes.cpp text.cpp)
target_link_libraries(pulsar-common PUBLIC text-table PRIVATE PkgConfig::Erfa)
