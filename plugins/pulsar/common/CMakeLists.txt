add_library(pulsar-common STATIC
  ephemeris.cpp mjd.cpp observation.cpp phase_model.cpp
  polyco.cpp product_map.cpp text.cpp)
target_link_libraries(pulsar-common PUBLIC text-table)
