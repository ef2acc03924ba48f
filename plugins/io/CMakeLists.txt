add_subdirectory(../imaging/frames "${CMAKE_CURRENT_BINARY_DIR}/frames")

find_package(ZLIB REQUIRED)
add_library(fits-file STATIC fits/extension_check.cpp fits/fits_content.cpp fits/fits_file.cpp)
target_link_libraries(fits-file PUBLIC plugin-support PkgConfig::Cfitsio PRIVATE ZLIB::ZLIB)
feedhorn_add_plugin(format-fits SOURCES fits/fits.cpp LIBRARIES fits-file)

add_library(uvfits-file STATIC uvfits/flag_table.cpp uvfits/groups.cpp uvfits/header.cpp
                               uvfits/tables.cpp uvfits/uvfits.cpp)
target_link_libraries(uvfits-file PUBLIC fits-file frames)
feedhorn_add_plugin(format-uvfits SOURCES uvfits/plain.cpp LIBRARIES uvfits-file)
feedhorn_add_plugin(format-uvfits-gzip SOURCES uvfits/gzipped.cpp LIBRARIES uvfits-file)

feedhorn_add_plugin(format-rick SOURCES rick/rick.cpp LIBRARIES plugin-support)
if(TARGET casacore)
  # Not linked to the SDK, which would raise it to C++20: see tables.hpp.
  add_library(ms-tables STATIC
    measurement-set/field_table.cpp measurement-set/main_table.cpp measurement-set/open_table.cpp
    measurement-set/row_scan.cpp measurement-set/subtables.cpp measurement-set/weights.cpp)
  set_target_properties(ms-tables PROPERTIES CXX_STANDARD 17)
  target_include_directories(ms-tables PRIVATE .. "${PROJECT_SOURCE_DIR}/sdk/include")
  target_link_libraries(ms-tables PRIVATE feedhorn-abi fmt::fmt casacore)
  feedhorn_add_plugin(format-measurement-set
    SOURCES measurement-set/measurement_set.cpp measurement-set/phase_centre.cpp
    LIBRARIES frames ms-tables)

  # Writing a model's column.
  target_sources(ms-tables PRIVATE measurement-set/column_checks.cpp
                 measurement-set/model_cells.cpp measurement-set/model_column.cpp)
  target_sources(format-measurement-set PRIVATE measurement-set/column_writer.cpp)
endif()

feedhorn_add_plugin(stage-read-visibilities
  SOURCES read-visibilities/inputs.cpp read-visibilities/read_visibilities.cpp
          read-visibilities/reference.cpp read-visibilities/selection_text.cpp
          read-visibilities/stokes.cpp
  LIBRARIES frames)
feedhorn_add_plugin(stage-write-fits SOURCES write-fits/image_file.cpp write-fits/write_fits.cpp
                    LIBRARIES frames)
feedhorn_add_plugin(stage-write-sources SOURCES write-sources/write_sources.cpp LIBRARIES source-list)
