add_library(source-list STATIC list_row.cpp source_list.cpp)
target_link_libraries(source-list PUBLIC frames text-table)
add_library(sky-model STATIC flux_unit.cpp sky_image.cpp turned_image.cpp)
target_link_libraries(sky-model PUBLIC source-list fits-file)
