add_library(source-list STATIC source_list.cpp)
target_link_libraries(source-list PUBLIC text-table)
add_library(sky-model STATIC sky_image.cpp)
target_link_libraries(sky-model PUBLIC source-list fits-file)
