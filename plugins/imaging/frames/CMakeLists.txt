add_library(frames STATIC frame.cpp)
target_link_libraries(frames PUBLIC text-table PRIVATE PkgConfig::Erfa)
