find_package(PNG REQUIRED)
feedhorn_add_plugin(stage-plot-image SOURCES plot-image/plot_image.cpp LIBRARIES plugin-support)
feedhorn_add_plugin(stage-write-page SOURCES write-page/axes.cpp write-page/heat_map.cpp
                    write-page/plot.cpp write-page/write_page.cpp
                    LIBRARIES plugin-support PNG::PNG)
