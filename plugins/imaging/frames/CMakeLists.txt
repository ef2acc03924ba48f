add_library(frames STATIC doppler.cpp frame.cpp of_date.cpp uvw_rotation.cpp)
target_link_libraries(frames PUBLIC text-table PRIVATE PkgConfig::Erfa)
